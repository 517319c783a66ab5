"""Works out what one row of a staff list would do to its person. Nothing is stored."""

from dataclasses import dataclass, field
from datetime import date
from typing import Any

from django.utils import timezone
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from memberships import access
from memberships.errors import CompanySuspended, Refusal
from memberships.lib import names, phones
from memberships.lib.formats import NOTHING, day
from memberships.models import Card, Company, ImportRow, Invitation
from memberships.models.imports import NEW, Outcome
from memberships.operations.shared.card_values import changes, check_dates, check_no_overlap
from memberships.operations.shared.office_list import OfficeList
from memberships.queries.row_matching import Listed, Person, Team, has_another_number
from memberships.spreadsheets.table import Job
from memberships.vocabulary import CompanyStatus, ExitGround, Role


@dataclass
class Step:
    """The card, the changes and the invitation to revoke that a row's outcome applies to."""

    card: Card | None = None
    news: Any = field(default_factory=dict)
    """The changes to the card, as `CardFields`."""
    revoked: Invitation | None = None


class Planner:
    def __init__(
        self, rights: access.Rights, company: Company, team: Team, *, only_to_invite: bool = False
    ) -> None:
        """Set up planning for one agency.

        With `only_to_invite`, no cards are made, and anyone whose card has no account is invited
        like a newcomer.
        """
        self._company, self._team, self._only_to_invite = company, team, only_to_invite
        self._offices = OfficeList(company.id, rights)
        self.may_add_past = access.MANAGE_MANAGERS in rights

    def plan(self, row: ImportRow, listed: Listed, person: Person) -> Step:
        """Give a row that has no outcome the one that it would have now."""
        row.card = self._offices.with_own_name(row.card)
        if row.office_is_default and _has_office(person, is_leaver=row.is_leaver):
            row.card.pop("office", None)
        try:
            check_dates(row.fields, self._company)
        except Refusal as refusal:
            row.refuse(str(refusal))
            return Step()
        if person.conflict:
            row.settle(Outcome.CONFLICT, person.conflict)
            return Step()
        step = (self._leaver if row.is_leaver else self._worker)(row, listed, person)
        row.matched_id = step.card.id if step.card else None
        return step

    def _worker(self, row: ImportRow, listed: Listed, person: Person) -> Step:
        office = self._offices.find(row.card.get("office", ""))
        left_since = self._team.overlapping(listed, person.ended) if listed.first_day else []
        if office and office.is_closed:
            row.refuse(_("The office “%s” is closed.") % office)
        elif (live := person.live) and not (self._only_to_invite and live.is_unclaimed):
            # After a rejoin the file may keep the first day of an earlier period.
            is_earlier = listed.first_day and self._overlap(listed.first_day, None, person, live)
            step = self._fill(row, live, but=["started_on"] if is_earlier else [])
            if live.owner_id and row.phone not in ("", live.phone):
                other = _("Their phone here is %s, and only they can change it.")
                row.message = f"{row.message} {other % phones.display(live.phone)}".strip()
            return step
        elif left_since:
            message = _("By your records this person left on %s, after the row's first day.")
            row.refuse(message % day(left_since[-1].listed_until))
        elif self._only_to_invite:
            self._invitee(row, person.invitation)
        else:
            self._newcomer(row, listed, person)
        return Step(person.live)

    def _newcomer(self, row: ImportRow, listed: Listed, person: Person) -> None:
        sent, first = person.invitation, listed.first_day or self._team.day(timezone.now())
        is_named = row.personnel_number or len(names.key(row.full_name)) > 1
        if not (row.phone or sent or is_named):  # A lone word may be a department's title.
            row.refuse(_("There is no phone number."))
        elif self._company.status != CompanyStatus.ACTIVE:
            row.refuse(str(CompanySuspended.title))
        elif row.previewed not in ("", *NEW):
            row.refuse(_("This has changed since the preview, which showed no new card for it."))
        elif listed.first_day and (overlap := self._overlap(first, None, person)):
            row.refuse(overlap)
        elif sent and sent.role == Role.AGENT:
            self._invitee(row, sent)
        elif row.previewed not in ("", Outcome.INVITED):
            row.outcome = Outcome.ADDED
        elif sent:
            row.settle(Outcome.ADDED, _("They have an invitation to be a manager."))
        elif row.phone:
            row.settle(Outcome.INVITED)
        else:
            row.settle(Outcome.ADDED, "" if row.remark else _("There is no phone number."))

    def _invitee(self, row: ImportRow, sent: Invitation | None) -> None:
        if not (row.phone or sent):
            row.refuse(_("There is no phone number."))
        elif sent is None:
            row.settle(Outcome.INVITED)
        elif sent.role != Role.AGENT:
            row.refuse(
                _("This number is already invited in another role. Revoke that invitation first.")
            )
        else:
            row.phone = sent.phone
            row.settle(Outcome.ALREADY_INVITED)
            if names.key(row.full_name) in names.shorter_keys(sent.full_name):
                row.full_name = sent.full_name
            if row.full_name not in ("", sent.full_name):
                renamed = {"old": sent.full_name or NOTHING, "new": row.full_name}
                row.message = _("The name on the invitation: %(old)s → %(new)s.") % renamed

    def _overlap(
        self, first: date, last: date | None, person: Person, own: Card | None = None
    ) -> str:
        """Return why the person's card cannot have these days, or "" if it can."""
        others = [c for c in (*person.ended, person.live) if c and c != own and c.is_counted]
        before = own.days(self._company.zone) if own else None
        try:
            check_no_overlap((first, last), others, self._company, before=before)
        except Refusal as refusal:
            return str(refusal)
        return ""

    def _leaver(self, row: ImportRow, listed: Listed, person: Person) -> Step:
        live, met = person.live, self._team.overlapping(listed, person.ended)
        is_recorded = any(self._team.day(card.listed_until) == listed.last_day for card in met)
        if live and not (row.is_history or is_recorded or self._is_before(listed, live, met)):
            doubt = row.doubt or self._doubt(row, listed, live)
            row.settle(Outcome.DISMISSED, doubt)
            row.is_in_doubt = bool(doubt)
            return Step(live)
        step = self._past(row, listed, person, met)
        if (sent := person.invitation) and sent.role == Role.AGENT and not row.is_history:
            # An invitation that was sent when the exit was already known is an offer to come back.
            if row.outcome == Outcome.PAST and not sent.reinstates_id:
                step.revoked, fate = sent, _("Their open invitation is revoked.")
            else:
                fate = _("They have an open invitation, which stays.")
            row.message = f"{row.message} {fate}".strip()
        return step

    def _is_before(self, listed: Listed, live: Card, met: list[Card]) -> bool:
        """Return whether the row is certainly about a period before that of the open card.

        The day on which someone was added to PIN says nothing about when they began work.
        """
        made_on = live.taken_at and self._team.day(live.created_at)
        is_on_paper = live.started_on not in (None, made_on)
        return self._team.is_history(listed, live) and bool(met or is_on_paper)

    def _doubt(self, row: ImportRow, listed: Listed, live: Card) -> str:
        is_numbered = listed.number and live.personnel_number
        is_other = listed.name and not names.are_same(listed.name, live.full_name)
        if is_other and not is_numbered and len(names.key(live.full_name)) > 1:
            return _("The row has their phone, and another name.")
        if row.job_rank == Job.SECOND and not is_numbered:
            return _("This is a second job.")
        if has_another_number(listed, live):
            return _("The row has another personnel number, so it may be about a second job.")
        if self._team.is_history(listed, live):
            message = _(
                "This is before they came into PIN, on %s. If they were hired again, give their "
                "card its first day."
            )
            return message % day(live.listed_from)
        return ""

    def _past(self, row: ImportRow, listed: Listed, person: Person, met: list[Card]) -> Step:
        first, last = listed.first_day, listed.last_day
        if not (first and last) and not met:
            has_left = not person.live and [c for c in person.ended if not c.is_withdrawn]
            if has_left and (not last or last >= self._team.day(has_left[-1].listed_from)):
                met = has_left[-1:]
        if not met:
            self._new_period(row, first, last, person)
        elif not (met[0].full_name or met[0].phone):
            row.settle(Outcome.PASSED_OVER, _("This person has been erased."))
        elif met[1:] or not (met[0].membership_id or first in (None, met[0].started_on)):
            row.refuse(_("This period overlaps one that is already recorded."))
        else:
            kept = [] if self.may_add_past and not met[0].left_because else ["left_because"]
            step = self._fill(row, met[0], but=kept if last else [*kept, "started_on"])
            if step.news and not self.may_add_past:
                row.refuse(_("Only a head can add past periods."))
            return step
        return Step()

    def _new_period(
        self, row: ImportRow, first: date | None, last: date | None, person: Person
    ) -> None:
        if last is None:
            row.refuse(_("The row says that this person has left, but has no end date."))
        elif first is None:
            row.refuse(_("There is no start date."))
        elif not (row.phone or row.full_name):
            row.refuse(_("There is no phone number."))
        elif not self.may_add_past:
            row.refuse(_("Only a head can add past periods."))
        elif overlap := self._overlap(first, last, Person(None, person.ended)):
            row.refuse(overlap)
        else:
            row.settle(Outcome.PAST)

    def _fill(self, row: ImportRow, card: Card, *, but: list[str]) -> Step:
        """Plan the changes that the row makes to the card, except to the fields in `but`.

        An empty cell erases nothing, and a value that is only typed differently is not a change.
        """
        given: dict[str, Any] = {**row.fields, "full_name": row.full_name}
        if not card.owner_id and (card.is_unclaimed or not card.phone):
            given["phone"] = row.phone
        filled: Any = {name: value for name, value in given.items() if value and name not in but}
        news: Any = changes(card, filled)
        news = {name: value for name, value in news.items() if not self._is_so(card, name, value)}
        if news and card.manager_id and not self.may_add_past:
            row.settle(Outcome.PASSED_OVER, _("Only a head can do this to a manager."))
            return Step(card)
        told = " ".join(_change(card, name, value) for name, value in news.items())
        row.settle(Outcome.FILLED if news else Outcome.UNCHANGED, told)
        return Step(card, news)

    def _is_so(self, card: Card, name: str, value: Any) -> bool:
        """Return whether the card already has this value, if only through its membership."""
        first, last = card.days(self._company.zone)
        listed = {"started_on": first, "ended_on": last, "end_reason": card.listed_reason}
        return value == listed[name] if name in listed else _is_retyped(card, name, value)


def _has_office(person: Person, *, is_leaver: bool) -> bool:
    theirs = [person.live, person.invitation, *(person.ended if is_leaver else [])]
    return any(each and each.office_id for each in theirs)


def _is_retyped(card: Card, name: str, value: Any) -> bool:
    stored = getattr(card, name)
    if name == "personnel_number":  # A file may add leading zeros, but not remove them.
        return names.number_key(value) == names.number_key(stored) and len(value) <= len(stored)
    if name == "full_name":
        is_a_scrap = len(names.key(value)) == 1 < len(names.key(stored))
        return is_a_scrap or names.key(value) in names.shorter_keys(stored)
    if name == "email":
        return value.lower() == stored.lower()
    return name == "position" and names.key(value) == names.key(stored)


def _change(card: Card, name: str, value: Any) -> str:
    def shown(value: Any) -> object:
        if name == "end_reason" and value:
            return ExitGround(value).label
        if name == "phone" and value:
            return phones.display(value)
        return day(value) if isinstance(value, date) else value or NOTHING

    name = "office_name" if name == "office" else name
    label = capfirst(str(Card._meta.get_field(name).verbose_name))  # type: ignore[union-attr]
    return f"{label}: {shown(getattr(card, name))} → {shown(value)}."
