"""Editing, transferring and deleting cards, and keeping them in step with owners' profiles."""

from datetime import datetime
from typing import Any, Unpack
from uuid import UUID

from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _

from memberships import access, audit, queries
from memberships.access import Actor
from memberships.errors import (
    ConcurrencyConflict,
    MembershipNotActive,
    PermissionDenied,
    ValidationFailed,
)
from memberships.events import Fact, record, user_snapshot
from memberships.models import (
    AuditEntry,
    Card,
    CardFields,
    Company,
    Invitation,
    Membership,
    RoleAssignment,
    User,
)
from memberships.models.card import UNCLAIMED, Trait, audit_keys, blanks, card_fields
from memberships.operations.invite import of_other_offices, out_of_reach, revoke_all
from memberships.operations.shared import admission, card_values, postings
from memberships.operations.shared.atomic import operation
from memberships.operations.shared.locks import lock_company
from memberships.operations.shared.office_list import OfficeList
from memberships.ports.accounts import register
from memberships.queries import one_locked
from memberships.vocabulary import MANAGER_ROLES
from outbox import db, waits

_PERSONAL = card_fields(Trait.PERSONAL)
_ABOUT_THE_PERSON = {*card_fields(Trait.DESCRIBES), *_PERSONAL} - {"phone"}
_PLACE_IN_TIME = {"started_on", "ended_on", "is_mistake", "phone"}
"""The fields that can make a card overlap another card of the same person."""
_MARKS = {"full_name", "phone", "email", "personnel_number"}
"""The fields by which accounts in other systems are matched to a card."""


@operation()
def change_card(
    *, actor: Actor, company_id: UUID, card_id: UUID, **fields: Unpack[CardFields]
) -> Card:
    """Change the given fields of a card.

    An empty `full_name` makes an Active membership's card follow its owner's profile again.
    """
    holders = list(User.objects.filter(phone__in=[fields.get("phone") or None]))
    card, company, rights = lock_card(actor, company_id, card_id, *(user.id for user in holders))
    at, news = db.now(), card_values.changes(card, fields)
    personal = [name for name in _PERSONAL if fields.get(name)]
    if personal and card.is_erased:
        raise ValidationFailed.on(audit_keys(personal[0])[0], _("This person has been erased."))
    if news.get("phone"):
        check_number(rights, news["phone"], card)
    if "started_on" in news and card.membership_id and not actor.is_key:
        card.start_is_corrected = news["started_on"] is not None
    offices = OfficeList(company_id, rights, actor.id)
    facts = save_fields(card, fields, company, offices, actor.id, at)
    if "phone" in news and card.ended_at and card.is_counted:
        facts += admission.decide_against_holder(card, next(iter(holders), None))
    record(*facts, at=at)
    return card


@operation()
def transfer(
    *, actor: Actor, company_id: UUID, agent_user_id: UUID, office_id: UUID | None
) -> Card:
    """Transfer an agent to another office, by calling `transfer_card` on their open card."""
    rights, _users = access.authorise(actor, company_id, access.MANAGE_OFFICE, [agent_user_id])
    working = queries.plain_cards(rights).filter(agent_user=agent_user_id, listed_until=None)
    if (card_id := working.values_list("id", flat=True).first()) is None:
        raise MembershipNotActive
    return transfer_card(actor=actor, company_id=company_id, card_id=card_id, office_id=office_id)


@operation()
def transfer_card(*, actor: Actor, company_id: UUID, card_id: UUID, office_id: UUID | None) -> Card:
    """Move an open card to another office, or out of any office if `office_id` is None.

    The head of an office must head both the old office and the new one.
    """
    card, company, rights = lock_card(actor, company_id, card_id)
    if card.listed_until:
        raise MembershipNotActive
    if office_id != card.office_id:
        offices, at = OfficeList(company_id, rights), db.now()
        if office_id is None:
            offices.check_not_limited("officeId")
        name = offices.with_ids([office_id], "officeId")[0].name if office_id else ""
        is_first = not (card.office_id or card.transferred_at)
        action = audit.Action.CARD_CHANGED if is_first else audit.Action.TRANSFERRED
        record(*save_fields(card, {"office": name}, company, offices, actor.id, at, action), at=at)
    return card


