"""A whole staff list beside the agency's team. It changes nothing.

`planning` judges a row by itself. This adds what only the whole list can tell.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime, timedelta
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from memberships import access, queries
from memberships.importing import repeats
from memberships.importing.planning import Planner
from memberships.importing.repeats import Line
from memberships.lib import names, phones, positions
from memberships.lib.formats import day
from memberships.models import Card, Company, ImportRow, Invitation
from memberships.models.imports import NEW, SETTLED, Outcome
from memberships.operations import cards
from memberships.operations.shared.office_list import OfficeList
from memberships.queries.row_matching import Listed, Person, Team, described
from memberships.vocabulary import InvitationStatus, Role
from outbox import db

_SOON = timedelta(days=366)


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
    if not only_to_invite:
        _keep_shared_phones_once(rows, team)
    lines = [_line(row, team) for row in rows]
    _find_misspelt(lines, team)
    repeats.settle(lines, team)
    for line in lines:
        if not line.row.outcome:
            planner.plan(line.row, line.listed, line.person)
        if line.row.outcome in SETTLED and not line.row.is_history:
            about = next(filter(None, [line.person.live, *line.person.suspects]), None)
            line.row.matched_id = about.id if about else None
    not_texted = Outcome.PASSED_OVER if only_to_invite else Outcome.ADDED
    _leave_out_others(lines, company, not_texted)
    if not only_to_invite:
        _leave_out_managers(lines, company)
    _suggest(lines, team)
    _suggest_invitations(lines, team)
    _name_faulty_dismissals(lines)
    _doubt_dismissals(lines)
    if not invite_again:
        _hold_back(lines, team, rights, not_texted)
    _warn_of_the_unwanted(lines)
    _warn_of_shared_numbers(lines)
    for row in (each for each in rows if each.leaves_on and each.outcome in NEW):
        told = _("Their last day is to be %s.") % day(row.leaves_on)
        row.message = f"{row.message} {told}".strip()


def absent(
    rights: access.Rights, rows: Sequence[ImportRow], compared_at: datetime | None = None
) -> QuerySet[Card]:
    """The cards of those at work whom no row is about. Mended rows are no list of everyone."""
    working = queries.plain_cards(rights).filter(listed_until=None).order_by("search_name", "id")
    if any(row.is_returned for row in rows):
        return working.none()
    working = working.filter(created_at__lte=compared_at) if compared_at else working
    return working.exclude(db.among("id", {row.matched_id for row in rows if row.matched_id}))


def leaving(
    rights: access.Rights, company: Company, rows: Sequence[ImportRow]
) -> list[tuple[ImportRow, queries.CardRow]]:
    """Those whose last day in the file is within a year, and who have no exit scheduled for it."""
    horizon = timezone.localdate(timezone=company.zone) + _SOON
    soon = [row for row in rows if row.matched_id and (row.leaves_on or date.max) <= horizon]
    if not (soon := [row for row in soon if row.outcome not in SETTLED]):
        return []
    working = queries.cards(rights).filter(listed_until=None)
    by_id = working.in_bulk([row.matched_id for row in soon])

    def is_scheduled(row: ImportRow, moment: datetime | None) -> bool:
        """An exit at the next midnight has the same last day."""
        moments = [moment, moment - timedelta(seconds=1)] if moment else []
        return row.leaves_on in [timezone.localdate(each, company.zone) for each in moments]

    found = ((row, by_id.get(row.matched_id)) for row in soon)
    return [(row, card) for row, card in found if card and not is_scheduled(row, card.leaves_at)]


def new_offices(company_id: UUID, rows: Iterable[ImportRow]) -> list[str]:
    """Those that these rows would make."""
    acted_on = (row for row in rows if row.outcome not in SETTLED)
    return OfficeList(company_id).new_among(row.card.get("office", "") for row in acted_on)


def _line(row: ImportRow, team: Team) -> Line:
    """Of several phones in one cell, the one that somebody at work has is the row's."""
    listed = Listed.of(row)
    if len(known := list(filter(team.works_at, row.other_phones))) == 1:
        listed = listed._replace(phone=(phone := known[0]))
        row.phone, row.remark = phone, ""
    return Line(row, listed, team.find(listed))


def _keep_shared_phones_once(rows: Sequence[ImportRow], team: Team) -> None:
    """Of the people at work who share a number, its known holder keeps it, or else the first."""
    sharing = defaultdict(list)
    for row in rows:
        if row.phone and not (row.outcome or row.is_leaver):
            sharing[row.phone].append(row)
    for phone, theirs in sharing.items():
        known = (row for row in theirs if team.works_at(phone, name=row.full_name))
        holder = next(known, theirs[0])
        for row in theirs:
            if names.are_unrelated(row.full_name, holder.full_name):
                message = _("Row %d has the same phone, so it is not kept here.") % holder.number
                row.phone, row.remark = "", f"{message} {row.remark}".strip()


