"""Platform keys, for the platform's own programs, managed from the server's shell."""

import secrets
from datetime import timedelta
from uuid import UUID

from django.contrib.auth.hashers import make_password
from django.db.models import QuerySet
from django.db.models.expressions import RawSQL
from django.db.models.functions import Now
from django.utils import timezone

from memberships import audit
from memberships.contracts import CredentialChanged
from memberships.errors import NotAuthenticated, NotFound, ValidationFailed
from memberships.events import receipts, record
from memberships.lib import encryption
from memberships.models import AgencyKey, ServiceCredential, User
from memberships.operations.shared.atomic import operation
from memberships.vocabulary import Credential, UserStatus, UserType
from outbox import db

SERVICE_PREFIX = "pin_svc_"


def find(secret: str, *conditions: RawSQL) -> ServiceCredential:
    live = ServiceCredential.objects.filter(
        *conditions, digest=encryption.digest(secret), revoked_at=None, is_stopped=False
    )
    if (credential := live.select_related("actor").first()) is None:
        raise NotAuthenticated.bad_token()
    note_use(credential)
    return credential


def note_use(key: ServiceCredential | AgencyKey) -> None:
    """Update `last_used_at` at most once a minute, so that a busy key causes few writes."""
    if key.last_used_at is None or timezone.now() - key.last_used_at > timedelta(minutes=1):
        key.last_used_at = timezone.now()
        key.save(update_fields=["last_used_at"])


def new_actor(name: str, *, is_operator: bool) -> User:
    """Create the user that a key acts as.

    It has no phone, password or role, and no event announces it, so nothing takes it for a person.
    """
    return User.objects.create(
        full_name=f"API: {name}",
        phone="",
        type=UserType.EMPLOYEE,
        password=make_password(None),
        is_key=True,
        is_superuser=is_operator,
    )


@operation()
def issue_credential(
    *,
    name: str,
    can_write: bool = False,
    is_source: bool = False,
    confirms: bool = False,
    only_metrics: bool = False,
) -> str:
    """Create a platform key and return its secret, of which only the hash is stored.

    A source key can also write. With `confirms`, each later exit awaits this key's confirmation.
    """
    if only_metrics and (can_write or is_source or confirms):
        raise ValidationFailed("A key for the metrics can do nothing else.")
    if ServiceCredential.objects.filter(name=name, revoked_at=None).exists():
        raise ValidationFailed(f"A credential named {name!r} is in use. Pick another name.")
    secret = SERVICE_PREFIX + secrets.token_urlsafe(32)
    actor = new_actor(name, is_operator=True) if can_write or is_source else None
    ServiceCredential.objects.create(
        name=name,
        digest=encryption.digest(secret),
        actor=actor,
        is_source=is_source,
        confirms=confirms,
        only_metrics=only_metrics,
    )
    audit.write(audit.entry(audit.Action.CREDENTIAL_ISSUED, at=db.now(), actor_id=None, name=name))
    return secret


@operation()
def revoke_credential(*, name: str) -> None:
    live = ServiceCredential.objects.filter(name=name, revoked_at=None)
    User.objects.filter(id__in=live.values("actor")).update(status=UserStatus.BLOCKED)
    for credential_id in live.values_list("id", flat=True):
        receipts.release(receipts.service_key(credential_id))
        record(CredentialChanged.of(Credential.PLATFORM_KEY, UUID(int=credential_id)), at=db.now())
    if not live.update(revoked_at=Now()):
        raise NotFound(f"No credential named {name!r} is in use.")
    audit.write(audit.entry(audit.Action.CREDENTIAL_REVOKED, at=db.now(), actor_id=None, name=name))


def stopped_credentials() -> QuerySet[ServiceCredential]:
    return ServiceCredential.objects.filter(revoked_at=None, is_stopped=True)


@operation()
def resume_credential(*, name: str) -> None:
    """Resume a key that a restore stopped.

    Use it only for a key that had not been revoked since the backup.
    """
    if not stopped_credentials().filter(name=name).update(is_stopped=False):
        raise NotFound(f"No credential named {name!r} is stopped.")
    audit.write(audit.entry(audit.Action.CREDENTIAL_RESUMED, at=db.now(), actor_id=None, name=name))
