"""The values that a manager writes on a card: their rules, and their entries in the audit log."""

from collections.abc import Iterable
from datetime import date, datetime, timedelta
from typing import Any
from uuid import UUID

from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from memberships import audit
from memberships.errors import ValidationFailed
from memberships.events import Fact
from memberships.lib import reasons
from memberships.lib.formats import day
from memberships.lib.periods import Span, shared_days
from memberships.models import Card, CardFields, Company, Membership, Office, User
from memberships.models.card import COUNTED, Trait, audit_keys, card_fields

_FURTHEST_START, _LONGEST_YEARS = timedelta(days=366), 60
_ONLY_ONCE_ENDED = {name: audit_keys(name)[0] for name in card_fields(Trait.ONCE_ENDED)}
_ONLY_ONCE_ENDED["is_mistake"] = "enteredByMistake"


def changes(card: Card, fields: CardFields) -> CardFields:
    """Return the fields whose values differ from the card's."""

    def is_new(name: str, value: Any) -> bool:
        if name == "office":
            return Office.key_of(value) != Office.key_of(card.office_name)
        return value != getattr(card, name)

    news: Any = {name: value for name, value in fields.items() if is_new(name, value)}
    return news


def check_dates(entered: CardFields, company: Company) -> None:
    """Refuse a first or last day that is out of range.

    Pass only newly entered dates. A stored date may stay, whatever it is.
    """
    today = timezone.localdate(timezone=company.zone)
    if (first := entered.get("started_on")) and first > today + _FURTHEST_START:
        raise ValidationFailed.on("startedOn", _("The first day can be at most a year ahead."))
    if first and first.year < today.year - _LONGEST_YEARS:
        message = _("The first day can be at most %d years ago.")
        raise ValidationFailed.on("startedOn", message % _LONGEST_YEARS)
    if (last := entered.get("ended_on")) and last > today:
        raise ValidationFailed.on("endedOn", _("The last day worked cannot be after today."))


def write_fields(card: Card, fields: CardFields, company: Company) -> None:
    """Validate a manager's values and set them on the card, without saving it.

    The office is left alone. To end a card that has no membership, set its `ended_on` first.
    """
    lasts = card.membership.left_at is None if card.membership else card.ended_on is None
    for name, field in _ONLY_ONCE_ENDED.items():
        if lasts and fields.get(name):
            raise ValidationFailed.on(field, _("This person still works in the agency."))
    if card.owner_id and fields.get("phone", card.phone) != card.phone:
        raise ValidationFailed.on("phone", _("Only its owner can change an account's number."))
    if card.membership is None and card.started_on and not fields.get("started_on", True):
        if not lasts:
            raise ValidationFailed.on("startedOn", _("A past period needs both its dates."))
        card.listed_from = card.created_at
    if fields.get("started_on") not in (None, card.started_on):
        card.start_is_unknown = False
    for name, value in fields.items():
        if name != "office":
            setattr(card, name, value)
    if card.left_because:
        card.left_because = reasons.as_listed(card.left_because, company.exit_reasons)
    if "full_name" in fields:
        _name(card, lasts=lasts)
    if card.membership is None and not (lasts or card.ended_on):
        raise ValidationFailed.on("endedOn", _("A past period needs both its dates."))
    card.relist(company.zone)
    card.note_other_name()
    has_new_dates = fields.keys() & {"started_on", "ended_on"}
    if has_new_dates and card.listed_until and card.listed_until < card.listed_from:
        field = "endedOn" if fields.get("ended_on") else "startedOn"
        raise ValidationFailed.on(field, _("The period would end before it starts."))


def _name(card: Card, *, lasts: bool) -> None:
    card.name_is_set = bool(card.full_name)
    if lasts and card.agent_user and not card.name_is_set:
        card.full_name = card.agent_user.full_name
    if card.name_is_set:
        card.seen_name = card.full_name
    elif is_self_enrolled(card.membership):
        card.seen_name = ""


def is_self_enrolled(period: Membership | None) -> bool:
    """Return whether the agent joined by open enrolment, so that no manager checked their name."""
    return bool(
        period and not period.invitation_id and period.created_by_user_id == period.agent_user_id
    )


def account_of(card: Card) -> UUID | None:
    """Return the id of the card's owner, or else of the user who has or had its number."""
    if known := card.owner_id or card.former_holder_id:
        return known
    holder = User.objects.filter(phone__in=[card.phone] if card.phone else [])
    return holder.values_list("id", flat=True).first()


def other_periods(card: Card) -> QuerySet[Card]:
    """Return the same person's other cards in the agency, except mistaken and withdrawn ones.

    A card with no account is matched by its phone number.
    """
    account = [account_of(card)]
    theirs = Q(agent_user__in=account) | Q(manager__in=account) | Q(former_holder__in=account)
    if card.phone:
        by_number = Q(phone=card.phone, former_holder=None)
        theirs |= by_number & Q(agent_user=None) if card.agent_user_id else by_number
    counted = Card.objects.filter(COUNTED, company=card.company_id)
    return counted.filter(theirs).exclude(id=card.id)


def check_no_overlap(
    days: Span, others: Iterable[Card], company: Company, *, before: Span | None = None
) -> None:
    """Refuse if `days` overlap any of the other cards, which would list the person twice.

    `before` is the period as it was before the change. An overlap that it already had may stay, but
    may not grow.
    """
    for other in others:
        first, last = its_days = other.days(company.zone)
        if shared_days(days, its_days) > (shared_days(before, its_days) if before else 0):
            message = _("This overlaps the period of %(name)s from %(first)s to %(last)s.")
            if last is None:
                message = _("%(name)s already has a card, and has worked here since %(first)s.")
            about = {"name": other, "first": day(first), "last": day(last)}
            is_at_end = before and days[0] == before[0] and first > days[0]
            field = "endedOn" if is_at_end else "startedOn" if last else "phone"
            raise ValidationFailed.on(field, message % about)


def today_in(company: Company, at: datetime) -> date:
    return timezone.localdate(at, company.zone)


def values_of(card: Card) -> dict[str, Any]:
    return {name: getattr(card, name) for name in audit.CARD_KEYS}


def entry(
    action: audit.Action, card: Card, actor_id: UUID | None, at: datetime, **data: Any
) -> audit.Entry:
    return audit.entry(
        action,
        at=at,
        actor_id=actor_id,
        subject_id=card.agent_user_id,
        company_id=card.company_id,
        cardId=card.id,
        **data,
    )


def entries_of_change(
    action: audit.Action, card: Card, before: dict[str, Any], actor_id: UUID | None, at: datetime
) -> list[Fact]:
    """Return an audit entry with each changed field's old and new value, or [] if none changed."""
    data: dict[str, Any] = {}
    for name, value in values_of(card).items():
        if value != before[name]:
            data.update(zip(audit.CARD_KEYS[name], (value, before[name]), strict=True))
    return [entry(action, card, actor_id, at, **data)] if data else []