def _find_misspelt(lines: list[Line], team: Team) -> None:
    """A corrected name is taken for a past card's, if no other row is about that card."""
    claimed = {card for line in lines for card in (line.person.live, *line.person.ended)}
    for line in lines:
        person = line.person
        if line.row.outcome or person.conflict or person.live or person.ended:
            continue
        if len(found := [card for card in team.misspelt(line.listed) if card not in claimed]) == 1:
            claimed.update(found)
            if found[0].listed_until:
                line.listed = line.listed._replace(card_id=found[0].id)
                line.person = team.find(line.listed)
            else:
                line.person = Person(conflict=_may_be(found[0]), suspects=found)


def _may_be(card: Card) -> str:
    message = _(
        "This may be %s, who works here. If so, give the row their phone or their personnel "
        "number. If not, give the two different personnel numbers."
    )
    return message % described(card)


def _newcomers(lines: list[Line]) -> Iterator[Line]:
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


def _leave_out_others(lines: list[Line], company: Company, outcome: Outcome) -> None:
    """An accountant is not texted. Where they get no card either, their row need not be mended."""
    verdicts: dict[str, bool] = {}
    concerned = [line for line in lines if line.row.outcome == Outcome.INVITED]
    for line in [*concerned, *(_newcomers(lines) if outcome == Outcome.PASSED_OVER else ())]:
        if (position := line.row.card.get("position", "")) not in verdicts:
            verdicts[position] = positions.is_agents(position, company.agent_positions)
        if not verdicts[position]:
            line.row.settle(outcome, positions.why_not(position))


def _leave_out_managers(lines: list[Line], company: Company) -> None:
    """They have signed in already."""
    held = cards.managers_of(company.id)
    numbers = set(held.values_list("user__phone", flat=True))
    for row in (line.row for line in lines):
        if row.outcome == Outcome.INVITED and row.phone in numbers:
            row.settle(Outcome.ADDED, _("They are one of your managers."))


def _suggest(lines: list[Line], team: Team) -> None:
    """A row with the name of someone at work, whom no other row is about, may be theirs."""
    matched = {line.row.matched_id for line in lines}
    for line in _newcomers(lines):
        if line.person.live or (line.row.outcome == Outcome.ERROR and line.row.phone):
            continue
        working = (
            c for c in team.namesakes(line.listed) if not (c.listed_until or c.id in matched)
        )
        if card := next((c for c in working if not team.is_history(line.listed, c)), None):
            line.row.settle(Outcome.CONFLICT, _may_be(card))


def _suggest_invitations(lines: list[Line], team: Team) -> None:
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


def _name_faulty_dismissals(lines: list[Line]) -> None:
    """No fault in a leaver's row hides that they still work here. It only leaves them unticked."""
    named = {line.person.live for line in lines if line.row.outcome == Outcome.DISMISSED}
    for line in lines:
        row, live = line.row, line.person.live
        is_faulty = row.outcome == Outcome.ERROR and row.is_leaver and not row.is_history
        if is_faulty and live and live not in named:
            row.outcome, row.is_in_doubt = Outcome.DISMISSED, True
            named.add(live)


def _doubt_dismissals(lines: list[Line]) -> None:
    """1C gives a new personnel number to someone who is dismissed and hired again."""
    unmatched = (line.row for line in lines if not (line.row.is_leaver or line.row.matched_id))
    at_work = {names.key(row.full_name): row for row in unmatched if row.full_name}
    message = _("Row %d has someone of this name at work. If it is them, give both rows one phone.")
    for line in (each for each in lines if each.row.outcome == Outcome.DISMISSED):
        other = at_work.get(names.key(line.listed.name))
        if other and (other.first_day or date.min) >= (line.listed.last_day or date.max):
            line.row.settle(Outcome.CONFLICT, message % other.number)


def _hold_back(lines: list[Line], team: Team, rights: access.Rights, outcome: Outcome) -> None:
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


def _warn_of_the_unwanted(lines: list[Line]) -> None:
    for line in (each for each in lines if each.row.outcome in NEW):
        if any(card.do_not_rehire and card.is_counted for card in line.person.ended):
            line.row.is_unwanted = True
            warning = _("The agency has marked this person as not to be rehired.")
            line.row.message = f"{warning} {line.row.message}".strip()


def _warn_of_shared_numbers(lines: list[Line]) -> None:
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
