"""Exits and their receipts. An exit is closed once every line of its receipt is settled."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.db.models import Q, QuerySet
from django.db.models.functions import Now
from django.utils.translation import gettext as _

from memberships.access import Actor, Caller, Rights
from memberships.audit import Action
from memberships.models import AuditEntry, Card, Confirmation, IssuedItem, Membership
from memberships.models.confirmation import AWAITED
from memberships.ports.accounts import HandedClients, OutsideAccount, register
from memberships.queries.schedules import scheduled_resignations, scheduled_terminations
from memberships.queries.team import CardRow, cards
from memberships.vocabulary import ItemStatus
from outbox import db

CONFIRMED_WITHIN = timedelta(minutes=5)
"""The longest that the specification allows a system to take to learn of an exit."""


@dataclass(frozen=True)
class ReceiptLine:
    name: str
    confirmed_at: datetime | None
    never_told: Confirmation | None = None
    """The stored line, if PIN has stopped trying to tell this system."""

    @classmethod
    def of(cls, line: Confirmation, name: str) -> "ReceiptLine":
        is_never_told = line.never_told_at and not line.confirmed_at
        return cls(name, line.confirmed_at, line if is_never_told else None)

    @property
    def is_settled(self) -> bool:
        return bool(self.confirmed_at or (self.never_told and self.never_told.dismissed_by_id))


@dataclass(frozen=True)
class Receipt:
    has_ended: bool
    systems: list[ReceiptLine]
    items: list[IssuedItem]
    accounts: list[OutsideAccount]
    handovers: list[HandedClients]

    @property
    def awaited(self) -> list[str]:
        """The names of the systems that PIN is still waiting to hear from."""
        return [line.name for line in self.systems if not (line.is_settled or line.never_told)]

    @property
    def never_told(self) -> list[str]:
        """The names of the systems that PIN has stopped trying to tell, unless dismissed."""
        return [line.name for line in self.systems if line.never_told and not line.is_settled]

    @property
    def due(self) -> list[IssuedItem]:
        return [item for item in self.items if item.status == ItemStatus.DUE]

    @property
    def to_close(self) -> list[OutsideAccount]:
        return [account for account in self.accounts if not account.closed_at]

    @property
    def to_hand_over(self) -> list[str]:
        """The names of the systems in which the leaver's clients are still to be handed over."""
        return [each.system_name for each in self.handovers if not each.is_settled]

    @property
    def progress(self) -> tuple[int, int]:
        """The number of settled accounts, things and handovers, and the total number of them."""
        lines: list[Any] = [*self.accounts, *self.items]
        settled = [bool(line.closed_at) for line in lines] + [h.is_settled for h in self.handovers]
        return sum(settled), len(settled)

    @property
    def is_closed(self) -> bool:
        left = self.awaited or self.never_told or self.due or self.to_close or self.to_hand_over
        return self.has_ended and not left


def receipts(cards: Iterable[Card], *, in_detail: bool) -> dict[UUID, Receipt]:
    """Return the receipt of each card, by card id.

    `in_detail` is for operators, and lists each of the platform's systems. Without it, they are
    merged into one line.
    """
    by_id = {card.id: card for card in cards}
    lines: dict[UUID | None, list[Confirmation]] = {c.membership_id: [] for c in by_id.values()}
    counting = Q(released_at=None) | Q(confirmed_at__isnull=False) | Q(dismissed_by__isnull=False)
    for line in Confirmation.objects.filter(counting, membership__in=lines).order_by("id"):
        lines[line.membership_id].append(line)
    items: dict[UUID, list[IssuedItem]] = {id_: [] for id_ in by_id}
    for item in IssuedItem.objects.filter(card__in=by_id):
        item.card = by_id[item.card_id]
        items[item.card_id].append(item)
    accounts: dict[UUID, list[OutsideAccount]] = {id_: [] for id_ in by_id}
    for company_id in {card.company_id for card in by_id.values()}:
        for account in register().accounts(company_id, by_id):
            # An ended card's account that is in use belongs to someone who has come back.
            if not (account.is_in_use and by_id[account.card_id].listed_until):
                accounts[account.card_id].append(account)
    handovers = register().handovers(by_id)
    return {
        id_: Receipt(
            card.listed_until is not None,
            _systems(lines[card.membership_id], in_detail),
            items[id_],
            accounts[id_],
            [each for each in handovers if each.card_id == id_],
        )
        for id_, card in by_id.items()
    }


def _systems(lines: list[Confirmation], in_detail: bool) -> list[ReceiptLine]:
    """Return a receipt's lines for these confirmations.

    Without `in_detail`, the platform's systems share one line, which shows the one that is furthest
    behind.
    """
    named = [ReceiptLine.of(c, c.name) for c in lines if in_detail or c.is_agencys]
    folded = [
        ReceiptLine.of(c, _("The platform")) for c in lines if not (in_detail or c.is_agencys)
    ]
    return [max(folded, key=_how_far_behind), *named] if folded else named