@operation()
def delete_card(*, actor: Actor, company_id: UUID, card_id: UUID) -> None:
    """Delete a card that has no membership, and blank its personal data in the audit log."""
    rights = access.require(actor, company_id, access.MANAGE_MANAGERS)
    queries.one(rights.limit(Card.objects.filter(id=card_id, membership=None)))
    card, _company, rights = lock_card(actor, company_id, card_id)
    rights.require(access.MANAGE_MANAGERS)
    if card.membership_id:
        raise ConcurrencyConflict
    at = db.now()
    audit.blank(AuditEntry.objects.filter(company=company_id, data__cardId=str(card_id)))
    days = {"startedOn": card.started_on, "endedOn": card.ended_on}
    deleted = card_values.entry(audit.Action.CARD_DELETED, card, actor.id, at, **days)
    record(*revoke_all(card.invitations.all(), actor.id, at), deleted, at=at)
    register().move(card.id, None)
    card.delete()


def lock_card(
    actor: Actor, company_id: UUID, card_id: UUID, *others: UUID
) -> tuple[Card, Company, access.Rights]:
    """Authorise the actor to edit a card, and lock it. Return it, its agency and their rights.

    The user whom the card may be about and `others` are locked first. So is the agency, since the
    card's dates depend on its time zone.
    """
    access.require(actor, company_id, access.MANAGE_OFFICE)
    seen = Card.objects.filter(company=company_id, id=card_id).first()
    people = [card_values.account_of(seen) if seen else None, *others]
    rights, users = access.authorise(actor, company_id, access.MANAGE_OFFICE, people)
    company = lock_company(company_id, shared=True)
    card = one_locked(queries.plain_cards(rights).filter(id=card_id))
    if card_values.account_of(card) not in (None, *users):
        raise ConcurrencyConflict
    check_reach(rights, card)
    card.company = company
    return card, company, rights


def check_reach(rights: access.Rights, card: Card) -> None:
    """Refuse unless these rights allow editing the card.

    The head of an office may edit only their own offices' cards, and not a manager's. A card that
    is bound to a manager with no membership needs the right to remove that manager.
    """
    if not rights.covers(card.office_id):
        raise PermissionDenied(_("This period was not in your office. Ask an administrator."))
    if card.manager_id or (rights.office_ids is not None and card.agent_user_id):
        for held in managers_of(card.company_id).filter(user=card.owner_id):
            rights.require_reach(held.role)


def check_number(rights: access.Rights, phone: str, card: Card | None = None) -> None:
    """Refuse to let the head of an office give a card a number that they could not invite."""
    pending = queries.open_invitations().filter(company=rights.company_id, phone=phone)
    if of_other_offices(rights, [phone], pending.exclude(for_card__in=[card and card.id])):
        raise out_of_reach()


def bind_managers(cards: list[Card]) -> None:
    """Bind each open card with no membership to the manager who has its number, if any.

    The cards must all be of one agency. They are not saved.
    """
    by_phone = {card.phone: card for card in cards if card.phone and card.is_unclaimed}
    if by_phone:
        held = managers_of(cards[0].company_id).filter(user__phone__in=by_phone)
        for phone, user_id in held.values_list("user__phone", "user"):
            by_phone[phone].manager_id = user_id


def managers_of(company_id: UUID) -> QuerySet[RoleAssignment]:
    return RoleAssignment.objects.filter(company=company_id, role__in=MANAGER_ROLES)


