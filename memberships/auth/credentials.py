"""Read-only credentials for other services, managed from the server's shell."""

import hashlib
import secrets

from django.db.models.functions import Now

from memberships import audit
from memberships.errors import NotAuthenticated, NotFound, ValidationFailed
from memberships.models import ServiceCredential
from memberships.operations.atomic import operation
from outbox import db

SERVICE_PREFIX = "pin_svc_"


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def find(secret: str) -> ServiceCredential:
    credential = ServiceCredential.objects.filter(digest=digest(secret), revoked_at=None).first()
    if credential is None:
        raise NotAuthenticated.bad_token()
    return credential


@operation()
def issue_credential(*, name: str) -> str:
    """Returns the secret. Only its hash is kept."""
    if ServiceCredential.objects.filter(name=name, revoked_at=None).exists():
        raise ValidationFailed(f"A credential named {name!r} is in use. Pick another name.")
    secret = SERVICE_PREFIX + secrets.token_urlsafe(32)
    ServiceCredential.objects.create(name=name, digest=digest(secret))
    audit.write(audit.entry(audit.Action.CREDENTIAL_ISSUED, at=db.now(), actor_id=None, name=name))
    return secret


@operation()
def revoke_credential(*, name: str) -> None:
    if not ServiceCredential.objects.filter(name=name, revoked_at=None).update(revoked_at=Now()):
        raise NotFound(f"No credential named {name!r} is in use.")
    audit.write(audit.entry(audit.Action.CREDENTIAL_REVOKED, at=db.now(), actor_id=None, name=name))
