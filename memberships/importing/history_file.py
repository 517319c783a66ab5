"""An agency's staff history: one row for each period of work."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime, time, timedelta
from typing import IO
from zoneinfo import ZoneInfo

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from memberships.importing import meanings, memory, staff_file
from memberships.lib import names, positions
from memberships.lib.periods import overlap
from memberships.models import Company
from memberships.operations.import_history import Period
from memberships.spreadsheets import cells, reading, table
from memberships.spreadsheets.choices import Choices, Meaning
from memberships.spreadsheets.layout import YES_OR_NO_COLUMNS
from memberships.spreadsheets.reading import MB, Limits, unreadable
from memberships.spreadsheets.table import NAME_COLUMNS, Job, Record
from memberships.vocabulary import LeaveReason, as_leave_reason

LIMITS = Limits(rows=200_000, file_bytes=64 * MB, unpacked_bytes=400 * MB)

_COLUMNS = ["phone", "joined_at", "left_at", "reason", "joined_exactly", "left_exactly"]
_COLUMNS += ["status", "personnel_number", "office", "position", "left_because", "email", "note"]
_COLUMNS += YES_OR_NO_COLUMNS


@dataclass(frozen=True)
class History:
    periods: list[Period]
    errors: list[tuple[int, str]]
    unused_columns: list[str]
    passed_over: list[tuple[int, str]] = field(default_factory=list)
    without_reason: int = 0
    """The number of past periods that count as `SelfLeave` because no reason was recognised."""
    staffed: Collection[str] = ()
    """The offices of the people who are at work but are not agents."""
    remarks: Collection[tuple[int, str]] = ()
    """What is not kept of the rows that are imported."""


def read(
    file: IO[bytes], zone: ZoneInfo, choices: Choices | None = None, agency: Company | None = None
) -> History:
    """Read the file's periods of work, with the errors and the rows that were passed over.

    If `agency` is given, its remembered choices and its list of agents' positions apply too.
    """
    sheets, choices = reading.sheets(file, LIMITS), choices or Choices()
    choices = memory.recall(agency.id, sheets, choices) if agency else choices
    found = table.read(sheets, LIMITS, [*_COLUMNS, *NAME_COLUMNS], choices)
    choices, passed_over = staff_file.with_date_order(found, choices), staff_file.passed_over(found)
    if "joined_at" not in found.columns:
        raise unreadable(_("No column of start dates was found. Head it “Joined”."))
    if "left_at" not in found.columns and "reason" in found.columns:
        raise unreadable(_("No column of end dates was found. Head it “Left”."))
    periods, errors, ranks, without_reason = [], [], dict[int, Job](), 0
    named, staffed, remarks = dict[str, Period](), list[object](), list[tuple[int, str]]()
    for record in found:
        position = cells.text(record.values.get("position", ""))
        if not positions.is_agents(position, agency.agent_positions if agency else []):
            message = _("“%s” is not an agent's position, so this row is left out.")
            passed_over.append((record.row, message % position))
            staffed += [] if meanings.has_end(record) else [record.values.get("office", "")]
            continue
        if record.job == Job.SECOND and cells.is_blank(record.values["phone"]):
            passed_over.append((record.row, _("This is a second job.")))
            continue
        try:
            if (meaning := meanings.of(record, choices)) == Meaning.SKIP:
                passed_over.append((record.row, staff_file.is_skipped()))
                continue
            period, remark = _period(record, meaning, zone, choices)
        except ValidationError as error:
            errors.append((record.row, error.messages[0]))
            continue
        periods.append(period)
        remarks += [(record.row, remark)] if remark else []
        ranks[period.row] = record.job
        without_reason += meaning == Meaning.LEFT
        first = named.setdefault(period.phone, period) if period.full_name else period
        if period.full_name and not names.are_same(first.full_name, period.full_name):
            message = _("Row %(row)d gives this number another name. Is it the same person?")
            errors.append((record.row, message % {"row": first.row}))
    second = _second_jobs(periods, ranks)
    passed_over += [(row, staff_file.is_second_job(of)) for row, of in second.items()]
    periods = [period for period in periods if period.row not in second]
    return History(
        periods,
        errors,
        found.unused,
        sorted(passed_over),
        without_reason,
        set(map(cells.text, staffed)),
        remarks,
    )


def _second_jobs(periods: list[Period], ranks: dict[int, Job]) -> dict[int, int]:
    """Map each second job's row to the row of the main job that the person had at the time."""
    by_phone = defaultdict(list)
    for period in periods:
        by_phone[period.phone].append(period)
    return {
        one.row: main.row
        for one in periods
        for main in by_phone[one.phone][:20]
        if ranks[one.row] > ranks[main.row]
        and _meet(one, main)
        and (one.left_at or not main.left_at)
    }


def _meet(one: Period, other: Period) -> bool:
    return overlap((one.joined_at, one.left_at), (other.joined_at, other.left_at))


def _period(record: Record, meaning: str, zone: ZoneInfo, choices: Choices) -> tuple[Period, str]:
    """Return the record's period, and a remark on anything in it that is not kept."""
    phone, order = record.phone(), choices.date_order
    joined_at = _moment(record, "joined", zone, order)
    left_at = _moment(record, "left", zone, order) if meanings.has_end(record) else None
    if joined_at is None:
        raise ValidationError(_("There is no start date."))
    staff_file.check_ending(record, meaning, joined_at.astimezone(zone).date(), choices)
    if meaning == Meaning.LEFT and meanings.has_unknown_reason(record, choices):
        known = {"own": LeaveReason.SELF_LEAVE.label, "agency": LeaveReason.EXCLUDED.label}
        message = _("Give the reason for leaving as “%(own)s” or “%(agency)s”.")
        raise ValidationError(message % known)
    if left_at == joined_at and joined_at.astimezone(zone).time() == time.min:
        left_at = joined_at + timedelta(days=1, seconds=-1)  # one whole day
    card = staff_file.labels_of(record)
    remark = staff_file.read_email(record, card)
    ground = Meaning.SELF_LEAVE if meaning == Meaning.LEFT else meaning
    period = Period(
        record.row,
        phone,
        record.name(),
        joined_at,
        left_at,
        as_leave_reason(str(ground)) if left_at else None,
        card.get("personnel_number", ""),
        card.get("office", ""),
        card.get("position", ""),
        staff_file.own_words(record) if left_at else "",
        meaning == Meaning.AGREED,
        card.get("email", ""),
        card.get("note", ""),
    )
    return period, remark


def _moment(record: Record, which: str, zone: ZoneInfo, order: str) -> datetime | None:
    """Return the record's start or end, or None if its cell is blank.

    The exact column of PIN's own export is preferred, unless the date beside it has been edited.
    """
    shown = record.values.get(f"{which}_at", "")
    exact = record.values.get(f"{which}_exactly", "")
    if cells.is_blank(shown):
        return None
    if not cells.is_blank(exact):
        one, other = (cells.wall_clock(cell, order).replace(tzinfo=None) for cell in (shown, exact))
        if abs(one - other) < timedelta(minutes=1):
            return cells.moment(exact, zone)
    return cells.moment(shown, zone, order)