def _how_far_behind(line: ReceiptLine) -> tuple[bool, bool, float]:
    confirmed = line.confirmed_at.timestamp() if line.confirmed_at else 0
    return not line.is_settled, line.never_told is not None, confirmed


def lines_to_dismiss(actor: Actor, company_id: UUID) -> QuerySet[Confirmation]:
    """Return the agency's receipt lines for the systems that PIN stopped trying to tell.

    An operator gets them all, and anyone else only those of the agency's own webhooks. This does
    not check the actor's rights in the agency.
    """
    lines = Confirmation.objects.filter(membership__company=company_id, never_told_at__isnull=False)
    return lines if Caller.of(actor).is_operator else lines.filter(is_agencys=True)


def coming_exits(rights: Rights) -> QuerySet[CardRow]:
    """Return the cards of the agents who have a scheduled exit, soonest first."""
    notices = scheduled_resignations(rights).values("membership")
    ending = notices.union(scheduled_terminations(rights).values("membership"))
    return _leavers(rights).filter(membership__in=ending).order_by("leaves_at", "id")


def open_exits(rights: Rights) -> QuerySet[CardRow]:
    """Return the cards of the leavers whose receipt is not yet settled, oldest first."""
    return _ended(rights).filter(id__in=_unsettled(rights)).order_by("listed_until", "id")


def closed_exits(rights: Rights) -> QuerySet[CardRow]:
    """Return the cards of the leavers whose receipt is settled, newest first.

    Periods that were entered by mistake are left out.
    """
    settled = _ended(rights).exclude(id__in=_unsettled(rights))
    return settled.filter(is_mistake=False).order_by("-listed_until", "-id")


def _leavers(rights: Rights) -> QuerySet[CardRow]:
    """Return the cards that have a membership, or that were ended in PIN without one.

    That leaves out a past period that was only entered, since no exit was made for it.
    """
    return cards(rights).exclude(membership=None, ended_at=None).select_related("membership")


def _ended(rights: Rights) -> QuerySet[CardRow]:
    return _leavers(rights).filter(listed_until__isnull=False)


def _unsettled(rights: Rights) -> QuerySet[Any]:
    due = IssuedItem.objects.filter(card__company=rights.company_id, status=ItemStatus.DUE)
    awaited = Confirmation.objects.filter(AWAITED, membership__company=rights.company_id)
    with_accounts = Card.objects.filter(id__in=register().unsettled_cards(rights.company_id))
    others = awaited.values("membership__card"), with_accounts.values("id")
    return due.order_by().values("card").union(*others)


def exit_entry(ended: Membership) -> AuditEntry | None:
    """Return the audit entry of a membership's exit, or None if the exit was imported."""
    told = AuditEntry.objects.filter(
        subject=ended.agent_user_id,
        action__in=[Action.LEFT, Action.TERMINATED, Action.AGREED],
        data__membershipId=str(ended.id),
    )
    return told.first()


def card_exit_entry(ended: Card) -> AuditEntry | None:
    """Return the audit entry of the exit of a card with no membership.

    A card that ended when its agency was closed has none.
    """
    about = AuditEntry.objects.filter(data__has_key="cardId", data__cardId=str(ended.id))
    return about.filter(action=Action.CARD_ENDED, at__in=[ended.ended_at]).first()


def closed_with(entry: AuditEntry) -> bool:
    """Return whether the step that wrote this audit entry also closed the agency."""
    same_step = AuditEntry.objects.filter(company=entry.company_id, at=entry.at)
    return same_step.filter(action=Action.COMPANY_CLOSED).exists()


def agreed_exits(membership_ids: Collection[UUID]) -> set[UUID]:
    """Return the ids of the memberships among these that a manager ended by agreement."""
    agreed = Card.objects.filter(membership__in=membership_ids, by_agreement=True)
    return set(agreed.values_list("membership", flat=True))


def undone_exits(membership_ids: Collection[UUID]) -> dict[UUID, UUID]:
    """Return the id of the ended membership that each of these continues, by id.

    Only the memberships that a reinstatement opened are included.
    """
    reopened = Membership.objects.filter(
        db.among("id", membership_ids), invitation__reinstates__isnull=False
    )
    return dict(reopened.values_list("id", "invitation__reinstates")) if membership_ids else {}


def late_confirmations() -> QuerySet[Confirmation]:
    """Return the confirmations that the platform's own systems are late in giving.

    An agency's webhooks are left out, since they are that agency's concern.
    """
    late = Q(is_agencys=False, asked_at__lt=Now() - CONFIRMED_WITHIN)
    return Confirmation.objects.filter(AWAITED, late)
