"""Turns a table's rows into records, leaving out titles, totals and remarks."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import reduce
from itertools import islice
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from memberships.spreadsheets import cells, headings, layout
from memberships.spreadsheets.choices import Choices
from memberships.spreadsheets.formats.grid import Row, Sheet
from memberships.spreadsheets.layout import PHONE_COLUMNS, Layout
from memberships.spreadsheets.reading import Limits, unreadable

NAME_COLUMNS = layout.NAME_COLUMNS
DATE_COLUMNS = ("joined_at", "left_at")
OWN_COLUMNS = ("import_section", "import_error")
"""The columns that PIN adds to a download of bad rows."""
CONTEXT_SEPARATOR = " / "


class Job(IntEnum):
    """Which of a person's jobs a row is about.

    1C has a row for each job. The card follows the row with the lowest value.
    """

    MAIN, UNSAID, SECOND = range(3)


_ALSO_AT_WORK = re.compile("also listed at work|есть и среди работающих")
_PATRONYMIC = re.compile(r".+ .+ .*(ич|вна|ична|оглы|кызы)$")
_JOBS = {
    Job.SECOND: re.compile(
        r"[(\[].*(совм|подраб).*|(внутренн[а-я]+ )?совместитель(ство)?|подработка"
    ),
    Job.MAIN: re.compile(r"[(\[]осн.*|основное место работы"),
}


@dataclass(frozen=True)
class Record:
    row: int
    values: dict[str, Any]
    """The cells, by column role. A role that the table lacks is absent."""
    is_ragged: bool = False
    unread: Sequence[Any] = ()
    """The cells of the columns that are not read, except columns known to hold some other date."""
    error: str = ""
    context: Sequence[str] = ()
    """Text from outside the cells: the sheet's name, a title of leavers, and "struck through"."""

    is_returned: bool = False
    """Whether the row comes from a download of bad rows, which lacks the file's other rows."""
    rare: Sequence[Any] = ()
    """The unread cells whose columns are empty in some other rows."""
    is_end_of_contract: bool = False
    """Whether the end date is a contract's, while another column says if the person has left."""

    @property
    def is_also_at_work(self) -> bool:
        return self.is_returned and any(map(_ALSO_AT_WORK.search, self.context))

    @property
    def marks(self) -> list[str]:
        return cells.marks(self.values.get("full_name", ""))

    @property
    def job(self) -> Job:
        said = [*self.marks, *(cell for cell in self.unread if isinstance(cell, str))]
        found = (
            job for job, words in _JOBS.items() for each in said if words.fullmatch(each.lower())
        )
        return next(found, Job.UNSAID)

    def name(self) -> str:
        has_full = not cells.is_blank(self.values.get("full_name", ""))
        parts = NAME_COLUMNS[:1] if has_full else NAME_COLUMNS[1:]
        return cells.name(*(self.values.get(part, "") for part in parts))

    def phone(self) -> str:
        if self.error:
            raise ValidationError(self.error)
        if self.is_ragged:
            raise ValidationError(
                _("This row has more cells than the header. Is there a separator inside a cell?")
            )
        cells.check_no_error(typed := self.values.get("phone", ""))
        return cells.phone("" if cells.is_blank(typed) else typed)


