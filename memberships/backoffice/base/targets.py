"""The kinds of thing that a page's address can name, and how each is locked and fetched."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter
from typing import Any
from uuid import UUID

from django.db.models import QuerySet

from memberships import access, queries
from memberships.access import Actor, Rights
from memberships.importing import imports
from memberships.lib import phones
from memberships.models import Membership
from memberships.operations import cards, invite, join_requests, offices


@dataclass(frozen=True)
class Target:
    lock: Callable[[Actor, Any, UUID], object]
    """Takes the locks that operations on the object take first.

    Its arguments are the actor, the agency's id and the object's id.
    """
    rows: Callable[[Rights], QuerySet[Any]] | None = None
    """Returns the objects that the caller may see. If it is None, the page overrides `load`."""
    name: Callable[[Any], object] = str
    """Returns the object's name, which is appended to the page's title."""


def _lock_person(actor: Actor, _company_id: UUID | None, user_id: UUID) -> None:
    access.lock_actor(actor, user_id)


def _lock_agent(actor: Actor, company_id: UUID, membership_id: UUID) -> None:
    theirs = Membership.objects.filter(id=membership_id, company=company_id)
    access.lock_actor(actor, *theirs.values_list("agent_user", flat=True))


CARD = Target(cards.lock_card, queries.cards)
IMPORT = Target(imports.lock_job)
INVITATION = Target(invite.lock_sent, queries.invitations, lambda sent: phones.display(sent.phone))
MEMBERSHIP = Target(_lock_agent, queries.roster, attrgetter("card"))
OFFICE = Target(offices.lock_office, queries.offices)
PERSON = Target(_lock_person)
REQUEST = Target(join_requests.lock_request, queries.join_requests)
