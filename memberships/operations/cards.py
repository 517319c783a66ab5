"""A card opens with its membership, follows the profile, and is corrected by a manager."""

from datetime import datetime, timedelta
from typing import Any, Unpack
from uuid import UUID

from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext as _

from memberships import access, audit, queries
from memberships.access import Actor
from memberships.errors import MembershipNotActive, PermissionDenied, ValidationFailed
from memberships.events import Fact, record, user_snapshot
from memberships.models import (
    AuditEntry,
    Card,
    CardFields,
    Company,
    FormerManager,
    Invitation,
    Membership,
    Office,
    User,
)
from memberships.models.card import Trait, audit_keys, card_fields
from memberships.operations.shared import postings
from memberships.operations.shared.atomic import operation
from memberships.operations.shared.locks import lock_company
from memberships.operations.shared.office_list import OfficeList
from memberships.queries import one_locked
from memberships.vocabulary import LeaveReason, PostingCause
from outbox import db, waits

_FURTHEST_START = timedelta(days=366)
KEPT_ON_REJOINING = card_fields(Trait.KEPT)
_ABOUT_THE_PERSON = card_fields(Trait.DESCRIBES)
_ONLY_ONCE_ENDED = {name: audit_keys(name)[0] for name in card_fields(Trait.ONCE_ENDED)}
_ONLY_ONCE_ENDED["is_mistake"] = "enteredByMistake"
_PERSONAL = card_fields(Trait.PERSONAL)


@operation()
def change_card(
    *, actor: Actor, company_id: UUID, card_id: UUID, **fields: Unpack[CardFields]
) -> Card:
    """An empty name lets an Active card follow the profile again."""
    card, company, rights = lock_card(actor, company_id, card_id)
    at = db.now()
    personal = [name for name in _PERSONAL if fields.get(name)]
    if personal and not (card.phone or card.full_name):
        raise ValidationFailed.on(audit_keys(personal[0])[0], _("This person has been erased."))
    offices = OfficeList(company_id, rights, actor.id)
    record(*save_fields(card, fields, company, offices, actor.id, at), at=at)
    return card


@operation()
def transfer(
    *, actor: Actor, company_id: UUID, agent_user_id: UUID, office_id: UUID | None
) -> Card:
    """The head of an office must head both. None takes the agent out of their office."""
    rights, _users = access.authorise(actor, company_id, access.MANAGE_OFFICE, [agent_user_id])
    company = lock_company(company_id, shared=True)
    working = queries.plain_cards(rights).filter(agent_user=agent_user_id, listed_until=None)
    if (card := next(iter(waits.lock_rows(working)), None)) is None:
        raise MembershipNotActive
    check_reach(rights, card)
    if office_id != card.office_id:
        offices, at = OfficeList(company_id, rights), db.now()
        if office_id is None:
            offices.check_not_limited("officeId")
        name = offices.with_ids([office_id], "officeId")[0].name if office_id else ""
        fields, action = CardFields(office=name), audit.Action.TRANSFERRED
        record(*save_fields(card, fields, company, offices, actor.id, at, action), at=at)
    return card


@operation()
def delete_card(*, actor: Actor, company_id: UUID, card_id: UUID) -> None:
    """Only a period from the agency's own files. The log keeps no name of it."""
    rights, _users = access.authorise(actor, company_id, access.MANAGE_MANAGERS)
    own = rights.limit(Card.objects.filter(id=card_id, membership=None))
    card, at = one_locked(own), db.now()
    audit.blank(AuditEntry.objects.filter(company=company_id, data__cardId=str(card_id)))
    card.delete()
    record(
        audit.entry(
            audit.Action.CARD_DELETED,
            at=at,
            actor_id=actor.id,
            company_id=company_id,
            cardId=card_id,
            startedOn=card.started_on,
            endedOn=card.ended_on,
        ),
        at=at,
    )


def lock_card(actor: Actor, company_id: UUID, card_id: UUID) -> tuple[Card, Company, access.Rights]:
    """With its agent, and with the agency, whose time zone its dates are in."""
    stored = Card.objects.filter(company=company_id, id=card_id)
    owner = stored.values_list("agent_user", flat=True)
    rights, _users = access.authorise(actor, company_id, access.MANAGE_OFFICE, owner)
    company = lock_company(company_id, shared=True)
    card = one_locked(queries.plain_cards(rights).filter(id=card_id))
    check_reach(rights, card)
    return card, company, rights


