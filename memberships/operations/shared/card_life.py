"""How a card opens and ends, and how it gains or loses a membership.

The caller must hold the card's lock.
"""

from collections.abc import Iterable, Sequence
from datetime import datetime, time, timedelta
from typing import Any
from uuid import UUID

from django.db.models import Case, F, Q, When
from django.db.models.functions import Greatest
from django.utils.translation import gettext as _

from memberships import audit
from memberships.errors import ValidationFailed
from memberships.events import Fact, card_exit, why_left
from memberships.lib import reasons
from memberships.models import (
    Card,
    CardFields,
    Company,
    FormerManager,
    IssuedItem,
    Membership,
    Office,
    Posting,
    User,
)
from memberships.models.card import UNCLAIMED, Trait, blanks, card_fields
from memberships.operations import items
from memberships.operations.cards import bind_managers
from memberships.operations.invite import revoke_all
from memberships.operations.shared import card_values, postings
from memberships.ports.accounts import register
from memberships.vocabulary import ExitGround, ItemStatus, LeaveReason, PostingCause
from outbox import db, waits

KEPT_ON_REJOINING = card_fields(Trait.KEPT)
SOON_AFTER_TAKING = timedelta(days=7)
_OF_AN_EXIT = [
    *card_fields(Trait.ONCE_ENDED),
    *("listed_until", "listed_reason", "by_agreement", "ended_at", "awaits_owner", "is_in_doubt"),
]


def new_card(
    membership: Membership,
    fields: CardFields,
    *,
    office: Office | None = None,
    last: Card | None = None,
) -> Card:
    """Return an unsaved card for a new membership.

    For a rejoin, it starts from a copy of the `last` card, without its dates.
    """
    agent = membership.agent_user
    card = Card(
        company=membership.company,
        membership=membership,
        agent_user=agent,
        full_name=agent.full_name,
        phone=agent.phone,
    )
    if not card_values.is_self_enrolled(membership):
        sent = membership.invitation
        card.seen_name = (sent and sent.full_name) or agent.full_name
    if last:
        for name in KEPT_ON_REJOINING:
            setattr(card, name, getattr(last, name))
        if last.name_is_set:
            card.full_name, card.seen_name, card.name_is_set = last.full_name, last.full_name, True
        office = office or last.open_office
    card.put_in(office)
    card_values.write_fields(card, fields, membership.company)
    return card


def check_rejoin(card: Card, *, may_refuse: bool) -> None:
    """Check that a new membership's first day comes after its owner's earlier periods.

    Without `may_refuse`, an overlap moves the first day instead of raising. That is for when the
    person joins by their own act, so that they are not refused over a date that the agency wrote.
    """
    assert card.membership
    company = card.company
    joined = card_values.today_in(company, card.membership.joined_at)
    earlier = card_values.other_periods(card).exclude(listed_until=None)
    try:
        card_values.check_no_overlap(
            card.days(company.zone), earlier, company, before=(joined, None)
        )
    except ValidationFailed:
        if may_refuse:
            raise
        last = max(each.days(company.zone)[1] or joined for each in earlier)
        card.started_on = last + timedelta(days=1) if last < joined else None
        card.relist(company.zone)


def unowned_card(company: Company, fields: CardFields, office: Office | None, at: datetime) -> Card:
    """Return an unsaved card with no account, to be saved with `store`.

    Without a first day, it counts from `at`.
    """
    card = Card(company=company, listed_from=at, ended_on=fields.get("ended_on"))
    card.put_in(office)
    card_values.write_fields(card, fields, company)
    return card


def store(cards: Sequence[Card], at: datetime) -> list[Fact]:
    """Save an agency's new cards that have no account, each with its office and its things."""
    bind_managers(list(cards))
    postings.open_first(db.insert_objects(cards))
    items.issue_usual(cards)
    if cards:
        register().wake(cards[0].company_id)
    return items.carry_over(cards, at)


