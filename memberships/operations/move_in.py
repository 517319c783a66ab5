"""An agency's own list becomes cards and invitations. It touches nobody's account."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import date, datetime
from typing import Any
from uuid import UUID

from django.db.models import Q
from django.utils.translation import gettext as _

from memberships import access, audit, queries
from memberships.access import Actor
from memberships.errors import CompanySuspended, Refusal
from memberships.events import Fact, record
from memberships.models import Card, CardFields, Company, ImportRow, Invitation, User
from memberships.models.imports import Outcome
from memberships.operations import postings
from memberships.operations.atomic import operation
from memberships.operations.cards import changes, check_dates, save_fields, write_fields
from memberships.operations.invite import invite_many
from memberships.operations.locks import lock_company
from memberships.operations.office_list import OfficeList
from memberships.vocabulary import CompanyStatus, Role
from outbox import db


def plan(*, rights: access.Rights, company: Company, rows: Sequence[ImportRow]) -> dict[int, Card]:
    """Give each row that has no outcome the one that it would have now. Nothing is stored.

    Returns the cards that are to be filled in, by the place of their row.
    """
    phones = {row.phone for row in rows} - {""}
    by_name = Q(phone="", full_name__in={row.full_name for row in rows if not row.phone})
    known = queries.cards(rights).filter(Q(phone__in=phones) | by_name, is_mistake=False)
    cards = defaultdict(list)
    for card in known.order_by("listed_from"):
        cards[card.phone or card.full_name.lower()].append(card)
    pending = rights.limit(queries.open_invitations()).filter(phone__in=phones)
    invited = dict(pending.values_list("phone", "role"))
    is_head = access.MANAGE_MANAGERS in rights
    found, offices = {}, OfficeList(company.id, rights)
    for place, row in enumerate(rows):
        if row.outcome:
            continue
        if row.last_day and not is_head:
            row.refuse(_("Only a head can add past periods."))
        elif why := _wrong_dates(row, company):
            row.refuse(why)
        elif (
            not row.last_day
            and (name := row.fields.get("office"))
            and (office := offices.find(name))
            and office.is_closed
        ):
            row.refuse(_("The office “%s” is closed.") % office)
        elif own := _match(row, cards[row.person], company):
            found[place] = own
            row.outcome = Outcome.FILLED if _news(row, own) else Outcome.UNCHANGED
        elif not row.outcome:
            _plan_new(row, company, invited.get(row.phone))
    return found


def new_offices(company_id: UUID, rows: Iterable[ImportRow]) -> list[str]:
    """Those that these planned rows would make."""
    acted_on = (row for row in rows if row.outcome not in (Outcome.ERROR, Outcome.PASSED_OVER))
    return OfficeList(company_id).new_among(row.card.get("office", "") for row in acted_on)


def preview(*, rights: access.Rights, company: Company, rows: Sequence[ImportRow]) -> None:
    """`plan`, with the warnings that only the whole list can give."""
    plan(rights=rights, company=company, rows=rows)
    _warn_of_shared_numbers(rights, rows)


def _warn_of_shared_numbers(rights: access.Rights, rows: Sequence[ImportRow]) -> None:
    """A personnel number that two working people would share stops neither."""
    working = [row for row in rows if row.outcome != Outcome.ERROR and not row.last_day]
    numbered = [(row, n) for row in working if (n := row.fields.get("personnel_number"))]
    holders: dict[str, dict[str, object]] = defaultdict(dict)
    for card in queries.holding_number(rights, {number for _row, number in numbered}):
        holders[card.personnel_number.upper()][card.phone] = card
    for row, number in numbered:
        holders[number.upper()].setdefault(row.phone, row.full_name or row.phone)
    for row, number in numbered:
        others = (name for phone, name in holders[number.upper()].items() if phone != row.phone)
        if other := next(others, None):
            about = {"name": other, "number": number}
            row.message = _("%(name)s has the personnel number %(number)s too.") % about


@operation()
def move_in(*, actor: Actor, company_id: UUID, rows: Sequence[ImportRow]) -> None:
    """Carry out these rows, and note on each what came of it. A bad one stops no other."""
    phones = {row.phone for row in rows} - {""}
    people = Q(phone__in=phones) | Q(cards__company=company_id, cards__phone__in=phones)
    known = User.objects.filter(people).values_list("id", flat=True)
    rights, _users = access.authorise(actor, company_id, access.MANAGE_USERS, known)
    company = lock_company(company_id, shared=True)
    db.lock(f"move_in.{company_id}")  # Two imports of one file must not both add its periods.
    at, facts, offices = db.now(), list[Fact](), OfficeList(company_id, rights, actor.id)
    for place, card in plan(rights=rights, company=company, rows=rows).items():
        if news := _news(rows[place], card):
            locked = queries.one_locked(Card.objects.filter(id=card.id))
            try:
                facts += save_fields(locked, news, company, offices, actor.id, at)
            except Refusal as refusal:
                rows[place].refuse(str(refusal))
    if past := [
        _past_card(row, company, offices, at) for row in rows if row.outcome == Outcome.PAST
    ]:
        who: dict[str, Any] = {"at": at, "actor_id": actor.id, "company_id": company_id}
        count = len(Card.objects.bulk_create(past))
        postings.open_first(past)
        facts.append(audit.entry(audit.Action.CARD_IMPORTED, **who, count=count))
    inviting = [row for row in rows if row.outcome in (Outcome.INVITED, Outcome.ALREADY_INVITED)]
    if inviting:
        facts += _invite(actor, company_id, inviting, at)
    record(*facts, at=at)


def _wrong_dates(row: ImportRow, company: Company) -> str | None:
    try:
        check_dates(row.fields, company)
    except Refusal as refusal:
        return str(refusal)
    return None


def _plan_new(row: ImportRow, company: Company, invited_as: str | None) -> None:
    if row.last_day:
        row.outcome = Outcome.PAST
    elif company.status != CompanyStatus.ACTIVE:
        row.refuse(str(CompanySuspended.title))
    elif invited_as not in (None, Role.AGENT):
        row.refuse(
            _("This number is already invited in another role. Revoke that invitation first.")
        )
    elif not invited_as and row.previewed not in ("", Outcome.INVITED):
        row.refuse(_("This has changed since the preview, which showed no SMS to this number."))
    else:
        row.outcome = Outcome.ALREADY_INVITED if invited_as else Outcome.INVITED


def _match(row: ImportRow, cards: Sequence[Card], company: Company) -> Card | None:
    """The card that is this row's period. A row that contradicts the cards is refused."""

    def day(moment: datetime | None) -> date:
        return moment.astimezone(company.zone).date() if moment else date.max

    first, last = row.first_day, row.last_day or date.max
    live = next((card for card in cards if card.listed_until is None), None)
    met = [
        card
        for card in cards
        if first
        and not card.is_withdrawn
        and (
            (day(card.listed_from) < last and first < day(card.listed_until))
            or (first, last) == (day(card.listed_from), day(card.listed_until))
            or (
                card.membership_id
                and first <= day(card.listed_from) == day(card.listed_until) == last
            )
        )
    ]
    if not row.last_day:
        if ended := [card for card in met if card is not live]:
            message = _("By your records this person left on %s, after the row's first day.")
            row.refuse(message % f"{day(ended[-1].listed_until):%d.%m.%Y}")
            return None
        return live
    if not met:
        return None
    [card, *others] = met
    if card is live:
        row.refuse(_("This person has joined and still works here. Terminate them first."))
    elif others or not (card.membership_id or card.started_on == first):
        row.refuse(_("This period overlaps one that is already recorded."))
    else:
        return card
    return None


