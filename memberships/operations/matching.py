"""Matching a card to an agent who has signed in, and taking it back from the wrong person."""

from uuid import UUID

from django.db.models import F
from django.utils import timezone
from django.utils.translation import gettext as _

from memberships import access, audit, queries
from memberships.access import Actor
from memberships.errors import (
    CardEnded,
    CardHasAccount,
    ConcurrencyConflict,
    MembershipNotActive,
    ValidationFailed,
)
from memberships.events import card_taken_back, record
from memberships.models import BatchLine, Card
from memberships.models.card import Trait, card_fields
from memberships.operations import cards, items
from memberships.operations.handover import NO_HANDOVER, Handover, with_live_work
from memberships.operations.reinstate import WINDOW
from memberships.operations.shared import card_life, card_values, postings
from memberships.operations.shared.atomic import operation
from memberships.operations.terminate import terminate_membership
from memberships.ports.accounts import register
from memberships.vocabulary import ItemStatus
from outbox import db, waits


def lock_to_take(actor: Actor, company_id: UUID, card_id: UUID, user_id: UUID) -> Card:
    """Lock and return an open card for this user's membership to take, or refuse if it cannot."""
    card, _company, _rights = cards.lock_card(actor, company_id, card_id, user_id)
    if card.listed_until:
        raise CardEnded
    if card.membership_id or card.manager_id not in (None, user_id):
        raise CardHasAccount(_("This card already belongs to someone who has signed in."))
    return card


@operation()
def match_card(*, actor: Actor, company_id: UUID, card_id: UUID, agent_user_id: UUID) -> Card:
    """Give an open card to an agent who joined in another way, and delete their own card.

    The card keeps its values, and fills its blanks from the deleted one. It also takes that card's
    office and things.
    """
    card = lock_to_take(actor, company_id, card_id, agent_user_id)
    rights, at = access.require(actor, company_id, access.MANAGE_OFFICE), db.now()
    working = queries.plain_cards(rights).filter(agent_user=agent_user_id, listed_until=None)
    if (own := next(iter(waits.lock_row(working)), None)) is None or own.membership is None:
        raise MembershipNotActive
    cards.check_reach(rights, own)
    if own.taken_at:
        raise ValidationFailed(_("This agent has already taken another card."))
    membership, zone = own.membership, card.company.zone
    card_values.check_no_overlap(
        card.days(zone),
        card_values.other_periods(own).exclude(agent_user=None),
        card.company,
        before=own.days(zone),
    )
    for name in card_fields(Trait.KEPT):
        setattr(card, name, getattr(card, name) or getattr(own, name))
    if own.listed_from < card.listed_from:
        card.listed_from, card.started_on = own.listed_from, own.started_on
    if own.office and own.office_id != card.office_id:
        postings.move(card, own.office, at)
    given = own.items.filter(status=ItemStatus.ISSUED).values("name")
    card.items.filter(status=ItemStatus.TO_GIVE, name__in=given).delete()
    listed = card.items.values("name")
    after = max(card.items.values_list("position", flat=True), default=-1) + 1
    own.items.exclude(name__in=listed).update(card=card, position=F("position") + after)
    BatchLine.objects.filter(card=own).update(card=card)
    Card.objects.filter(id=own.id).update(membership=None, agent_user=None, phone="")
    card.taken_at = at
    facts = card_life.take(card, membership, at)
    postings.void_into(card, own, at)
    register().move(own.id, card.id)
    Card.objects.filter(id=own.id).delete()
    if queries.pending_exits(membership):
        items.mark_due(card, at)
    record(card_values.entry(audit.Action.CARD_MATCHED, card, actor.id, at), *facts, at=at)
    return card


@operation()
def take_card_back(
    *, actor: Actor, company_id: UUID, card_id: UUID, handover: Handover = NO_HANDOVER
) -> Card:
    """Take a card back from the wrong person, and return it, open and with no phone number.

    Their membership is terminated if it is still Active, and is left on a card of its own that is
    marked as entered by mistake.
    """
    rights = access.require(actor, company_id, access.MANAGE_OFFICE)
    seen = queries.one(queries.plain_cards(rights).filter(id=card_id))
    if seen.agent_user_id and seen.listed_until is None:
        handover = with_live_work(handover, seen.agent_user_id, [company_id])
    card, _company, _rights = cards.lock_card(actor, company_id, card_id, *handover.user_ids)
    if reason := obstacle_to_taking_back(card):
        raise ValidationFailed(reason)
    if (card.membership_id, card.listed_until) != (seen.membership_id, seen.listed_until):
        raise ConcurrencyConflict
    assert card.agent_user_id
    stranger_id, had_ended, at = card.agent_user_id, card.listed_until is not None, db.now()
    stub = card_life.take_back(card, at)
    if not had_ended:
        terminate_membership(
            actor=actor, company_id=company_id, agent_user_id=stranger_id, handover=handover
        )
    cards.change_card(actor=actor, company_id=company_id, card_id=stub.id, is_mistake=True)
    entry = card_values.entry(audit.Action.CARD_TAKEN_BACK, card, actor.id, at)
    record(entry, card_taken_back(card, stub.membership_id, at), at=at)
    return card


def obstacle_to_taking_back(card: Card) -> str | None:
    if not (card.taken_at and card.agent_user_id and card.is_counted):
        return _("This card was made when its owner joined. Mark it as entered by mistake instead.")
    is_old = card.listed_until and timezone.now() - card.listed_until > WINDOW
    if is_old and not card.is_in_doubt:
        return str(CardEnded.title)
    return _("This person has been erased.") if card.is_erased else None


@operation()
def confirm_exit(*, actor: Actor, company_id: UUID, card_id: UUID) -> Card:
    """Confirm that the person who took this card, and left soon afterwards, was the right one."""
    card, _company, _rights = cards.lock_card(actor, company_id, card_id)
    if card.is_in_doubt:
        card.is_in_doubt, at = False, db.now()
        register().wake(company_id)
        card.save(update_fields=["is_in_doubt"])
        record(card_values.entry(audit.Action.EXIT_CONFIRMED, card, actor.id, at), at=at)
    return card