def take(card: Card, membership: Membership, at: datetime) -> list[Fact]:
    """Attach an open card to a membership. The card keeps its first day, postings and things."""
    agent, company = membership.agent_user, membership.company
    card.company, card.membership, card.agent_user = company, membership, agent
    card.phone, card.manager, card.former_holder = agent.phone, None, None
    card.started_on, _last = card.days(company.zone)
    card.full_name = card.full_name if card.name_is_set else agent.full_name
    card.seen_name = card.seen_name or card.full_name
    card.relist(company.zone)
    card.note_other_name()
    card.save()
    postings.follow_latest([agent.id])
    return [*revoke_all(card.invitations.all(), None, at), *postings.tell_history(card, at)]


def split_off(card: Card) -> Card:
    """Move a card's membership to a copy of the card, and return the copy.

    The original stays open or is reopened, with no account and no phone number.
    """
    columns = (f for f in Card._meta.concrete_fields if not (f.primary_key or f.generated))
    stub = Card(**{field.attname: getattr(card, field.attname) for field in columns})
    stub.taken_at, stub.is_in_doubt, period = None, False, card.membership
    card.started_on, _last = card.days(card.company.zone)
    card.membership, card.agent_user, card.phone, card.other_name = None, None, "", ""
    card.latest_office_id, card.start_is_corrected = card.office_id, False
    vars(card).update(blanks(_OF_AN_EXIT))
    card.relist(card.company.zone)
    card.save()
    stub.membership = period
    stub.save(force_insert=True)
    postings.leave_with(stub, card)
    items.mark_not_due(card)
    return stub


def take_back(card: Card, at: datetime) -> Card:
    """Take a card back from the wrong person, and return the copy that keeps their membership.

    If no manager named the card, its name is the wrong person's, and leaves with them.
    """
    card.taken_at = None
    stub = split_off(card)
    if not card.name_is_set:
        card.full_name, card.seen_name = name_not_known(), ""
        card.save(update_fields=["full_name", "seen_name"])
    leave_closed_office(card, at)
    return stub


def name_not_known() -> str:
    """Return the name for a card that has lost its only identity, lest it look erased."""
    return _("Name not known")


def withdraw_exit(card: Card, at: datetime) -> None:
    """Reopen a card for a reinstatement.

    The ended membership moves to a withdrawn copy, with the things that were already settled.
    """
    stub = split_off(card)
    stub.is_withdrawn = True
    stub.save(update_fields=["is_withdrawn"])
    card.items.exclude(status__in=items.NOT_DUE).update(card=stub)
    leave_closed_office(card, at)


def leave_closed_office(card: Card, at: datetime) -> None:
    """Take a reopened card, which has no membership, out of its office if that has been closed."""
    if card.office and card.office.is_closed:
        postings.move(card, None, at)


def close_card(
    membership: Membership,
    *,
    by_agreement: bool = False,
    why: CardFields | None = None,
    successor_ids: Iterable[UUID] = (),
) -> list[Fact]:
    """End the card of a membership that has just ended.

    From now on its name and phone no longer follow the account. A first day that never came is
    dropped.
    """
    assert membership.left_at
    [card] = db.rows(Card, "membership_id = %s", [membership.id])
    membership.card = card
    ended: dict[str, Any] = {
        "listed_until": membership.left_at,
        "listed_reason": membership.leave_reason,
        "other_name": "",
        "successor_ids": list(map(str, successor_ids)),
        **(why or {}),
    }
    if said := ended.get("left_because"):
        ended["left_because"] = reasons.as_listed(said, membership.company.exit_reasons)
    if by_agreement:
        agreed = ExitGround.AGREED
        ended |= {"by_agreement": True, "end_reason": agreed, "listed_reason": agreed}
    if card.listed_from > membership.left_at:
        ended |= {"started_on": None, "listed_from": membership.joined_at}
    if card.taken_at and membership.leave_reason == LeaveReason.SELF_LEAVE:
        ended["is_in_doubt"] = membership.left_at - card.taken_at <= SOON_AFTER_TAKING
    vars(card).update(ended)
    card.save(update_fields=ended)
    return [card_exit(card, membership.left_at)] if card.taken_at else []