def check_reach(rights: access.Rights, card: Card) -> None:
    """Any manager of the whole agency may edit any card that they see. Others may not."""
    if not rights.covers(card.office_id):
        raise PermissionDenied(_("This period was not in your office. Ask an administrator."))
    if rights.office_ids is not None and card.agent_user_id:
        for held in queries.managers(rights).filter(user=card.agent_user_id):
            rights.require_reach(held.role)


def save_fields(
    card: Card,
    fields: CardFields,
    company: Company,
    offices: OfficeList,
    actor_id: UUID,
    at: datetime,
    action: audit.Action = audit.Action.CARD_CHANGED,
) -> list[Fact]:
    before = _values(card)
    news: Any = changes(card, fields)
    check_dates(news, company)
    write_fields(card, fields, company)
    if news.get("is_mistake") and card.membership:
        _blank(card, card.membership, at)
        before |= dict.fromkeys(_ABOUT_THE_PERSON, "")
    moved: list[Fact] = []
    if "office" in news:
        office = offices.named(news["office"], at, may_be_closed=card.listed_until is not None)
        moved = postings.move(card, office, at)
    else:
        card.save()
    if "is_mistake" in news and card.agent_user_id:
        postings.follow_latest([card.agent_user_id])
    if card.membership is None:
        card.postings.filter(ended_by=PostingCause.EXIT).update(
            since=card.listed_from, until=card.listed_until
        )
    return [*_entries(action, card, before, actor_id, at), *moved]


def changes(card: Card, fields: CardFields) -> CardFields:
    """Those of the values that the card does not have yet."""

    def is_new(name: str, value: Any) -> bool:
        if name == "office":
            return Office.key_of(value) != Office.key_of(card.office_name)
        return value != getattr(card, name)

    news: Any = {name: value for name, value in fields.items() if is_new(name, value)}
    return news


def _blank(card: Card, period: Membership, at: datetime) -> None:
    """What the agency wrote may be about someone else, if it invited a mistyped number."""
    for name in _ABOUT_THE_PERSON:
        setattr(card, name, "")
    card.name_is_set, card.seen_name, agent = False, "", period.agent_user
    span = period.joined_at, period.updated_at
    period.terminations.update(note="")
    period.items.all().delete()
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
        if undone := sent.reinstates:  # The same mistake, which a reinstatement carried on.
            _blank(undone.card, undone, at)
            undone.card.is_mistake = True
            undone.card.save()
    audit.blank(AuditEntry.objects.filter(about), keeping={"phone", "oldPhone"})


def check_dates(entered: CardFields, company: Company) -> None:
    """For dates that are newly entered. One that is stored stays, whatever it is."""
    today = timezone.localdate(timezone=company.zone)
    if (first := entered.get("started_on")) and first > today + _FURTHEST_START:
        raise ValidationFailed.on("startedOn", _("The first day can be at most a year ahead."))
    if (last := entered.get("ended_on")) and last > today:
        raise ValidationFailed.on("endedOn", _("The last day worked cannot be after today."))


def write_fields(card: Card, fields: CardFields, company: Company) -> None:
    """Put a manager's values on a card, in memory, or refuse them. Its office is left alone."""
    lasts = card.membership is not None and card.membership.left_at is None
    for name, field in _ONLY_ONCE_ENDED.items():
        if lasts and fields.get(name):
            raise ValidationFailed.on(field, _("This person still works in the agency."))
    for name, value in fields.items():
        if name != "office":
            setattr(card, name, value)
    if "full_name" in fields:
        card.name_is_set = bool(card.full_name)
        if lasts and card.agent_user and not card.name_is_set:
            card.full_name = card.agent_user.full_name
        if card.name_is_set:
            card.seen_name = card.full_name
        elif _is_self_enrolled(card.membership):
            card.seen_name = ""
    if card.membership is None and not (card.started_on and card.ended_on):
        field = "endedOn" if card.started_on else "startedOn"
        raise ValidationFailed.on(field, _("A past period needs both its dates."))
    card.relist(company.zone)
    has_new_dates = fields.keys() & {"started_on", "ended_on"}
    if has_new_dates and card.listed_until and card.listed_until < card.listed_from:
        field = "endedOn" if fields.get("ended_on") else "startedOn"
        raise ValidationFailed.on(field, _("The period would end before it starts."))


