"""Reconciles the rows of a staff list that are about the same person."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from datetime import date, timedelta

from django.utils.translation import gettext as _

from memberships.importing import staff_file
from memberships.lib import names
from memberships.lib.periods import overlap, overlapping_pairs
from memberships.models import ImportRow
from memberships.models.imports import Outcome
from memberships.queries.row_matching import Listed, Person, Team, has_another_number
from memberships.spreadsheets.table import Job

_MOST_BESIDE = 20
"""The most rows with the same phone or name that a row is compared with."""
_OF_THE_CARD, _UNNUMBERED, _OF_ANOTHER_NUMBER = range(3)


@dataclass
class Line:
    row: ImportRow
    listed: Listed
    person: Person

    @property
    def marks(self) -> list[Hashable]:
        """The keys that identify the person. Two lines that share one are about the same person."""
        live, listed = self.person.live, self.listed
        name = names.key(listed.name)
        number = listed.number and (listed.number, name)
        return [mark for mark in (live and live.id, listed.phone, number) if mark] or [name]


def settle(lines: list[Line], team: Team) -> None:
    _check_claims(lines)
    _pass_over_second_jobs(lines)
    _mark_history(lines)
    _check_repeats(lines, team)


def _pass_over_second_jobs(lines: list[Line]) -> None:
    """Pass over the rows for second jobs, since a card describes its owner's main job.

    The main job is the row with the card's personnel number, or else the one that is marked so.
    """
    namesakes = defaultdict(list)
    for line in lines:
        if line.listed.name and not (line.row.outcome or line.person.conflict):
            namesakes[names.key(line.listed.name)].append(line)
    for theirs in namesakes.values():
        mains = sorted(theirs, key=_rank)[:_MOST_BESIDE]
        for line in theirs:
            if main := next((each for each in mains if _is_beside(line, each)), None):
                line.row.settle(Outcome.PASSED_OVER, staff_file.is_second_job(main.row.number))
                if not line.row.is_leaver:
                    main.row.doubt = _("Row %d has them at work in another job.") % line.row.number
            elif _is_a_lone_second_job(line):
                line.row.settle(Outcome.PASSED_OVER, _("This is a second job."))


def _is_a_lone_second_job(line: Line) -> bool:
    """Return whether the row is a second job of someone with an open card, judged by itself.

    A leaver's row counts only if its personnel number differs from the card's. With no numbers to
    compare, it may be the end of the person's only job here.
    """
    by_number, job = _rank(line)
    is_told = by_number == _OF_ANOTHER_NUMBER or (
        by_number == _UNNUMBERED and not line.row.is_leaver
    )
    return job == Job.SECOND and line.person.live is not None and is_told


def _rank(line: Line) -> tuple[int, int]:
    live, listed = line.person.live, line.listed
    if not (live and live.personnel_number and listed.number):
        return _UNNUMBERED, line.row.job_rank
    is_other = has_another_number(listed, live)
    return _OF_ANOTHER_NUMBER if is_other else _OF_THE_CARD, line.row.job_rank


def _is_beside(line: Line, main: Line) -> bool:
    """Return whether `line` is another job that the person in `main` had at the same time."""
    if main.row.is_leaver:  # Someone who has no card yet gets one for the job that they still have.
        is_wanted = not (line.row.is_leaver or main.person.live)
        if is_wanted or not overlap(_days(line), _days(main)):
            return False
    least = Job.SECOND if line.row.is_leaver else Job.UNSAID
    is_marked = line.row.job_rank >= least and line.row.job_rank > main.row.job_rank
    if is_marked and _rank(line)[0] != _OF_THE_CARD:
        return len({line.listed.phone, main.listed.phone} - {""}) < 2
    is_theirs = not set(line.marks).isdisjoint(main.marks)
    return is_theirs and not line.row.is_leaver and _rank(main) < _rank(line)


def _days(line: Line) -> tuple[date, date | None]:
    """Return the row's first and last days, for checking overlaps.

    A missing first day counts as the distant past for a leaver or a second job. For any other row
    it counts as the distant future, since that row may be about a later period.
    """
    unknown = date.min if line.row.is_leaver or line.row.job_rank == Job.SECOND else date.max
    return line.listed.first_day or unknown, line.listed.last_day


def _check_claims(lines: list[Line]) -> None:
    """Mark as conflicts the rows that match an open card but have someone else's name.

    This applies only if another row that matches the card has the card's own name.
    """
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


def _mark_history(lines: list[Line]) -> None:
    """Mark a leaver's row as history if another row has the same person at work.

    Even a bad row counts, since it is still a reason not to offer to terminate them.
    """
    at_work = defaultdict(list)
    for line in lines:
        if not (line.row.is_leaver or line.row.outcome == Outcome.PASSED_OVER):
            for mark in line.marks:
                at_work[mark].append(line.listed.name)
    for line in lines:
        beside = (name for mark in line.marks for name in at_work.get(mark, [])[:_MOST_BESIDE])
        is_beside = any(not names.are_unrelated(name, line.listed.name) for name in beside)
        line.row.is_history = line.row.is_leaver and (line.row.is_history or is_beside)


def _check_repeats(lines: list[Line], team: Team) -> None:
    people = defaultdict(list)
    for line in lines:
        if not (line.row.outcome or line.person.conflict):
            period = names.key(line.listed.name), line.listed.first_day, line.listed.last_day
            for mark in [*line.marks, *([period] if all(period) else [])]:
                people[mark].append(line)
    for theirs in people.values():
        _check_one_person([line for line in theirs if not line.row.outcome], team)


def _check_one_person(theirs: list[Line], team: Team) -> None:
    """Refuse or pass over those of one person's rows that repeat or contradict another.

    If a past period overlaps the row that would send an invitation, that row is the one refused.
    """
    current = [line for line in theirs if not line.row.is_leaver]
    for line in current[1:]:
        if line.listed.phone and line.listed.phone == current[0].listed.phone:
            message = _("This is the same number as in row %(row)d.")
        else:
            message = _("This is the same person as in row %(row)d.")
        line.row.refuse(message % {"row": current[0].row.number})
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