def end_unclaimed(
    card: Card,
    fields: CardFields,
    actor_id: UUID | None,
    at: datetime,
    *,
    note: str = "",
    successor_ids: Iterable[UUID] = (),
) -> list[Fact]:
    """End a card that has no membership. Its last day is today, unless `fields` gives another."""
    company = card.company
    card.ended_on = last = fields.get("ended_on") or card_values.today_in(company, at)
    if card.listed_from > at:
        card.started_on = last  # Their first day never came.
    elif card.started_on is None:  # The first day is unknown, and the last may precede the card.
        card.listed_from = min(card.listed_from, datetime.combine(last, time.min, company.zone))
    card_values.write_fields(card, {**fields, "ended_on": last}, company)
    card.ended_at, card.successor_ids = at, list(map(str, successor_ids))
    card.save()
    items.mark_due(card, at)
    postings.end(card, at)
    entry = card_values.entry(
        audit.Action.CARD_ENDED, card, actor_id, at, endedOn=last, note=note, **why_left(card)
    )
    return [entry, card_exit(card, at), *revoke_all(card.invitations.all(), actor_id, at)]


def reopen_unclaimed(card: Card, at: datetime) -> None:
    """Reopen a card that `end_unclaimed` ended."""
    vars(card).update(blanks(_OF_AN_EXIT))
    company = card.company
    card.listed_from = card.listed_from if card.started_on else card.created_at
    card_values.check_no_overlap(card.days(company.zone), card_values.other_periods(card), company)
    card.manager = None
    bind_managers([card])
    card.save()
    postings.reopen(card)
    items.mark_not_due(card)
    leave_closed_office(card, at)


def end_all_unclaimed(company: Company, at: datetime) -> None:
    """End all the open cards with no membership in an agency that is being closed.

    The agency must be locked. This writes no audit entry or event, since the closing has its own.
    """
    cards, ended = Card.objects.filter(UNCLAIMED, company=company), Card(listed_from=at)
    ended.started_on = ended.ended_on = card_values.today_in(company, at)
    ended.relist(company.zone)
    IssuedItem.objects.filter(card__in=cards, status__in=items.NOT_DUE).update(
        status=ItemStatus.DUE, due_since=at
    )
    Posting.objects.filter(card__in=cards, until=None).update(
        until=Greatest("since", at), ended_by=PostingCause.EXIT
    )
    cards.update(
        started_on=Case(When(listed_from__gt=at, then=ended.started_on), default=F("started_on")),
        listed_from=Case(When(listed_from__gt=at, then=ended.listed_from), default="listed_from"),
        ended_on=ended.ended_on,
        ended_at=at,
        listed_until=ended.listed_until,
        end_reason=ExitGround.AGREED,
        listed_reason=ExitGround.AGREED,
    )


def bound_cards(user_id: UUID, company_id: UUID) -> list[Card]:
    """Lock the open card of a manager who has no membership, and return it in a list, if any."""
    return waits.lock_row(Card.objects.filter(UNCLAIMED, manager=user_id, company=company_id))


def bind_new_manager(user: User, company_id: UUID) -> None:
    under_number = Q(phone=user.phone, former_holder=None) | Q(former_holder=user)
    theirs = Card.objects.filter(UNCLAIMED, under_number, company=company_id).exclude(phone="")
    theirs.update(manager=user, former_holder=None, phone=user.phone)


def unbind_manager(user_id: UUID, company_id: UUID) -> None:
    """Detach the card of an ex-manager who stays on as an agent with another card.

    A manager can then match the two cards.
    """
    for card in bound_cards(user_id, company_id):
        card.manager, card.phone = None, ""
        card.save()


def remember_manager(user: User, company_id: UUID, at: datetime) -> None:
    """Record the name and phone of a departing manager who has no membership."""
    known = {"full_name": user.full_name, "phone": user.phone, "left_at": at}
    FormerManager.objects.update_or_create(company_id=company_id, user=user, defaults=known)
