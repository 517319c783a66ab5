"""Adding, inviting, ending and reopening the cards of people who have not signed in."""

from collections.abc import Collection, Sequence
from datetime import date, datetime
from typing import Unpack
from uuid import UUID

from django.utils.translation import gettext as _

from memberships import access, audit, queries
from memberships.access import Actor
from memberships.errors import (
    AlreadyInAgency,
    CardEnded,
    CardHasAccount,
    NotFound,
    PermissionDenied,
    Refusal,
    ValidationFailed,
)
from memberships.events import card_exit, record
from memberships.models import Card, CardFields, Invitation, User
from memberships.operations import cards
from memberships.operations.handover import NO_HANDOVER, Handover, check_successors
from memberships.operations.invite import Invited, invite_many
from memberships.operations.reinstate import WINDOW
from memberships.operations.shared import admission, card_life, card_values
from memberships.operations.shared.atomic import operation
from memberships.operations.shared.locks import lock_company
from memberships.operations.shared.office_list import OfficeList
from memberships.operations.shared.suspension import check_admits
from memberships.vocabulary import ExitGround
from outbox import db, waits


@operation()
def add_card(*, actor: Actor, company_id: UUID, **fields: Unpack[CardFields]) -> Card:
    """Add a card for someone who has not signed in. With `ended_on`, it records a past period.

    The card gives no rights, and nobody is notified.
    """
    holder = User.objects.filter(phone__in=[fields.get("phone") or None]).values_list(
        "id", flat=True
    )
    rights, _users = access.authorise(actor, company_id, access.MANAGE_OFFICE, holder)
    check_admits(company := lock_company(company_id, shared=True))
    if not (fields.get("full_name") or fields.get("phone")):
        raise ValidationFailed.on("fullName", _("A card needs a name or a phone."))
    if fields.get("ended_on") and not fields.get("started_on"):
        raise ValidationFailed.on("startedOn", _("A past period needs both its dates."))
    if fields.get("phone"):
        cards.check_number(rights, fields["phone"])
    card_values.check_dates(fields, company)
    at = db.now()
    office = OfficeList(company_id, rights, actor.id).for_newcomer(fields.get("office", ""), at)
    card = card_life.unowned_card(company, fields, office, at)
    card_values.check_no_overlap(card.days(company.zone), card_values.other_periods(card), company)
    facts = card_life.store([card], at)
    record(card_values.entry(audit.Action.CARD_ADDED, card, actor.id, at), *facts, at=at)
    return card


def invite_card(*, actor: Actor, company_id: UUID, card_id: UUID) -> Invited:
    """Invite one card's number, as `invite_cards` does, but raise its refusal."""
    outcome = invite_cards(actor=actor, company_id=company_id, card_ids=[card_id])[card_id]
    if isinstance(outcome, Refusal):
        raise outcome
    return outcome


@operation()
def invite_cards(
    *, actor: Actor, company_id: UUID, card_ids: Collection[UUID]
) -> dict[UUID, Invited | Refusal]:
    """Invite each card's phone number, and return an `Invited` or a refusal for each card.

    Whoever accepts takes the card. One refusal does not stop the others. If a number already has an
    open invitation, that is attached to the card, and is not sent again.
    """
    named = Card.objects.filter(db.among("id", card_ids), company=company_id)
    holders = User.objects.filter(phone__in=named.exclude(phone="").values("phone"))
    rights, _users = access.authorise(
        actor, company_id, access.MANAGE_OFFICE, holders.values_list("id", flat=True)
    )
    lock_company(company_id, shared=True)
    found = waits.lock_rows(queries.plain_cards(rights).filter(db.among("id", card_ids)))
    outcomes: dict[UUID, Invited | Refusal] = {id_: NotFound() for id_ in card_ids}
    refused = {card.id: why for card in found if (why := obstacle_to_inviting(rights, card))}
    ready = [card for card in found if card.id not in refused]
    sent = invite_many(
        actor=actor,
        company_id=company_id,
        people={card.phone: card.full_name for card in ready},
        cards={card.phone: {"office": card.office_name} for card in ready},
    )
    link(
        [(card, each.invitation) for card in ready if isinstance(each := sent[card.phone], Invited)]
    )
    return outcomes | refused | {card.id: sent[card.phone] for card in ready}


def obstacle_to_inviting(rights: access.Rights, card: Card) -> Refusal | None:
    if card.listed_until:
        return CardEnded()
    if card.membership_id:
        return AlreadyInAgency()
    if not card.phone:
        return ValidationFailed.on("phone", _("There is no phone number."))
    if card.former_holder_id:
        message = _(
            "Whoever had this number has changed it since. Enter this person's present number. "
            "If it is this one, clear it first."
        )
        return ValidationFailed.on("phone", message)
    try:
        cards.check_reach(rights, card)
    except PermissionDenied as refusal:
        return refusal
    return None


def link(pairs: Sequence[tuple[Card, Invitation]]) -> None:
    """Attach each invitation to its card, except a reinstatement, which stays with its agent."""
    own = [(card, sent) for card, sent in pairs if not sent.reinstates_id]
    for card, sent in own:
        sent.for_card, sent.office_id = card, card.office_id
    Invitation.objects.bulk_create(
        [sent for _card, sent in own],
        update_conflicts=True,
        unique_fields=["id"],
        update_fields=["for_card", "office"],
        batch_size=db.INSERT_BATCH,
    )


@operation()
def end_card(
    *,
    actor: Actor,
    company_id: UUID,
    card_id: UUID,
    handover: Handover = NO_HANDOVER,
    note: str = "",
    ended_on: date | None = None,
    end_reason: str = ExitGround.EXCLUDED,
    left_because: str = "",
    do_not_rehire: bool = False,
) -> Card:
    """Record the exit of someone who has not signed in.

    By default it is a termination, and today is their last day. It counts as a decision against the
    owner of the card's number. The successors take the person's clients in the agency's connected
    systems.
    """
    card, company, _rights = cards.lock_card(actor, company_id, card_id, *handover.user_ids)
    if card.listed_until:
        raise CardEnded
    if card.owner_id:
        raise CardHasAccount
    at, holder_id = db.now(), card_values.account_of(card)
    fields = CardFields(
        ended_on=ended_on,
        end_reason=end_reason,
        left_because=left_because,
        do_not_rehire=do_not_rehire,
    )
    card_values.check_dates(fields, company)
    check_successors(card.id, company_id, handover, at)
    ended = card_life.end_unclaimed(
        card, fields, actor.id, at, note=note, successor_ids=handover.common_ids
    )
    holder = User.objects.filter(id__in=[holder_id], erased_at=None).first()
    record(*ended, *admission.decide_against_holder(card, holder), at=at)
    return card


@operation()
def reopen_card(*, actor: Actor, company_id: UUID, card_id: UUID) -> Card:
    """Undo `end_card`. The decision against the number's owner stands until they are readmitted."""
    card, company, _rights = cards.lock_card(actor, company_id, card_id)
    if reason := obstacle_to_reopening(card, at := db.now()):
        raise ValidationFailed(reason)
    check_admits(company)
    card_life.reopen_unclaimed(card, at)
    entry = card_values.entry(audit.Action.CARD_REOPENED, card, actor.id, at)
    record(entry, card_exit(card, at), at=at)
    return card


def obstacle_to_reopening(card: Card, at: datetime) -> str | None:
    if card.is_erased:
        return _("This person has been erased.")
    if card.membership_id or not card.ended_at or at - card.ended_at > WINDOW:
        message = _("Only an exit of the last %d days can be undone. Add the person again instead.")
        return message % WINDOW.days
    return None
