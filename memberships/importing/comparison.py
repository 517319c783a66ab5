"""A whole staff list beside the agency's team. It changes nothing.

`planning` judges a row by itself. This adds what only the whole list can tell.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from uuid import UUID

from django.db.models import QuerySet
from django.utils.translation import gettext as _

from memberships import access, queries
from memberships.importing.planning import Planner
from memberships.lib import names, phones, positions
from memberships.lib.formats import day
from memberships.lib.periods import overlapping_pairs
from memberships.models import Card, Company, ImportRow, Invitation
from memberships.models.imports import NEW, SETTLED, Outcome
from memberships.operations.shared.office_list import OfficeList
from memberships.queries.row_matching import Listed, Person, Team, described
from memberships.vocabulary import InvitationStatus, Role
from outbox import db

_MOST_BESIDE = 20
"""Of the rows that share one phone, no more are compared by name."""


@dataclass
class _Line:
    row: ImportRow
    listed: Listed
    person: Person

    @property
    def marks(self) -> list[Hashable]:
        """Two lines that share one of these are about one person."""
        live, listed = self.person.live, self.listed
        name = names.key(listed.name)
        number = listed.number and (listed.number, name)
        return [mark for mark in (live and live.id, listed.phone, number) if mark] or [name]


def compare(
    *,
    rights: access.Rights,
    company: Company,
    rows: Sequence[ImportRow],
    invite_again: bool = False,
    as_head: bool = False,
    only_to_invite: bool = False,
) -> None:
    """Give each row the outcome that it would have now, and the card that it is about.

    `as_head` is for a caller who will carry nothing out, and so need not be able to.
    `only_to_invite` is for one who makes no card, so that whoever is not texted is passed over.
    """
    team = Team(rights, company)
    planner = Planner(rights, company, team, only_to_invite=only_to_invite)
    planner.may_add_past |= as_head
    lines = [_Line(row, listed := Listed.of(row), team.find(listed)) for row in rows]
    _check_claims(lines)
    _mark_history(lines)
    _check_repeats(lines, team)
    for line in lines:
        if not line.row.outcome:
            planner.plan(line.row, line.listed, line.person)
        if line.row.outcome in SETTLED and not line.row.is_history:
            about = next(filter(None, [line.person.live, *line.person.suspects]), None)
            line.row.matched_id = about.id if about else None
    not_texted = Outcome.PASSED_OVER if only_to_invite else Outcome.ADDED
    _leave_out_others(lines, company, not_texted)
    _suggest(lines, team)
    _suggest_invitations(lines, team)
    _doubt_dismissals(lines)
    if not invite_again:
        _hold_back(lines, team, rights, not_texted)
    _warn_of_the_unwanted(lines)
    _warn_of_shared_numbers(lines)


def absent(rights: access.Rights, rows: Sequence[ImportRow]) -> QuerySet[Card]:
    """The cards of those at work whom no row is about. Mended rows are no list of everyone."""
    working = queries.plain_cards(rights).filter(listed_until=None).order_by("search_name", "id")
    if any(row.is_returned for row in rows):
        return working.none()
    return working.exclude(db.among("id", {row.matched_id for row in rows if row.matched_id}))


def new_offices(company_id: UUID, rows: Iterable[ImportRow]) -> list[str]:
    """Those that these rows would make."""
    acted_on = (row for row in rows if row.outcome not in SETTLED)
    return OfficeList(company_id).new_among(row.card.get("office", "") for row in acted_on)


def _check_claims(lines: list[_Line]) -> None:
    """Of several rows with the phone of someone at work, the one with their name is theirs."""
    named = {
        live.id: line.row
        for line in lines
        if (live := line.person.live) and names.are_same(line.listed.name, live.full_name)
    }
    for line in lines:
        live = line.person.live
        if live and live.id in named and names.are_unrelated(line.listed.name, live.full_name):
            message = _("This is the same number as in row %(row)d.") % {
                "row": named[live.id].number
            }
            line.person = Person(conflict=message)


def _mark_history(lines: list[_Line]) -> None:
    """Even a bad row that has the person at work is a reason not to offer their termination."""
    at_work = defaultdict(list)
    for line in lines:
        if not (line.row.is_leaver or line.row.outcome == Outcome.PASSED_OVER):
            for mark in line.marks:
                at_work[mark].append(line.listed.name)
    for line in lines:
        beside = (name for mark in line.marks for name in at_work.get(mark, [])[:_MOST_BESIDE])
        is_beside = any(not names.are_unrelated(name, line.listed.name) for name in beside)
        line.row.is_history = line.row.is_leaver and (line.row.is_history or is_beside)


def _check_repeats(lines: list[_Line], team: Team) -> None:
    people = defaultdict(list)
    for line in lines:
        if not (line.row.outcome or line.person.conflict):
            period = names.key(line.listed.name), line.listed.first_day, line.listed.last_day
            for mark in [*line.marks, *([period] if all(period) else [])]:
                people[mark].append(line)
    for theirs in people.values():
        _check_one_person([line for line in theirs if not line.row.outcome], team)


def _check_one_person(theirs: list[_Line], team: Team) -> None:
    """Of two rows that cannot both be true, the one that would send an invitation is refused."""
    current = [line for line in theirs if not line.row.is_leaver]
    for line in current[1:]:
        line.row.refuse(
            _("This is the same number as in row %(row)d.") % {"row": current[0].row.number}
        )
    past = {
        place: (first, last + timedelta(days=1))  # A last day is a whole day.
        for place, line in enumerate(theirs)
        if (first := line.listed.first_day) and (last := line.listed.last_day)
    }
    for one, other in overlapping_pairs(sorted(past, key=past.__getitem__), past.__getitem__):
        theirs[other].row.refuse(_overlaps(theirs[one].row))
    for now in current[:1]:
        live = now.person.live
        began = now.listed.first_day or (team.day(live.listed_from) if live else date.max)
        for line in (each for each in theirs if each.row.is_leaver and not each.row.outcome):
            last = line.listed.last_day or date.max
            if last < began or (last == began and (live or last == date.max)):
                continue
            if live or not line.listed.last_day:
                message = _("Row %(row)d has this person at work, so this one is passed over.")
                line.row.settle(Outcome.PASSED_OVER, message % {"row": now.row.number})
            else:
                now.row.refuse(_overlaps(line.row))


def _overlaps(other: ImportRow) -> str:
    return _("This period overlaps the one in row %(row)d.") % {"row": other.number}


def _newcomers(lines: list[_Line]) -> Iterator[_Line]:
    """Those whom the agency has no card and no invitation for, with sound rows or nearly so."""
    for line in lines:
        is_new = not (line.row.matched_id or line.person.invitation)
        if is_new and line.row.outcome in (
            Outcome.INVITED,
            Outcome.ADDED,
            Outcome.PAST,
            Outcome.ERROR,
        ):
            yield line


def _leave_out_others(lines: list[_Line], company: Company, outcome: Outcome) -> None:
    """An accountant is not texted. Where they get no card either, their row need not be mended."""
    verdicts: dict[str, bool] = {}
    concerned = [line for line in lines if line.row.outcome == Outcome.INVITED]
    for line in [*concerned, *(_newcomers(lines) if outcome == Outcome.PASSED_OVER else ())]:
        if (position := line.row.card.get("position", "")) not in verdicts:
            verdicts[position] = positions.is_agents(position, company.agent_positions)
        if not verdicts[position]:
            line.row.settle(outcome, positions.why_not(position))


def _suggest(lines: list[_Line], team: Team) -> None:
    """A row with the name of someone at work, whom no other row is about, may be theirs."""
    matched = {line.row.matched_id for line in lines}
    message = _(
        "This may be %s, who works here. If so, give the row their phone or their personnel "
        "number. If not, give the two different personnel numbers."
    )
    for line in _newcomers(lines):
        if line.row.outcome == Outcome.ERROR and line.row.phone:
            continue
        working = (
            c for c in team.namesakes(line.listed) if not (c.listed_until or c.id in matched)
        )
        if card := next((c for c in working if not team.is_history(line.listed, c)), None):
            line.row.settle(Outcome.CONFLICT, message % described(card))


def _suggest_invitations(lines: list[_Line], team: Team) -> None:
    """So may an invitation under the row's name, which no other row is about."""
    claimed = {line.person.invitation for line in lines}
    for line in _newcomers(lines):
        row, namesakes = line.row, team.invited_namesakes(line.listed)
        if sent := next((each for each in namesakes if each not in claimed), None):
            said = _("Someone with this name has an open invitation at %s.") % phones.display(
                sent.phone
            )
            if row.outcome in NEW:
                advice = _("If it is this person, revoke it. If not, add that person's row too.")
                row.settle(Outcome.CONFLICT, f"{said} {advice}")
            elif row.is_leaver:
                row.message = f"{row.message} {said}".strip()


