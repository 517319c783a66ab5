"""Changes to the issued things on all of an agency's cards at once."""

from collections import defaultdict
from uuid import UUID

from django.db.models import QuerySet
from django.utils.translation import gettext as _

from memberships import access, audit, queries
from memberships.access import Actor, Rights
from memberships.errors import ValidationFailed
from memberships.events import record
from memberships.models import Card, Company, IssuedItem
from memberships.operations import items
from memberships.operations.shared.atomic import operation
from memberships.operations.shared.locks import lock_company
from memberships.ports.accounts import register
from memberships.vocabulary import ItemStatus
from outbox import db, waits


@operation()
def spread_usual(*, actor: Actor, company_id: UUID) -> int:
    """Add the usual things to every open card that lacks them, and return how many were added."""
    rights, _users = access.authorise(actor, company_id, access.MANAGE_USERS)
    company, at = lock_company(company_id), db.now()
    waits.lock_rows(_at_work(rights).only("id").order_by("id"))
    new = IssuedItem.objects.bulk_create(missing_things(rights, company), db.INSERT_BATCH)
    leaving = {each.membership_id for each in queries.scheduled_exits(rights)}
    for card in Card.objects.filter(membership__in=leaving):
        items.mark_due(card, at)
    if new:
        about = {"actor_id": actor.id, "company_id": company_id}
        record(
            audit.entry(audit.Action.ITEMS_SPREAD, at=at, **about, subject_id=None, count=len(new)),
            at=at,
        )
    return len(new)


def missing_things(rights: Rights, company: Company) -> list[IssuedItem]:
    """Return an unsaved item for each usual thing that an open card lacks and has room for."""
    listed, new = defaultdict[UUID, dict[int, str]](dict), []
    theirs = IssuedItem.objects.filter(card__in=_at_work(rights))
    for card_id, position, name in theirs.values_list("card", "position", "name"):
        listed[card_id][position] = name
    for card_id in _at_work(rights).values_list("id", flat=True) if company.usual_items else ():
        own = listed[card_id]
        lacking = [name for name in company.usual_items if name not in own.values()]
        room = lacking[: max(items.MOST - len(own), 0)]
        for position, name in enumerate(room, max(own, default=-1) + 1):
            new.append(IssuedItem(card_id=card_id, position=position, name=name, **items.TO_GIVE))
    return new


def open_things(rights: Rights) -> QuerySet[IssuedItem]:
    theirs = IssuedItem.objects.filter(card__in=queries.cards_in_reach(rights))
    return theirs.filter(status__in=items.OPEN).exclude(name="")


@operation()
def make_system(*, actor: Actor, company_id: UUID, name: str, owner_id: UUID) -> None:
    """Turn a kind of thing into a system, in which the agency keeps track of accounts.

    Each thing of this name that has not come back becomes an account, whose login is not known yet.
    """
    rights, _users = access.authorise(actor, company_id, access.MANAGE_USERS)
    company, at = lock_company(company_id), db.now()
    holders = queries.cards_in_reach(rights).filter(
        id__in=open_things(rights).filter(name=name).values("card")
    )
    waits.lock_rows(holders.only("id").order_by("id"))
    things = open_things(rights).filter(name=name)
    has_it = {
        card_id: status != ItemStatus.TO_GIVE
        for card_id, status in things.values_list("card", "status")
    }
    if not (has_it or name in company.usual_items):
        raise ValidationFailed.on("name", _("No card has a thing of this name."))
    register().adopt(actor, company_id, name, owner_id, has_it)
    things.delete()
    company.usual_items = [each for each in company.usual_items if each != name]
    company.save(update_fields=["usual_items"])
    about = {"actor_id": actor.id, "company_id": company_id}
    entry = audit.entry(
        audit.Action.ITEMS_TURNED, at=at, **about, subject_id=None, system=name, count=len(has_it)
    )
    record(entry, at=at)


def _at_work(rights: Rights) -> QuerySet[Card]:
    return queries.cards_in_reach(rights).filter(listed_until=None)
