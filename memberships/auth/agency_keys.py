"""An agency's keys. A head makes one for a program, and only its hash is kept."""

import secrets
from uuid import UUID

from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.utils.translation import gettext as _

from memberships import access, audit, queries
from memberships.auth import credentials
from memberships.contracts import NoticeRaised
from memberships.errors import NotAuthenticated, ValidationFailed
from memberships.events import record
from memberships.models import AgencyKey, User
from memberships.operations.atomic import operation
from outbox import db

PREFIX = "pin_key_"
MOST = 50


def find(secret: str) -> AgencyKey:
    keys = access.working_keys().filter(digest=credentials.digest(secret))
    if (key := keys.select_related("actor").first()) is None:
        raise NotAuthenticated.bad_token()
    credentials.note_use(key)
    return key


def listed(company_id: UUID) -> QuerySet[AgencyKey]:
    """Each with `works`."""
    return _with_state().filter(company=company_id)


@operation()
def issue(*, actor: User, company_id: UUID, name: str, can_write: bool) -> tuple[AgencyKey, str]:
    """Returns it with its secret."""
    access.require(access.lock_actor(actor)[actor.id], company_id, access.MANAGE_MANAGERS)
    access.require_person(actor)
    if listed(company_id).count() >= MOST:
        raise ValidationFailed(_("An agency can have %d of these. Remove one first.") % MOST)
    secret = PREFIX + secrets.token_urlsafe(32)
    key = AgencyKey.objects.create(
        actor=credentials.new_actor(name, is_operator=False),
        company_id=company_id,
        name=name,
        digest=credentials.digest(secret),
        can_write=can_write,
        created_by=actor,
        created_at=db.now(),
    )
    _audit(audit.Action.KEY_ISSUED, actor, key)
    return key, secret


@operation()
def revoke(*, actor: User, company_id: UUID, key_id: UUID) -> None:
    """It waits for whatever the key is doing, so nothing of the key's commits after it."""
    access.require(actor, company_id, access.MANAGE_MANAGERS)
    access.require_person(actor)
    queries.one(stored := listed(company_id).filter(pk=key_id))
    access.require(access.lock_actor(actor, key_id)[actor.id], company_id, access.MANAGE_MANAGERS)
    key = queries.one(stored)
    key.revoked_at = db.now()
    key.save(update_fields=["revoked_at"])
    _audit(audit.Action.KEY_REVOKED, actor, key)


def tell_of_stopped() -> int:
    """A timer. The key itself stops with its maker's very next change, and not by this."""
    untold = _with_state().filter(Q(is_stopped=F("works")))
    if not untold.exists():
        return 0
    with db.worker_transaction():
        keys = list(untold.select_for_update(of=["self"], no_key=True, skip_locked=True))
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


def _audit(action: audit.Action, actor: User, key: AgencyKey) -> None:
    audit.write(
        audit.entry(
            action, at=db.now(), actor_id=actor.id, company_id=key.company_id, name=key.name
        )
    )