def _doubt_dismissals(lines: list[_Line]) -> None:
    """1C gives a new personnel number to someone who is dismissed and hired again."""
    unmatched = (line.row for line in lines if not (line.row.is_leaver or line.row.matched_id))
    at_work = {names.key(row.full_name): row for row in unmatched if row.full_name}
    message = _("Row %d has someone of this name at work. If it is them, give both rows one phone.")
    for line in (each for each in lines if each.row.outcome == Outcome.DISMISSED):
        other = at_work.get(names.key(line.listed.name))
        if other and (other.first_day or date.min) >= (line.listed.last_day or date.max):
            line.row.settle(Outcome.CONFLICT, message % other.number)


def _hold_back(lines: list[_Line], team: Team, rights: access.Rights, outcome: Outcome) -> None:
    """Nobody is texted who has said no or was not wanted. Nobody comes back who has left, and is
    not said to be back."""
    inviting = [line for line in lines if line.row.outcome in (Outcome.INVITED, Outcome.ADDED)]
    sent = rights.limit(Invitation.objects.filter(role=Role.AGENT, former_holder=None))
    sent = sent.filter(phone__in=[line.row.phone for line in inviting], was_unsent=False)
    latest = {each.phone: each for each in sent.order_by("created_at")}
    for line in inviting:
        ended = [card for card in line.person.ended if not card.is_withdrawn]
        why, answer = "", latest.get(line.row.phone)
        if answer and answer.status == InvitationStatus.DECLINED:
            why = _("This person declined an invitation on %s.") % day(answer.updated_at)
        elif answer and answer.status == InvitationStatus.REVOKED and answer.updated_by_user_id:
            why = _("This person's invitation was revoked on %s.") % day(answer.updated_at)
        first_day = line.listed.first_day or date.min
        if (
            answer
            and first_day > answer.updated_at.date()
            and answer.card.get("started_on") != str(first_day)
        ):
            why = ""  # They have been hired since.
        ended = ended or [c for c in team.namesakes(line.listed) if c.listed_until and not c.phone]
        if ended and line.listed.first_day is None:
            why = _("By your records this person left on %s.") % day(ended[-1].listed_until)
            line.row.settle(Outcome.PASSED_OVER, f"{why} " + _("They are not taken on again."))
        elif why and line.row.outcome == Outcome.INVITED:
            line.row.settle(outcome, f"{why} " + _("They are not invited again."))


def _warn_of_the_unwanted(lines: list[_Line]) -> None:
    for line in (each for each in lines if each.row.outcome in NEW):
        if any(card.do_not_rehire and card.is_counted for card in line.person.ended):
            line.row.is_unwanted = True
            warning = _("The agency has marked this person as not to be rehired.")
            line.row.message = f"{warning} {line.row.message}".strip()


def _warn_of_shared_numbers(lines: list[_Line]) -> None:
    """A personnel number that two people in the file would share stops neither."""
    holders: dict[str, list[ImportRow]] = defaultdict(list)
    for line in lines:
        if line.listed.number and not (line.row.is_leaver or line.row.outcome in SETTLED):
            holders[line.listed.number].append(line.row)
    for rows in (each for each in holders.values() if len(each) > 1):
        for row in rows:
            other = rows[1] if row is rows[0] else rows[0]
            about = {"name": other.full_name or other.phone, "number": row.personnel_number}
            warning = _("%(name)s has the personnel number %(number)s too.") % about
            row.message = f"{row.message} {warning}".strip()