def save_fields(
    card: Card,
    fields: CardFields,
    company: Company,
    offices: OfficeList,
    actor_id: UUID | None,
    at: datetime,
    action: audit.Action = audit.Action.CARD_CHANGED,
) -> list[Fact]:
    """Validate a manager's changes to a locked card and save it. Return the facts to record."""
    before, days = card_values.values_of(card), card.days(company.zone)
    fields = offices.with_own_name(fields) if fields.get("office") else fields
    news: Any = card_values.changes(card, fields)
    card_values.check_dates(news, company)
    card_values.write_fields(card, fields, company)
    if not (card.membership_id or card.full_name or card.phone) and news.keys() & _PERSONAL:
        raise ValidationFailed.on("fullName", _("A card needs a name or a phone."))
    facts: list[Fact] = []
    if "phone" in news:
        card.former_holder, card.awaits_owner = None, False
        bind_managers([card])
        facts += revoke_all(card.invitations.all(), actor_id, at)
    if news.keys() & _PLACE_IN_TIME and card.is_counted:
        stored = None if news.keys() & {"phone", "is_mistake"} else days
        others = card_values.other_periods(card)
        card_values.check_no_overlap(card.days(company.zone), others, company, before=stored)
    if news.get("is_mistake") and card.membership:
        _blank(card, card.membership, at)
        before |= blanks(_ABOUT_THE_PERSON)
    if "office" in news:
        office = offices.named(news["office"], at, may_be_closed=card.listed_until is not None)
        facts += postings.move(card, office, at)
    else:
        card.save()
    if news.keys() & _MARKS:
        register().wake(company.id)
    if "is_mistake" in news and card.agent_user_id:
        postings.follow_latest([card.agent_user_id])
    return [*card_values.entries_of_change(action, card, before, actor_id, at), *facts]


def _blank(card: Card, period: Membership, at: datetime) -> None:
    """Blank what the agency wrote about a membership that was entered by mistake.

    If the agency invited a mistyped number, all of that may be about someone else.
    """
    vars(card).update(blanks(_ABOUT_THE_PERSON))
    card.name_is_set, card.seen_name, card.is_in_doubt, agent = False, "", False, period.agent_user
    span = period.joined_at, period.updated_at
    period.terminations.update(note="", left_because="")
    card.items.all().delete()
    agent.pauses.filter(company=period.company_id, since__range=span).update(note="")
    about = Q(data__has_key="cardId", data__cardId=str(card.id))
    about |= Q(subject=agent, company=period.company_id, at__range=span)
    if sent := period.invitation:
        if sent.has_lent_name and agent.full_name == sent.full_name:
            agent.full_name, agent.version, agent.updated_at = "", agent.version + 1, at
            agent.save()
            record(user_snapshot(agent), *follow_profile(agent, at), at=at)
        Invitation.objects.filter(id=sent.id).update(full_name="", card={})
        about |= Q(data__has_key="invitationId", data__invitationId=str(sent.id))
        for request in (approved := agent.join_requests.filter(invitation=sent)):
            about |= Q(data__has_key="requestId", data__requestId=str(request.id))
        approved.update(full_name="")
        if undone := sent.reinstates:  # The period that this one reinstated was the same mistake.
            _blank(undone.card, undone, at)
            undone.card.is_mistake = True
            undone.card.save()
    audit.blank(AuditEntry.objects.filter(about), keeping={"phone", "oldPhone"})


def follow_profile(user: User, at: datetime) -> list[Fact]:
    """Bring a locked user's open cards, and requests to join, up to date with their profile."""
    asking = user.join_requests.filter(queries.is_open_request())
    asking.update(full_name=user.full_name, phone=user.phone)
    facts: list[Fact] = []
    theirs = Q(agent_user=user, listed_until=None) | Q(UNCLAIMED, manager=user)
    for card in waits.lock_rows(Card.objects.filter(theirs)):
        before = card_values.values_of(card)
        card.phone, card.agent_user = user.phone, user if card.agent_user_id else None
        if not card.name_is_set:
            card.full_name = user.full_name
        card.note_other_name()
        card.save()
        facts += card_values.entries_of_change(audit.Action.CARD_FOLLOWED, card, before, None, at)
    return facts


def follow_time_zone(company: Company) -> None:
    """Keep each card's first and last day the same after a locked agency's time zone changes."""
    dated = company.cards.filter(Q(started_on__isnull=False) | Q(ended_on__isnull=False))
    cards = list(dated.select_related("membership").select_for_update(of=["self"], no_key=True))
    for card in cards:
        card.relist(company.zone)
    started = [card for card in cards if card.started_on]
    Card.objects.bulk_update(started, ["listed_from"], batch_size=500)
    Card.objects.bulk_update(
        [card for card in cards if card.ended_on], ["listed_until"], batch_size=500
    )