def _news(row: ImportRow, card: Card) -> CardFields:
    """An empty cell erases nothing."""
    given = {**row.fields, "full_name": row.full_name}
    filled: Any = {name: value for name, value in given.items() if value}
    return changes(card, filled)


def _past_card(row: ImportRow, company: Company, offices: OfficeList, at: datetime) -> Card:
    card = Card(company=company, phone=row.phone)
    card.put_in(offices.named(row.fields.get("office", ""), at, may_be_closed=True))
    write_fields(card, {**row.fields, "full_name": row.full_name}, company)
    return card


def _invite(actor: Actor, company_id: UUID, rows: list[ImportRow], at: datetime) -> list[Fact]:
    """One that is already pending takes the row's card, and is not sent again."""
    outcomes = invite_many(
        actor=actor,
        company_id=company_id,
        people={row.phone: row.full_name for row in rows},
        cards={row.phone: row.fields for row in rows},
    )
    facts, offices = list[Fact](), OfficeList(company_id, actor_id=actor.id)
    for row in rows:
        if isinstance(outcome := outcomes[row.phone], Refusal):
            row.refuse(str(outcome))
        elif outcome.is_new:
            row.outcome, row.invitation = Outcome.INVITED, outcome.invitation
        elif news := _for_invitation(row, sent := outcome.invitation, offices, at):
            Invitation.objects.filter(id=sent.id).update(**news)
            about: dict[str, Any] = {"invitationId": sent.id, "phone": sent.phone}
            action = audit.Action.INVITATION_CARD
            facts.append(
                audit.entry(action, at=at, actor_id=actor.id, company_id=company_id, **about)
            )
    return facts


def _for_invitation(
    row: ImportRow, sent: Invitation, offices: OfficeList, at: datetime
) -> dict[str, Any]:
    """What the row changes in it."""
    card = sent.card | row.card
    office = offices.named(card.pop("office", ""), at)
    wanted = {"card": card, "office_id": office.id if office else sent.office_id}
    return {name: value for name, value in wanted.items() if value != getattr(sent, name)}