@dataclass(frozen=True)
class Table:
    columns: dict[str, int]
    rows: list[Row]
    width: int
    unused: list[str]
    """The headings of the columns that are not read."""
    layout: Layout
    passed_over: list[tuple[int, str]] = field(default_factory=list)
    hidden: list[Row] = field(default_factory=list)
    context: dict[int, list[str]] = field(default_factory=dict)
    """Each row's `Record.context`, by row number."""
    groups: dict[int, str] = field(default_factory=dict)
    """The office that each row is listed under, by row number."""
    lone_titles: int = 0
    """The number of rows that could be the title of a group."""

    def __iter__(self) -> Iterator[Record]:
        return self.records(self.rows)

    def records(self, rows: list[Row]) -> Iterator[Record]:
        roles, sheet = self.layout.roles, self.layout.sheet
        places = {role: self.layout.having(role) for role in self.columns}
        own = self.own_columns()
        known = {*roles, *own, *self.layout.other_dates}
        sections = [at for at, role in own.items() if role == "import_section"]
        is_returned = "import_error" in own.values()
        with_gaps = [at for at in self._with_gaps() if at not in known]
        ends = (self.layout.headings[at] for at in places.get("left_at", ()))
        of_contracts = self.layout.says_who_left and any(map(headings.is_end_of_contract, ends))
        for number, row in rows:
            found = {role: [row[at] for at in ats if at < len(row)] for role, ats in places.items()}
            values = {role: _joined(parts) for role, parts in found.items()}
            values["phone"] = _phone(*(found.get(role, []) for role in PHONE_COLUMNS))
            if sheet.counts_from_1904:
                values |= {r: cells.from_1904(values[r]) for r in DATE_COLUMNS if r in values}
            values |= {r: "" for r in DATE_COLUMNS if cells.is_no_date(values.get(r, ""))}
            if (has_left := cells.yes_or_no(values.get("left_at", ""))) is not None:
                values |= {"left_at": ""} | ({"has_left": "yes"} if has_left else {})
            if number in self.groups:
                values["office"] = self.groups[number]
            unread = [cell for at, cell in enumerate(row) if at not in known and cell != ""]
            context = self.context.get(number, [])
            for carried in (cells.text(row[at]) for at in sections if at < len(row)):
                context = [*context, *filter(None, carried.split(CONTEXT_SEPARATOR))]
            is_ragged = any(map(cells.text, row[self.width :]))
            rare = [row[at] for at in with_gaps if at < len(row) and row[at] != ""]
            error = sheet.errors.get(number, "")
            yield Record(
                number, values, is_ragged, unread, error, context, is_returned, rare, of_contracts
            )

    def _with_gaps(self) -> Iterator[int]:
        """Yield the columns that have an unknown heading, and an empty cell in the first rows."""
        first = [row for _number, row in self.rows[:200]]
        for at, heading in enumerate(self.layout.headings):
            is_unknown = heading and headings.role(heading) is None
            if is_unknown and any(at >= len(row) or row[at] == "" for row in first):
                yield at

    def own_columns(self) -> dict[int, str]:
        named = enumerate(map(headings.role, self.layout.headings))
        return {at: role for at, role in named if role in OWN_COLUMNS}


def read(
    sheets: list[Sheet],
    limits: Limits,
    wanted: Collection[str],
    choices: Choices,
    *,
    instead: Collection[str] = (),
) -> Table:
    """Find and read the table, and refuse it if the guessed layout is in doubt.

    This is for callers that do not show the guess to a user. The table needs a column of phones, or
    one of the columns in `instead`.
    """
    found = layout.find(sheets, wanted, choices)
    if not found.having(*PHONE_COLUMNS, *instead):
        raise unreadable(_("No column of phone numbers was found. Head it “Phone”."))
    if found.doubt:
        raise unreadable(found.doubt)
    return of(found, limits, choices)


def of(found: Layout, limits: Limits, choices: Choices) -> Table:
    if fault := found.fault():
        raise unreadable(fault)
    columns = {role: at for at, role in sorted(found.roles.items(), reverse=True)}
    width, numbers = len(found.headings), dict(found.sheet.rows)
    if found.header_row and not found.sheet.name:  # Only in a text file can a cell spill over.
        width = max([len(numbers[found.header_row]), *(at + 1 for at in found.roles)])
    others = (at for at in range(len(found.headings)) if at not in found.roles)
    unused = [found.name_of(at) for at in others if found.headings[at] or found.sample(at)]
    table = Table(columns, [], width, unused, found)
    above = (row for number, row in found.sheet.rows if number < found.header_row)
    title = reduce(_title_after, above, "")
    phones, telling = found.having(*PHONE_COLUMNS), found.having(*PHONE_COLUMNS, *NAME_COLUMNS)
    group, lone_titles, run = "", 0, list[str]()
    levels = found.levels
    depth = len(levels) - levels.index("office") if "office" in levels else 1
    for number, row in found.body:
        filled = dict(islice(_filled(row), 2))
        if not filled and number not in found.sheet.errors:
            continue
        lone = "" if "office" in columns else _group_title(row, found)
        lone_titles += bool(lone)
        run = [*run, lone] if lone and found.has_groups else []
        if run:  # The last of a run of such rows is of the innermost level.
            group = _office_in(run[-depth]) if len(run) >= depth else group
            title = _title_after(title, [lone]) if _is_of_a_kind(lone) else title
            table.passed_over.append((number, _("“%s” is the title of a group.") % lone))
        elif number in found.sheet.hidden and not choices.hidden_rows:
            table.hidden.append((number, row))
        elif number not in found.sheet.errors and (why := _about_nobody(row, filled, phones)):
            table.passed_over.append((number, why))
            title = title if any(map(headings.is_total, row)) else _title_after(title, row)
        else:
            is_struck = not found.sheet.struck.get(number, set()).isdisjoint(telling)
            table.rows.append((number, row))
            table.groups.update({number: group} if group else {})
            table.context[number] = [found.sheet.name, title, *[_("struck through")] * is_struck]
    if len(table.rows) > limits.rows:
        raise limits.too_many_rows()
    return replace(table, lone_titles=lone_titles)


