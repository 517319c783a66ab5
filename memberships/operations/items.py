"""The things that a card's owner was given. They become due when an exit is scheduled or made."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from functools import partial
from typing import Any
from uuid import UUID

from django.db.models import Case, F, Q, QuerySet, Value, When
from django.db.models.functions import Now
from django.utils.translation import gettext as _

from memberships import access, audit, queries
from memberships.access import Actor
from memberships.contracts import NoticeRaised
from memberships.counters import contained
from memberships.errors import ValidationFailed
from memberships.events import Fact, record
from memberships.lib import names
from memberships.models import Card, IssuedItem, Membership
from memberships.operations.cards import lock_card
from memberships.operations.shared import card_values
from memberships.operations.shared.atomic import operation
from memberships.vocabulary import MAX_ITEM_LENGTH, ItemStatus
from outbox import db

MOST, MOST_USUAL = 100, 30
REMIND_AFTER = timedelta(days=3)
A_SLIP_FOR = timedelta(days=1)
NOT_DUE = (ItemStatus.TO_GIVE, ItemStatus.ISSUED)
OPEN = (*NOT_DUE, ItemStatus.DUE)
TO_GIVE: dict[str, Any] = {"status": ItemStatus.TO_GIVE, "was_given": False}


@operation()
def add_item(
    *,
    actor: Actor,
    company_id: UUID,
    membership_id: UUID | None = None,
    card_id: UUID | None = None,
    name: str,
    status: str = ItemStatus.ISSUED,
) -> IssuedItem:
    """Add a thing to a card, which is identified by `card_id` or by `membership_id`.

    If its owner is leaving or has left, a thing that has not come back is Due at once.
    """
    card, at = _lock(actor, company_id, membership_id, card_id), db.now()
    if len(positions := card.items.values_list("position", flat=True)) >= MOST:
        raise ValidationFailed.on("name", _("A card lists at most %d things.") % MOST)
    item = IssuedItem(card=card, position=max(positions, default=-1) + 1, added_at=at)
    _name(item, name)
    _mark(item, status, actor.id, at)
    item.save(force_insert=True)
    record(_entry(audit.Action.ITEM_ADDED, item, actor, at), at=at)
    return item


@operation()
def change_item(
    *,
    actor: Actor,
    company_id: UUID,
    membership_id: UUID | None = None,
    card_id: UUID | None = None,
    item_id: UUID,
    name: str | None = None,
    status: str | None = None,
) -> IssuedItem:
    """Rename a thing or change its status. Marking it returned or written off can be undone."""
    card, at = _lock(actor, company_id, membership_id, card_id), db.now()
    item = queries.one(card.items.filter(id=item_id))
    old_name, old_status, entries = item.name, item.status, []
    if name not in (None, old_name):
        _name(item, name)
        entries.append(_entry(audit.Action.ITEM_RENAMED, item, actor, at, oldItem=old_name))
    if status not in (None, old_status):
        _mark(item, status, actor.id, at)
    if item.status != old_status:
        entries.append(_entry(audit.Action.ITEM_MARKED, item, actor, at))
    item.save()
    record(*entries, at=at)
    return item


@operation()
def delete_item(
    *,
    actor: Actor,
    company_id: UUID,
    membership_id: UUID | None = None,
    card_id: UUID | None = None,
    item_id: UUID,
) -> None:
    card, at = _lock(actor, company_id, membership_id, card_id), db.now()
    if not is_a_slip(item := queries.one(card.items.filter(id=item_id)), at):
        message = _(
            "Only a thing that is yet to be given, or was listed within a day, can be deleted."
        )
        raise ValidationFailed(message)
    record(_entry(audit.Action.ITEM_DELETED, item, actor, at), at=at)
    item.delete()


def is_a_slip(item: IssuedItem, at: datetime) -> bool:
    """Return whether the thing can be deleted: it is yet to be given, or was added within a day.

    A thing that an exit has since made due must be returned or written off instead.
    """
    is_recent = item.added_at is not None and at - item.added_at < A_SLIP_FOR
    is_untouched = not item.closed_at and item.due_since in (None, item.added_at)
    return item.status == ItemStatus.TO_GIVE or (is_recent and is_untouched)


def open_status(card: Card) -> ItemStatus:
    """Return the status of an unreturned thing: Due if the card's owner is leaving or has left."""
    has_ended = card.listed_until and not card.is_withdrawn
    is_leaving = has_ended or (card.membership and queries.pending_exits(card.membership))
    return ItemStatus.DUE if is_leaving else ItemStatus.ISSUED


def check_usual(typed: Iterable[str]) -> list[str]:
    """Validate an agency's list of usual things, and return it without blanks and repeats."""
    usual = list(dict.fromkeys(filter(None, typed)))
    if len(usual) > MOST_USUAL or any(len(name) > MAX_ITEM_LENGTH for name in usual):
        message = _("List at most %(most)d things, each in at most %(length)d characters.")
        limits = {"most": MOST_USUAL, "length": MAX_ITEM_LENGTH}
        raise ValidationFailed.on("usualItems", message % limits)
    return usual


def issue_usual(opened: Iterable[Card]) -> None:
    """List the agency's usual things as ToGive on each new card, unless its period is over."""
    IssuedItem.objects.bulk_create(
        (
            IssuedItem(card=card, position=position, name=name, **TO_GIVE)
            for card in opened
            if card.listed_until is None
            for position, name in enumerate(card.company.usual_items)
        ),
        batch_size=2000,
    )


