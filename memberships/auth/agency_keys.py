"""An agency's keys. A head makes one for a program, and only its hash is kept."""

import secrets
from uuid import UUID

from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.db.models.expressions import RawSQL
from django.utils.translation import gettext as _

from memberships import access, audit, queries
from memberships.access import Actor
from memberships.auth import credentials
from memberships.contracts import CredentialChanged, NoticeRaised
from memberships.errors import NotAuthenticated, ValidationFailed
from memberships.events import record
from memberships.lib import encryption
from memberships.models import AgencyKey
from memberships.operations.shared.atomic import operation
from memberships.vocabulary import Credential
from outbox import db

PREFIX = "pin_key_"
MOST = 50


def find(secret: str, *conditions: RawSQL) -> AgencyKey:
    keys = access.working_keys().filter(*conditions, digest=encryption.digest(secret))
    if (key := keys.select_related("actor").first()) is None:
        raise NotAuthenticated.bad_token()
    credentials.note_use(key)
    return key


def listed(rights: access.Rights) -> QuerySet[AgencyKey]:
    """Return the agency's unrevoked keys, each annotated with `works`."""
    return rights.limit(_with_state(), needs=access.MANAGE_MANAGERS)


@operation()
def issue(*, actor: Actor, company_id: UUID, name: str, can_write: bool) -> tuple[AgencyKey, str]:
    """Create a key, and return it with its secret."""
    rights, _users = access.authorise(actor, company_id, access.MANAGE_MANAGERS)
    access.require_person(actor)
    access.require_confirmed(company_id)
    access.require_open(company_id)
    if listed(rights).count() >= MOST:
        raise ValidationFailed(_("An agency can have %d of these. Remove one first.") % MOST)
    secret = PREFIX + secrets.token_urlsafe(32)
    key = AgencyKey.objects.create(
        actor=credentials.new_actor(name, is_operator=False),
        company_id=company_id,
        name=name,
        digest=encryption.digest(secret),
        can_write=can_write,
        created_by_id=actor.id,
        created_at=db.now(),
    )
    _audit(audit.Action.KEY_ISSUED, actor, key)
    return key, secret


@operation()
def revoke(*, actor: Actor, company_id: UUID, key_id: UUID) -> None:
    """Revoke a key.

    This waits for any operation that the key is running, so none commits after the revocation.
    """
    account = AgencyKey.objects.filter(company=company_id, pk=key_id).values_list("pk", flat=True)
    rights, _users = access.authorise(actor, company_id, access.MANAGE_MANAGERS, account)
    access.require_person(actor)
    key = queries.one(listed(rights).filter(pk=key_id))
    key.revoked_at = db.now()
    key.save(update_fields=["revoked_at"])
    _audit(audit.Action.KEY_REVOKED, actor, key)
    record(CredentialChanged.of(Credential.AGENCY_KEY, key.pk), at=key.revoked_at)


def untold() -> QuerySet[AgencyKey]:
    """Return the keys that have stopped or resumed working since `is_stopped` was last updated."""
    return _with_state().filter(Q(is_stopped=F("works")))


def tell_of_stopped() -> int:
    """Update each key's `is_stopped`, and notify the heads of agencies whose keys have stopped.

    A timer calls this, and it only reports: a key stops as soon as its maker loses a head's rights.
    Return the number of keys updated.
    """
    with db.worker_transaction():
        keys = list(untold().select_for_update(of=["self"], no_key=True, skip_locked=True))
        AgencyKey.objects.filter(pk__in=[key.pk for key in keys]).update(
            is_stopped=~F("is_stopped")
        )
        agencies = {key.company_id for key in keys if not key.is_stopped}
        for company_id, heads in queries.manager_ids(agencies).items():
            record(*NoticeRaised.to(heads, "KeysStopped", company_id), at=db.now())
    return len(keys)


def _with_state() -> QuerySet[AgencyKey]:
    works = Exists(access.working_keys().filter(pk=OuterRef("pk")))
    return AgencyKey.objects.filter(revoked_at=None).annotate(works=works)


def _audit(action: audit.Action, actor: Actor, key: AgencyKey) -> None:
    audit.write(
        audit.entry(
            action, at=db.now(), actor_id=actor.id, company_id=key.company_id, name=key.name
        )
    )
