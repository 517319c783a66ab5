"""A manager makes and revokes the links by which people ask to join."""

from datetime import datetime
from uuid import UUID

from django.utils.translation import gettext as _

from memberships import access, audit, queries
from memberships.access import Actor
from memberships.contracts import CredentialChanged
from memberships.errors import ValidationFailed
from memberships.events import Fact, record
from memberships.models import JoinLink
from memberships.operations.shared.atomic import operation
from memberships.operations.shared.locks import lock_company
from memberships.operations.shared.office_list import OfficeList
from memberships.operations.shared.suspension import check_admits
from memberships.vocabulary import Credential
from outbox import db


@operation()
def make_link(*, actor: Actor, company_id: UUID, office_id: UUID | None = None) -> JoinLink:
    """Create a join link for the whole agency, or for one office.

    The head of an office can make one only for their own, and need not name it if they head just
    one.
    """
    rights, _users = access.authorise(actor, company_id, access.MANAGE_OFFICE)
    check_admits(company := lock_company(company_id, shared=True))
    named = [office_id] if office_id else rights.office_ids or ()
    if len(named) > 1:
        raise ValidationFailed.on("officeId", _("Choose one of your offices."))
    office, at = (
        next(iter(OfficeList(company_id, rights).with_ids(named, "officeId")), None),
        db.now(),
    )
    link = JoinLink.objects.create(
        company=company, office=office, created_at=at, **JoinLink.new_secret()
    )
    record(_entry(audit.Action.JOIN_LINK_MADE, link, actor.id, at), at=at)
    return link


@operation()
def revoke_link(*, actor: Actor, company_id: UUID, link_id: UUID) -> None:
    """Delete a join link. The requests that were made through it stay open."""
    rights, _users = access.authorise(actor, company_id, access.MANAGE_OFFICE)
    lock_company(company_id)
    link, at = queries.one(queries.join_links(rights).filter(id=link_id)), db.now()
    record(*delete_link(link, actor.id, at), at=at)


def delete_link(link: JoinLink, actor_id: UUID | None, at: datetime) -> list[Fact]:
    """Delete a link. Lock its agency exclusively first, so that no later request can use it."""
    told = CredentialChanged.of(Credential.JOIN_LINK, link.id)
    link.delete()
    return [_entry(audit.Action.JOIN_LINK_REVOKED, link, actor_id, at), told]


def _entry(action: audit.Action, link: JoinLink, actor_id: UUID | None, at: datetime) -> Fact:
    offices = [link.office.name] if link.office else []
    return audit.entry(
        action, at=at, actor_id=actor_id, company_id=link.company_id, offices=offices
    )