def carry_over(opened: Sequence[Card], at: datetime) -> list[Fact]:
    """Move the things that returning people never gave back to their new cards in one agency.

    Each replaces any thing of the same name that is yet to be given.
    """
    working = [card for card in opened if card.listed_until is None]
    by_account: dict[UUID | None, Card] = {
        card.agent_user_id: card for card in working if card.agent_user_id
    }
    by_phone = {card.phone: card for card in working if card.phone}
    theirs = Q(card__agent_user__in=by_account) | Q(card__phone__in=by_phone)
    due = IssuedItem.objects.filter(theirs, status=ItemStatus.DUE, card__listed_until__isnull=False)
    kept = defaultdict(list)
    for item in (
        due.filter(card__company=opened[0].company_id).select_related("card") if working else ()
    ):
        old, namesake = item.card, by_phone.get(item.card.phone)
        is_same = namesake and names.are_same(old.full_name, namesake.full_name)
        if card := by_account.get(old.agent_user_id) or (namesake if is_same else None):
            kept[card].append(item)
    for card, things in kept.items():
        card.items.filter(
            status=ItemStatus.TO_GIVE, name__in=[each.name for each in things]
        ).delete()
        after = max(card.items.values_list("position", flat=True), default=-1) + 1
        moved = IssuedItem.objects.filter(id__in=[each.id for each in things])
        moved.update(card=card, position=F("position") + after)
        mark_not_due(card)
    action = audit.Action.ITEMS_CARRIED
    return [card_values.entry(action, c, None, at, count=len(things)) for c, things in kept.items()]


def mark_due(holder: Card | Membership, at: datetime) -> None:
    issued = _things_of(holder).filter(status__in=NOT_DUE)
    issued.update(status=ItemStatus.DUE, due_since=at)


def mark_not_due(holder: Card | Membership) -> None:
    due = _things_of(holder).filter(status=ItemStatus.DUE)
    given = When(was_given=True, then=Value(ItemStatus.ISSUED.value))
    status = Case(given, default=Value(ItemStatus.TO_GIVE.value))
    due.update(status=status, due_since=None, is_reminded_of=False)


def _things_of(holder: Card | Membership) -> QuerySet[IssuedItem]:
    if isinstance(holder, Card):
        return holder.items.all()
    return IssuedItem.objects.filter(card__membership=holder)


def remind_of_items(*, limit: int = 100) -> int:
    """Remind the managers, once, of each thing that has been due for `REMIND_AFTER`.

    The days before the exit do not count, since until then the agent needs their things. This timer
    returns the number of cards that it handled.
    """
    waiting = Card.objects.filter(id__in=overdue().values("card"))[:limit]
    return sum(contained(partial(_remind, c), what=f"The things of {c.id}") for c in waiting)


def _remind(card: Card) -> int:
    agent_id, company_id = card.agent_user_id, card.company_id
    with db.worker_transaction():
        access.lock_users(agent_id)
        if count := overdue().filter(card=card).update(is_reminded_of=True):
            readers = queries.managers_of_card(card)
            kind = "ItemsOverdue" if agent_id else "StaffItemsOverdue"
            notices = NoticeRaised.to(
                readers, kind, company_id, agent_user_id=agent_id, count=count
            )
            record(*notices, at=db.now())
    return 1


def overdue() -> QuerySet[IssuedItem]:
    due = IssuedItem.objects.filter(status=ItemStatus.DUE, is_reminded_of=False)
    long_ago = Now() - REMIND_AFTER
    has_gone = Q(card__membership__left_at__lte=long_ago) | Q(card__membership=None)
    return due.filter(has_gone, due_since__lte=long_ago)


def _lock(actor: Actor, company_id: UUID, membership_id: UUID | None, card_id: UUID | None) -> Card:
    """Lock and return the card. Whoever may edit a card may edit its things."""
    if card_id is None:
        rights = access.require(actor, company_id, access.MANAGE_OFFICE)
        card_id = queries.one(queries.plain_cards(rights).filter(membership__in=[membership_id])).id
    card, _company, _rights = lock_card(actor, company_id, card_id)
    return card


def _name(item: IssuedItem, name: str) -> None:
    if item.card.is_erased:
        raise ValidationFailed.on("name", _("This person has been erased."))
    if not 0 < len(name) <= MAX_ITEM_LENGTH:
        message = _("Name the thing, in at most %d characters.")
        raise ValidationFailed.on("name", message % MAX_ITEM_LENGTH)
    item.name = name


def _mark(item: IssuedItem, status: str, actor_id: UUID, at: datetime) -> None:
    if status not in OPEN:
        item.status, item.due_since, item.closed_at, item.closed_by_id = status, None, at, actor_id
        return
    item.status, item.closed_at, item.closed_by_id = open_status(item.card), None, None
    item.was_given = item.was_given if status == ItemStatus.DUE else status == ItemStatus.ISSUED
    if item.status == ItemStatus.DUE:
        item.due_since = item.due_since or at
    elif status == ItemStatus.DUE:
        raise ValidationFailed.on("status", _("This person is not leaving, so nothing is due."))
    else:
        item.status = status


def _entry(
    action: audit.Action, item: IssuedItem, actor: Actor, at: datetime, **data: Any
) -> audit.Entry:
    about = {"item": item.name, "itemStatus": item.status, **data}
    return card_values.entry(action, item.card, actor.id, at, **about)