def _group_title(row: list[Any], found: Layout) -> str:
    """Return the row's text if it can be the title of a group, or else "".

    That text is in the first or second filled cell. It must not be a full name, a total or a phone,
    and every other column that is read must be blank.
    """
    filled = [(at, cells.text(cell)) for at, cell in _filled(row)]
    worded = [(at, text) for at, text in filled[:2] if cells.letters(text)]
    if not worded or any(at in found.roles for at, _text in filled if at != worded[0][0]):
        return ""
    title = worded[0][1]
    is_name = _PATRONYMIC.match(cells.unmarked(title)) and not headings.sounds_like_office(title)
    return "" if is_name or headings.is_total(title) or headings.is_phone(title) else title


def _is_of_a_kind(title: str) -> bool:
    """Return whether the title heads the leavers or the people at work, rather than an office."""
    is_telling = headings.sounds_gone(title) or headings.sounds_at_work(title)
    return is_telling and (
        headings.is_title_of_leavers(title) or not headings.sounds_like_office(title)
    )


def _office_in(title: str) -> str:
    """Return the office that a group's title names, without any count after it.

    Return "" if it names none, as with 1C's «<Не указано>».
    """
    is_none = _is_of_a_kind(title) or title.startswith("<")
    return "" if is_none else re.sub(r" \(\d+\)$", "", title)


def _title_after(title: str, row: list[Any]) -> str:
    """Return the title of leavers that applies after this row, or "" if none does.

    Such a title carries on past subtitles and remarks, until a title of people at work.
    """
    text = " ".join(text for text in map(cells.text, row) if text and not text.isdecimal())
    if headings.is_title_of_leavers(text):
        return text
    return "" if headings.sounds_at_work(text) else title


def is_hidden() -> str:
    return _("This row is hidden in the file, so it is passed over.")


def _filled(row: list[Any]) -> Iterator[tuple[int, Any]]:
    return ((at, cell) for at, cell in enumerate(row) if not cells.is_blank(cell))


def _about_nobody(row: list[Any], filled: dict[int, Any], phones: list[int]) -> str:
    """Return why the row is passed over as a total, a title or a remark, or "" if it is not.

    `filled` holds the row's first two values, by column index.
    """
    first = next(iter(filled.values()))
    is_total = any(map(headings.is_total, filled.values()))
    is_title = len(filled) == 1 or _is_counted_title(row)
    if not (is_total or is_title) or any(map(headings.is_phone, row)):
        return ""
    if is_total:
        return _("This is a total, so it is passed over.")
    is_number = filled.keys() <= set(phones) and re.search(r"\d[\d ()-]{4}\d", cells.text(first))
    if is_number or headings.is_person(first):
        return ""
    return _("This is a title or a remark, so it is passed over.")


def _is_counted_title(row: list[Any]) -> bool:
    """Return whether the row is a title such as «Уволенные», with a count beside it."""
    words = [
        text for text in map(cells.text, row) if not (cells.is_blank(text) or text.isdecimal())
    ]
    is_one = len(words) == 1 and not headings.is_person(words[0])
    return is_one and (headings.sounds_gone(words[0]) or headings.sounds_at_work(words[0]))


def _joined(parts: list[Any]) -> Any:
    return parts[0] if len(parts) == 1 else " ".join(filter(None, map(cells.text, parts)))


def _phone(main: list[Any], spare: list[Any]) -> Any:
    """Return the row's mobile number, preferring the main phone columns to the spare ones.

    Different numbers are joined with commas, so that `Record.phone` refuses them.
    """
    if len(main) == 1 and not spare:
        return main[0]
    for candidates in (main, spare):
        if mobiles := {cells.phone(cell) for cell in candidates if headings.is_phone(cell)}:
            return ", ".join(mobiles)
    return next((cell for cell in main + spare if not cells.is_blank(cell)), "")