def new_card(
    membership: Membership,
    fields: CardFields,
    *,
    office: Office | None = None,
    last: Card | None = None,
) -> Card:
    """Yet to be saved. A rejoin starts from the last card, without its dates."""
    agent = membership.agent_user
    card = Card(
        company=membership.company,
        membership=membership,
        agent_user=agent,
        full_name=agent.full_name,
        phone=agent.phone,
    )
    if not _is_self_enrolled(membership):
        sent = membership.invitation
        card.seen_name = (sent and sent.full_name) or agent.full_name
    if last:
        for name in KEPT_ON_REJOINING:
            setattr(card, name, getattr(last, name))
        if last.name_is_set:
            card.full_name, card.seen_name, card.name_is_set = last.full_name, last.full_name, True
        office = office or last.open_office
    card.put_in(office)
    write_fields(card, fields, membership.company)
    return card


def _is_self_enrolled(period: Membership | None) -> bool:
    """Under open enrolment nobody in the agency has looked at the name."""
    return bool(
        period and not period.invitation_id and period.created_by_user_id == period.agent_user_id
    )


def close_card(membership: Membership, *, by_agreement: bool = False) -> None:
    """From now on its name and phone stay as they are. A first day that never came is dropped."""
    assert membership.left_at
    [card] = db.rows(Card, "membership_id = %s", [membership.id])
    membership.card = card
    ended: dict[str, Any] = {
        "listed_until": membership.left_at,
        "listed_reason": membership.leave_reason,
    }
    if by_agreement:
        by_choice = LeaveReason.SELF_LEAVE
        ended |= {"by_agreement": True, "end_reason": by_choice, "listed_reason": by_choice}
    if card.listed_from > membership.left_at:
        ended |= {"started_on": None, "listed_from": membership.joined_at}
    for name, value in ended.items():
        setattr(card, name, value)
    card.save(update_fields=ended)


def remember_manager(user: User, company_id: UUID, at: datetime) -> None:
    """The same, for a manager who goes and has no card."""
    known = {"full_name": user.full_name, "phone": user.phone, "left_at": at}
    FormerManager.objects.update_or_create(company_id=company_id, user=user, defaults=known)


def follow_profile(user: User, at: datetime) -> list[Fact]:
    """Bring a locked user's Active cards, and requests to join, up to date with their profile."""
    asking = user.join_requests.filter(queries.is_open_request())
    asking.update(full_name=user.full_name, phone=user.phone)
    facts: list[Fact] = []
    for card in waits.lock_rows(user.cards.filter(listed_until=None)):
        before = _values(card)
        card.phone = user.phone
        if not card.name_is_set:
            card.full_name = user.full_name
        card.save()
        facts += _entries(audit.Action.CARD_FOLLOWED, card, before, None, at)
    return facts


def follow_time_zone(company: Company) -> None:
    """A paper date is the same day in the locked agency's new zone."""
    dated = company.cards.filter(Q(started_on__isnull=False) | Q(ended_on__isnull=False))
    cards = list(dated.select_related("membership").select_for_update(of=["self"], no_key=True))
    for card in cards:
        card.relist(company.zone)
    started = [card for card in cards if card.started_on]
    Card.objects.bulk_update(started, ["listed_from"], batch_size=500)
    Card.objects.bulk_update(
        [card for card in cards if card.ended_on], ["listed_until"], batch_size=500
    )


def _values(card: Card) -> dict[str, Any]:
    return {name: getattr(card, name) for name in audit.CARD_KEYS}


def _entries(
    action: audit.Action, card: Card, before: dict[str, Any], actor_id: UUID | None, at: datetime
) -> list[Fact]:
    """One entry with each changed field's old and new value, or none if nothing changed."""
    data: dict[str, Any] = {}
    for name, value in _values(card).items():
        if value != before[name]:
            data.update(zip(audit.CARD_KEYS[name], (value, before[name]), strict=True))
    if not data:
        return []
    return [
        audit.entry(
            action,
            at=at,
            actor_id=actor_id,
            subject_id=card.agent_user_id,
            company_id=card.company_id,
            cardId=card.id,
            **data,
        )
    ]
