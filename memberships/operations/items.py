"""What an agent was given. When their exit is scheduled or made, each thing becomes a task."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from functools import partial
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.db.models.functions import Now
from django.utils.translation import gettext as _

from memberships import access, audit, queries
from memberships.access import Actor
from memberships.contracts import NoticeRaised
from memberships.counters import contained
from memberships.errors import ValidationFailed
from memberships.events import record
from memberships.models import IssuedItem, Membership
from memberships.operations.cards import lock_card
from memberships.operations.shared.atomic import operation
from memberships.vocabulary import MAX_ITEM_LENGTH, WHOLE_AGENCY_ROLES, ItemStatus
from outbox import db

MOST, MOST_USUAL = 100, 30
REMIND_AFTER = timedelta(days=3)
OPEN = (ItemStatus.ISSUED, ItemStatus.DUE)


@operation()
def add_item(
    *,
    actor: Actor,
    company_id: UUID,
    membership_id: UUID,
    name: str,
    status: str = ItemStatus.ISSUED,
) -> IssuedItem:
    """For someone who is leaving or has left, an Issued one is Due at once."""
    membership, at = _lock(actor, company_id, membership_id), db.now()
    if (position := membership.items.count()) >= MOST:
        raise ValidationFailed.on("name", _("A card lists at most %d things.") % MOST)
    item = IssuedItem(membership=membership, position=position)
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
    membership_id: UUID,
    item_id: UUID,
    name: str | None = None,
    status: str | None = None,
) -> IssuedItem:
    """One that was closed by mistake can be opened again."""
    membership, at = _lock(actor, company_id, membership_id), db.now()
    item = queries.one(membership.items.filter(id=item_id))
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


def open_status(membership: Membership) -> ItemStatus:
    """That of a thing which has not come back."""
    has_ended = membership.left_at and not membership.card.is_withdrawn
    return ItemStatus.DUE if has_ended or queries.pending_exits(membership) else ItemStatus.ISSUED


def check_usual(names: Iterable[str]) -> list[str]:
    """An agency's usual list, without blank lines and repeats."""
    usual = list(dict.fromkeys(filter(None, names)))
    if len(usual) > MOST_USUAL or any(len(name) > MAX_ITEM_LENGTH for name in usual):
        message = _("List at most %(most)d things, each in at most %(length)d characters.")
        limits = {"most": MOST_USUAL, "length": MAX_ITEM_LENGTH}
        raise ValidationFailed.on("usualItems", message % limits)
    return usual


def issue_usual(opened: Iterable[Membership]) -> None:
    """For new memberships. One that is imported as already over gets nothing."""
    IssuedItem.objects.bulk_create(
        (
            IssuedItem(membership=membership, position=position, name=name)
            for membership in opened
            if membership.left_at is None
            for position, name in enumerate(membership.company.usual_items)
        ),
        batch_size=2000,
    )


def mark_due(membership: Membership, at: datetime) -> None:
    membership.items.filter(status=ItemStatus.ISSUED).update(status=ItemStatus.DUE, due_since=at)


def mark_not_due(membership: Membership) -> None:
    due = membership.items.filter(status=ItemStatus.DUE)
    due.update(status=ItemStatus.ISSUED, due_since=None, is_reminded_of=False)


def carry_over(ended: Membership, reopened: Membership) -> None:
    """At a reinstatement: the tasks are withdrawn, and the new card lists what they still have."""
    mark_not_due(ended)
    reopened.items.all().delete()
    IssuedItem.objects.bulk_create(
        IssuedItem(membership=reopened, position=position, name=item.name)
        for position, item in enumerate(ended.items.filter(status=ItemStatus.ISSUED))
    )


def remind_of_items(*, limit: int = 100) -> int:
    """A timer. The managers hear of each task once, when it has been open for `REMIND_AFTER`.

    The days before the exit do not count, since until then the agent needs their things.
    """
    waiting = Membership.objects.filter(id__in=overdue().values("membership"))[:limit]
    return sum(contained(partial(_remind, m), what=f"The things of {m.id}") for m in waiting)


def _remind(membership: Membership) -> int:
    agent_id, company_id = membership.agent_user_id, membership.company_id
    with db.worker_transaction():
        access.lock_users(agent_id)
        if count := overdue().filter(membership=membership).update(is_reminded_of=True):
            readers = queries.managers_over(company_id, agent_id, WHOLE_AGENCY_ROLES)
            notices = NoticeRaised.to(
                readers, "ItemsOverdue", company_id, agent_user_id=agent_id, count=count
            )
            record(*notices, at=db.now())
    return 1


def overdue() -> QuerySet[IssuedItem]:
    due = IssuedItem.objects.filter(status=ItemStatus.DUE, is_reminded_of=False)
    long_ago = Now() - REMIND_AFTER
    return due.filter(due_since__lte=long_ago, membership__left_at__lte=long_ago)


def _lock(actor: Actor, company_id: UUID, membership_id: UUID) -> Membership:
    """Whoever may edit the card may edit its list."""
    rights = access.require(actor, company_id, access.MANAGE_OFFICE)
    seen = queries.one(queries.plain_cards(rights).filter(membership=membership_id))
    card, _company, _rights = lock_card(actor, company_id, seen.id)
    assert card.membership
    return card.membership


def _name(item: IssuedItem, name: str) -> None:
    if item.membership.agent_user.erased_at:
        raise ValidationFailed.on("name", _("This person has been erased."))
    if not 0 < len(name) <= MAX_ITEM_LENGTH:
        message = _("Name the thing, in at most %d characters.")
        raise ValidationFailed.on("name", message % MAX_ITEM_LENGTH)
    item.name = name


def _mark(item: IssuedItem, status: str, actor_id: UUID, at: datetime) -> None:
    if status not in OPEN:
        item.status, item.due_since, item.closed_at, item.closed_by_id = status, None, at, actor_id
        return
    item.status, item.closed_at, item.closed_by_id = open_status(item.membership), None, None
    if item.status == ItemStatus.DUE:
        item.due_since = item.due_since or at
    elif status == ItemStatus.DUE:
        raise ValidationFailed.on("status", _("This person is not leaving, so nothing is due."))


def _entry(
    action: audit.Action, item: IssuedItem, actor: Actor, at: datetime, **data: Any
) -> audit.Entry:
    return audit.entry(
        action,
        at=at,
        actor_id=actor.id,
        subject_id=item.membership.agent_user_id,
        company_id=item.membership.company_id,
        cardId=item.membership.card.id,
        item=item.name,
        itemStatus=item.status,
        **data,
    )
