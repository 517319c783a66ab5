"""Compares a whole staff list with the agency's team, and stores nothing.

`planning` judges each row by itself. This module adds the checks that need the whole list.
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

    `as_head` plans as if the caller were a head, for a comparison that will not be applied.
    `only_to_invite` is for a caller that makes no cards, so anyone not invited is passed over.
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
    """Return the open cards that no row is about, except any made after `compared_at`.

    Return none for a corrected download of bad rows, since that does not list everyone.
    """
    working = queries.plain_cards(rights).filter(listed_until=None).order_by("search_name", "id")
    if any(row.is_returned for row in rows):
        return working.none()
    working = working.filter(created_at__lte=compared_at) if compared_at else working
    return working.exclude(db.among("id", {row.matched_id for row in rows if row.matched_id}))


def leaving(
    rights: access.Rights, company: Company, rows: Sequence[ImportRow]
) -> list[tuple[ImportRow, queries.CardRow]]:
    """Return the row and the card of each person whose last day in the file is within a year.

    Anyone who already has an exit scheduled for that day is left out.
    """
    horizon = timezone.localdate(timezone=company.zone) + _SOON
    soon = [row for row in rows if row.matched_id and (row.leaves_on or date.max) <= horizon]
    if not (soon := [row for row in soon if row.outcome not in SETTLED]):
        return []
    working = queries.cards(rights).filter(listed_until=None)
    by_id = working.in_bulk([row.matched_id for row in soon])

    def is_scheduled(row: ImportRow, moment: datetime | None) -> bool:
        """Return whether an exit at `moment` fits the row's last day, or the midnight after."""
        moments = [moment, moment - timedelta(seconds=1)] if moment else []
        return row.leaves_on in [timezone.localdate(each, company.zone) for each in moments]

    found = ((row, by_id.get(row.matched_id)) for row in soon)
    return [(row, card) for row, card in found if card and not is_scheduled(row, card.leaves_at)]


def new_offices(company_id: UUID, rows: Iterable[ImportRow]) -> list[str]:
    """Return the names of the offices that these rows would create."""
    acted_on = (row for row in rows if row.outcome not in SETTLED)
    return OfficeList(company_id).new_among(row.card.get("office", "") for row in acted_on)


def _line(row: ImportRow, team: Team) -> Line:
    """Match a row with its person in the team.

    If its cell has several phones and just one belongs to someone at work, the row takes that one.
    """
    listed = Listed.of(row)
    if len(known := list(filter(team.works_at, row.other_phones))) == 1:
        listed = listed._replace(phone=(phone := known[0]))
        row.phone, row.remark = phone, ""
    return Line(row, listed, team.find(listed))


def _keep_shared_phones_once(rows: Sequence[ImportRow], team: Team) -> None:
    """Remove a phone from all but one of the people at work who share it in the file.

    The person whose card has that phone keeps it, or else the first of them.
    """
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
    """Match an unmatched row with a card that has the same dates and nearly the same name.

    No other row may be about that card. If the card is still open, the row becomes a conflict.
    """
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
    """Yield the lines that match no card or invitation, and would add a card or have an error."""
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
    """Give `outcome` in place of an invitation to people who are not agents, such as accountants.

    If they are passed over, so are their bad rows, which then need no correcting.
    """
    verdicts: dict[str, bool] = {}
    concerned = [line for line in lines if line.row.outcome == Outcome.INVITED]
    for line in [*concerned, *(_newcomers(lines) if outcome == Outcome.PASSED_OVER else ())]:
        if (position := line.row.card.get("position", "")) not in verdicts:
            verdicts[position] = positions.is_agents(position, company.agent_positions)
        if not verdicts[position]:
            line.row.settle(outcome, positions.why_not(position))


def _leave_out_managers(lines: list[Line], company: Company) -> None:
    """Give the agency's managers a card with no invitation, since they have already signed in."""
    held = cards.managers_of(company.id)
    numbers = set(held.values_list("user__phone", flat=True))
    for row in (line.row for line in lines):
        if row.outcome == Outcome.INVITED and row.phone in numbers:
            row.settle(Outcome.ADDED, _("They are one of your managers."))


def _suggest(lines: list[Line], team: Team) -> None:
    """Mark a newcomer's row as a conflict if an open card that no row matches has their name."""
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
    """Flag a newcomer's row if an open invitation that no row matches has their name."""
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
    """Turn a leaver's bad row into a doubtful dismissal if they still have an open card.

    That way the error does not hide that they still work here. They are only left unticked.
    """
    named = {line.person.live for line in lines if line.row.outcome == Outcome.DISMISSED}
    for line in lines:
        row, live = line.row, line.person.live
        is_faulty = row.outcome == Outcome.ERROR and row.is_leaver and not row.is_history
        if is_faulty and live and live not in named:
            row.outcome, row.is_in_doubt = Outcome.DISMISSED, True
            named.add(live)


def _doubt_dismissals(lines: list[Line]) -> None:
    """Mark a dismissal as a conflict if an unmatched row has a namesake who started after it.

    1C gives a new personnel number to someone who is dismissed and hired again.
    """
    unmatched = (line.row for line in lines if not (line.row.is_leaver or line.row.matched_id))
    at_work = {names.key(row.full_name): row for row in unmatched if row.full_name}
    message = _("Row %d has someone of this name at work. If it is them, give both rows one phone.")
    for line in (each for each in lines if each.row.outcome == Outcome.DISMISSED):
        other = at_work.get(names.key(line.listed.name))
        if other and (other.first_day or date.min) >= (line.listed.last_day or date.max):
            line.row.settle(Outcome.CONFLICT, message % other.number)


def _hold_back(lines: list[Line], team: Team, rights: access.Rights, outcome: Outcome) -> None:
    """Hold back the people who should not be invited or added again.

    Someone who declined an invitation, or whose invitation a manager revoked, is not invited unless
    they have been hired since. Someone who has left is passed over unless the row gives a first
    day.
    """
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
            and first_day > team.day(answer.updated_at)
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
    """Add a warning to the rows that share a personnel number, without refusing them."""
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
