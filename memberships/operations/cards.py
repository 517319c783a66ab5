"""A card opens with its membership, follows the profile, and is corrected by a manager."""

from datetime import datetime, timedelta
from typing import Any, Unpack
from uuid import UUID

from django.db.models import Case, Q, Value, When
from django.utils import timezone
from django.utils.translation import gettext as _

from memberships import access, audit
from memberships.access import Actor
from memberships.errors import ValidationFailed
from memberships.events import Fact, record
from memberships.models import (
    AuditEntry,
    Card,
    CardFields,
    Company,
    FormerManager,
    Invitation,
    Membership,
    User,
)
from memberships.operations.atomic import operation
from memberships.operations.locks import lock_company
from memberships.queries import one_locked
from outbox import db, waits

_FURTHEST_START = timedelta(days=366)
_KEPT_ON_REJOINING = ("personnel_number", "office", "note")
_ABOUT_THE_PERSON = ("full_name", "personnel_number", "note")
_ONLY_ONCE_ENDED = {
    "ended_on": "endedOn",
    "end_reason": "endReason",
    "is_mistake": "enteredByMistake",
}


@operation()
def change_card(
    *, actor: Actor, company_id: UUID, card_id: UUID, **fields: Unpack[CardFields]
) -> Card:
    """An empty name lets an Active card follow the profile again."""
    card, company = lock_card(actor, company_id, card_id)
    at = db.now()
    if not (card.phone or card.full_name) and (fields.get("full_name") or fields.get("note")):
        field = "fullName" if fields.get("full_name") else "note"
        raise ValidationFailed.on(field, _("This person has been erased."))
    record(*save_fields(card, fields, company, actor.id, at), at=at)
    return card


@operation()
def delete_card(*, actor: Actor, company_id: UUID, card_id: UUID) -> None:
    """Only a period from the agency's own files. The log keeps no name of it."""
    rights, _users = access.authorise(actor, company_id, access.MANAGE_MANAGERS)
    own = rights.limit(Card.objects.filter(id=card_id, membership=None))
    card, at = one_locked(own), db.now()
    audit.blank(AuditEntry.objects.filter(company=company_id, data__cardId=str(card_id)))
    dates: dict[str, Any] = {"startedOn": card.started_on, "endedOn": card.ended_on}
    card.delete()
    who: dict[str, Any] = {"actor_id": actor.id, "company_id": company_id}
    record(audit.entry(audit.Action.CARD_DELETED, at=at, **who, cardId=card_id, **dates), at=at)


def lock_card(actor: Actor, company_id: UUID, card_id: UUID) -> tuple[Card, Company]:
    """With its agent, and with the agency, whose time zone its dates are in."""
    stored = Card.objects.filter(company=company_id, id=card_id)
    owner = stored.values_list("agent_user", flat=True)
    rights, _users = access.authorise(actor, company_id, access.MANAGE_USERS, owner)
    company = lock_company(company_id, shared=True)
    return one_locked(rights.limit(stored)), company


def save_fields(
    card: Card, fields: CardFields, company: Company, actor_id: UUID, at: datetime
) -> list[Fact]:
    before = _values(card)
    news: Any = {name: value for name, value in fields.items() if value != before[name]}
    check_dates(news, company)
    write_fields(card, fields, company)
    if news.get("is_mistake") and card.membership:
        _blank(card, card.membership)
        before |= dict.fromkeys(_ABOUT_THE_PERSON, "")
    card.save()
    return _entries(audit.Action.CARD_CHANGED, card, before, actor_id, at)


def _blank(card: Card, period: Membership) -> None:
    """What the agency wrote may be about someone else, if it invited a mistyped number."""
    for name in _ABOUT_THE_PERSON:
        setattr(card, name, "")
    card.name_is_set = False
    about = Q(data__has_key="cardId", data__cardId=str(card.id))
    if period.invitation_id:
        Invitation.objects.filter(id=period.invitation_id).update(full_name="", card={})
        about |= Q(data__has_key="invitationId", data__invitationId=str(period.invitation_id))
    audit.blank(AuditEntry.objects.filter(about), keeping={"phone", "oldPhone"})


def check_dates(entered: CardFields, company: Company) -> None:
    """For dates that are newly entered. One that is stored stays, whatever it is."""
    today = timezone.localdate(timezone=company.zone)
    if (first := entered.get("started_on")) and first > today + _FURTHEST_START:
        raise ValidationFailed.on("startedOn", _("The first day can be at most a year ahead."))
    if (last := entered.get("ended_on")) and last > today:
        raise ValidationFailed.on("endedOn", _("The last day worked cannot be after today."))


def write_fields(card: Card, fields: CardFields, company: Company) -> None:
    """Put a manager's values on a card, in memory, or refuse them."""
    lasts = card.membership is not None and card.membership.left_at is None
    for name, field in _ONLY_ONCE_ENDED.items():
        if lasts and fields.get(name):
            raise ValidationFailed.on(field, _("This person still works in the agency."))
    for name, value in fields.items():
        setattr(card, name, value)
    if "full_name" in fields:
        card.name_is_set = bool(card.full_name)
        if lasts and card.agent_user and not card.name_is_set:
            card.full_name = card.agent_user.full_name
    if card.membership is None and not (card.started_on and card.ended_on):
        field = "endedOn" if card.started_on else "startedOn"
        raise ValidationFailed.on(field, _("A past period needs both its dates."))
    card.relist(company.zone)
    has_new_dates = fields.keys() & {"started_on", "ended_on"}
    if has_new_dates and card.listed_until and card.listed_until < card.listed_from:
        field = "endedOn" if fields.get("ended_on") else "startedOn"
        raise ValidationFailed.on(field, _("The period would end before it starts."))


def new_card(membership: Membership, fields: CardFields, *, last: Card | None = None) -> Card:
    """Yet to be saved. A rejoin starts from the last card, without its dates."""
    agent = membership.agent_user
    card = Card(
        company=membership.company,
        membership=membership,
        agent_user=agent,
        full_name=agent.full_name,
        phone=agent.phone,
    )
    if last:
        for name in _KEPT_ON_REJOINING:
            setattr(card, name, getattr(last, name))
        if last.name_is_set:
            card.full_name, card.name_is_set = last.full_name, True
    write_fields(card, fields, membership.company)
    return card


def close_card(membership: Membership) -> None:
    """From now on its name and phone stay as they are. A first day that never came is dropped."""
    came = Q(listed_from__lte=membership.left_at)
    ended = {"listed_until": membership.left_at, "listed_reason": membership.leave_reason}
    Card.objects.filter(membership=membership).update(
        **ended,
        started_on=Case(When(came, then="started_on")),
        listed_from=Case(When(came, then="listed_from"), default=Value(membership.joined_at)),
    )


def remember_manager(user: User, company_id: UUID, at: datetime) -> None:
    """The same, for a manager who goes and has no card."""
    known = {"full_name": user.full_name, "phone": user.phone, "left_at": at}
    FormerManager.objects.update_or_create(company_id=company_id, user=user, defaults=known)


def follow_profile(user: User, at: datetime) -> list[Fact]:
    """Bring a locked user's Active cards up to date with their name and phone."""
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
    changes: dict[str, Any] = {}
    for name, value in _values(card).items():
        if value != before[name]:
            changes.update(zip(audit.CARD_KEYS[name], (value, before[name]), strict=True))
    if not changes:
        return []
    about: dict[str, Any] = {"subject_id": card.agent_user_id, "company_id": card.company_id}
    return [audit.entry(action, at=at, actor_id=actor_id, **about, cardId=card.id, **changes)]
