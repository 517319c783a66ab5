"""Where the table is in a file, and which of its columns is which."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import permutations, zip_longest
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from memberships.errors import ValidationFailed
from memberships.spreadsheets import cells, headings
from memberships.spreadsheets.choices import Choices, Column
from memberships.spreadsheets.formats.grid import Row, Sheet, letter
from memberships.spreadsheets.reading import ROWS_ABOVE_DATA

NAME_COLUMNS = ("full_name", "last_name", "first_name", "middle_name")
PHONE_COLUMNS = ("phone", "work_phone")
YES_OR_NO_COLUMNS = ("is_active", "has_left")
_MAY_REPEAT = (*NAME_COLUMNS, *PHONE_COLUMNS, "note")
_FIRST_COUNTS = ("office", "position", "email")
_NOT_READ = (Column.SKIP, Column.OTHER_DATE)
_NAME_PART = re.compile(r"[^\W\d]+(['-][^\W\d]+)*")
_FULL_NAME = re.compile(r"[A-ZА-ЯЁ][\w'-]+( [A-ZА-ЯЁ][\w'.-]*){1,2}")
_SAMPLE = 200
YOUNGEST = timedelta(days=16 * 365)
"""The youngest working age. Two dates that are further apart may be a birthday and a first day."""


@dataclass
class Layout:
    sheet: Sheet
    header_row: int
    """The header's row number, or 0 if there is no header."""
    headings: list[str]
    """A heading for each column, which is blank where the header has none."""
    body: list[Row]
    roles: dict[int, str]
    doubt: str = ""
    """Why a user must check the guessed layout before it is used, or "" if they need not."""
    other_dates: set[int] = field(default_factory=set)
    """The columns that are not read, and whose dates are known to mean no exit."""
    has_groups: bool = False
    """Whether a row with a lone title names the office of the rows under it."""

    @property
    def says_who_left(self) -> bool:
        """Whether a status, reason or yes-or-no column says who has left."""
        return bool(self.having("status", "reason", *YES_OR_NO_COLUMNS))

    @property
    def levels(self) -> list[str | None]:
        """The column roles by which a 1C report is grouped, outermost first.

        1C names each level in a row of its own, above the other headings.
        """
        above = [row for number, row in self.sheet.rows if number < self.header_row][-3:]
        upper = dict(self.sheet.rows).get(self.header_row, [""])
        # The last level's row may have been read as the upper row of the header.
        if headings.role(upper[0]) != headings.role(self.headings[0]):
            above.append(upper)
        named = (list(map(headings.role, filter(cells.text, row))) for row in above)
        return [roles[0] for roles in named if roles and roles[0] and not any(roles[1:])]

    def having(self, *roles: str) -> list[int]:
        return [at for role in roles for at in sorted(self.roles) if self.roles[at] == role]

    def sample(self, at: int) -> list[Any]:
        found = (row[at] for _number, row in self.body[:_SAMPLE] if at < len(row))
        return [cell for cell in found if not cells.is_blank(cell)]

    def name_of(self, at: int) -> str:
        return self.headings[at] or letter(at)

    def fault(self) -> str:
        """Return why the table cannot be read with these columns, or "" if it can."""
        for role in set(self.roles.values()) - set(_MAY_REPEAT):
            if len(same := self.having(role)) > 1:
                return _same(self, *same[:2])
        return "" if self.body else _("There are no rows under the header.")


def find(sheets: list[Sheet], wanted: Collection[str], choices: Choices) -> Layout:
    """Return the table's layout, following `choices` and guessing whatever they leave open.

    Only the roles in `wanted`, and phones, are guessed.
    """
    if choices.sheet is not None:
        names = ", ".join(sheet.name for sheet in sheets)
        if not (sheets := [sheet for sheet in sheets if sheet.name == choices.sheet]):
            raise ValidationFailed.on("sheet", _("There is no such sheet. There are: %s.") % names)
    layouts = [_of_sheet(sheet, wanted, choices) for sheet in sheets]
    lists = [each for each in layouts if each.having(*PHONE_COLUMNS)]
    lists = [each for each in lists if each.header_row] or lists
    lists = lists or [each for each in layouts if each.header_row and each.having(*NAME_COLUMNS)]
    best = (lists or layouts)[0]
    if len(lists) > 1:
        names = ", ".join(each.sheet.name for each in lists)
        best.doubt = _("Several sheets hold a list: %s. Choose one.") % names
    return best


def _of_sheet(sheet: Sheet, wanted: Collection[str], choices: Choices) -> Layout:
    layout = _split(sheet, choices.header_row)
    if layout.header_row:
        _by_headings(layout, wanted)
    else:
        _by_content(layout, wanted)
    named = list(map(headings.role, layout.headings))
    for at, role in choices.hints.items():
        is_free = role in _MAY_REPEAT or set(layout.having(role)) <= {at}
        if at < len(named) and named[at] is None and is_free:
            layout.roles[at] = role
    if choices.columns:
        if max(choices.columns) >= len(layout.headings):
            message = _("There is no column %s.") % letter(max(choices.columns))
            raise ValidationFailed.on("columns", message)
        guessed = {at: r for at, r in layout.roles.items() if r not in choices.columns.values()}
        layout.roles = guessed | choices.columns
        layout.doubt = _doubt_about_exits(layout, settled=choices.columns)
    layout.other_dates = set(layout.having(Column.OTHER_DATE))
    layout.other_dates |= {at for at, role in enumerate(named) if role == Column.OTHER_DATE}
    layout.roles = {at: role for at, role in layout.roles.items() if role not in _NOT_READ}
    if "office" in wanted and not layout.having("office"):
        is_chosen = choices.has_groups
        layout.has_groups = "office" in layout.levels if is_chosen is None else is_chosen
    return layout


def _split(sheet: Sheet, header_row: int | None) -> Layout:
    rows, width = sheet.rows, max(len(row) for _number, row in sheet.rows)
    index = _header_index(rows) if header_row is None else None
    if header_row:
        index = next((at for at, row in enumerate(rows) if row[0] == header_row), None)
        if index is None:
            raise ValidationFailed.on("headerRow", _("Row %d is empty.") % header_row)
    if index is None:
        return Layout(sheet, 0, [""] * width, rows, {})
    names, depth = header_at(rows, index)
    header = [row for _number, row in rows[index : index + depth]]
    # A report may repeat its header on each page.
    body = [row for row in rows[index + depth :] if row[1] not in header]
    return Layout(sheet, rows[index][0], names + [""] * (width - len(names)), body, {})


def _header_index(rows: list[Row]) -> int | None:
    """Return the index of the row with the most known headings, above the first phone."""
    scores = {}
    for index, (_number, row) in enumerate(rows[:ROWS_ABOVE_DATA]):
        if any(map(headings.is_phone, row)):
            break
        roles = set(map(headings.role, header_at(rows, index)[0])) - {None}
        is_alone = sum(not cells.is_blank(cell) for cell in row) == 1
        if (
            roles
            and not headings.is_setting(row)
            and not (is_alone and roles.isdisjoint([*PHONE_COLUMNS, "email", "login"]))
        ):
            scores[index] = len(roles)
    return max(scores, key=scores.__getitem__, default=None)


def header_at(rows: list[Row], index: int) -> tuple[list[str], int]:
    """Return the headings that start at this row, and how many rows they take.

    They take two if the next row divides this one's cells into sub-headings.
    """
    upper = [cells.text(cell) for cell in rows[index][1]]
    lower = [cells.text(cell) for _number, row in rows[index + 1 : index + 2] for cell in row]
    if sum(map(bool, upper)) < 2 or re.search(r"\d\d", " ".join(lower)):
        return upper, 1
    names, group, divides = [], "", False
    for top, bottom in zip_longest(upper, lower, fillvalue=""):
        group = top or group
        if bottom in ("", top):
            names.append(top)
            continue
        both = f"{group} {bottom}"
        names.append(bottom if headings.role(bottom) and not headings.role(both) else both)
        divides = divides or (not top and headings.role(names[-1]) is not None)
    return (names, 2) if divides else (upper, 1)


def _by_headings(layout: Layout, wanted: Collection[str]) -> None:
    named = [_role_of(layout, at) for at in range(len(layout.headings))]
    for at, role in enumerate(named):
        if role is None or role in _NOT_READ or role not in (*wanted, *PHONE_COLUMNS):
            continue
        same = layout.having(role)
        # A download of bad rows repeats a name's heading if several columns were chosen for it.
        is_chosen = role in NAME_COLUMNS and "import_error" in named
        if same and not is_chosen and role not in (*PHONE_COLUMNS, "note", *_FIRST_COUNTS):
            layout.doubt = _same(layout, same[0], at)
        elif not same or role not in _FIRST_COUNTS:
            layout.roles[at] = role
    unknown = [at for at, role in enumerate(named) if role is None]
    if not layout.having(*PHONE_COLUMNS):
        phones = [at for at in unknown if headings.kind(layout.sample(at)) == "phone"]
        layout.roles |= dict.fromkeys(phones[:1], "phone")
        if len(phones) > 1:
            layout.doubt = _unclear()
    if not layout.having(*NAME_COLUMNS):
        people = [at for at in unknown if _mostly(layout.sample(at), _FULL_NAME)]
        layout.roles |= dict.fromkeys(people if len(people) == 1 else [], "full_name")
    for at in layout.having("full_name")[:1]:
        _widen_name(layout, at)
    layout.doubt = layout.doubt or _doubt_about_exits(layout)


def _role_of(layout: Layout, at: int) -> str | None:
    """Guess a column's role from its heading and, where that is ambiguous, from its cells.

    «Уволен» heads dates in one file, and yes or no in another. A contract's end counts as the last
    day only if no other column gives one.
    """
    role = headings.role(heading := layout.headings[at])
    answers = _answers(layout, at) if role in ("left_at", "status") else set()
    is_yes_or_no = bool(answers) and None not in answers
    if role == "status" and is_yes_or_no and headings.sounds_at_work(heading):
        return Column.IS_ACTIVE.value
    if role != "left_at":
        return role
    others = (each for each in layout.headings if each != heading)
    has_rival = any(
        headings.role(each) == role and not headings.is_end_of_contract(each) for each in others
    )
    if headings.is_end_of_contract(heading):
        return Column.OTHER_DATE.value if has_rival else role
    is_flag = is_yes_or_no and (True in answers or has_rival) and "дата" not in heading.lower()
    return Column.HAS_LEFT.value if is_flag else role


def _answers(layout: Layout, at: int) -> set[bool | None]:
    """Return the set of answers in a column's first rows: True, False, or None for any other.

    A lone tick or plus is a yes.
    """
    found = {row[at] for _number, row in layout.body[:_SAMPLE] if at < len(row)}
    return {cells.yes_or_no(c) for c in found if cells.yes_or_no(c) or not cells.is_blank(c)}


def _doubt_about_exits(layout: Layout, settled: Collection[int] = ()) -> str:
    """Return a question about a column that may say who has left, or "" if none is in doubt.

    The columns in `settled` are skipped, since a user has looked at them.
    """
    for at, heading in enumerate(layout.headings):
        if at in settled or at in layout.roles or headings.role(heading):
            continue
        has_flags = headings.may_say_who_left(heading) and _answers(layout, at) - {None}
        has_dates = headings.sounds_gone(heading) and headings.kind(layout.sample(at)) == "date"
        if has_flags or (has_dates and not layout.having("left_at")):
            return _("“%s” may say who has left. Choose what it holds.") % heading
    for at in set(layout.having("left_at")).difference(settled):
        if headings.is_end_of_contract(layout.headings[at]) and not layout.says_who_left:
            message = _("A contract can be renewed. Say whether “%s” is the last day.")
            return message % layout.headings[at]
    return ""


def _widen_name(layout: Layout, first: int) -> None:
    """Add up to two more columns to the full name, if its heading was merged across them.

    A merged heading is stored in its first column, and the others have none.
    """
    for at in range(first + 1, min(first + 3, len(layout.headings))):
        is_part = all(_mostly(layout.sample(each), _NAME_PART) for each in (first, at))
        if layout.headings[at] or at in layout.roles or not is_part:
            return
        layout.roles[at] = "full_name"


def _mostly(sample: list[Any], pattern: re.Pattern[str]) -> bool:
    return sum(bool(pattern.fullmatch(cells.text(cell))) for cell in sample) * 2 > len(sample)


def _by_content(layout: Layout, wanted: Collection[str]) -> None:
    whole = [row for row in layout.body[:_SAMPLE] if any(map(headings.is_phone, row[1]))]
    listed = Layout(layout.sheet, 0, layout.headings, whole, {})
    kinds = [headings.kind(listed.sample(at)) for at in range(len(layout.headings))]
    phones, dates, reasons, words = (
        [at for at, found in enumerate(kinds) if found == kind]
        for kind in ("phone", "date", "reason", "words")
    )
    are_dates_clear = _are_periods(listed, dates)
    if len(dates) == 2:
        dates = [one for one, other in permutations(dates) if not _is_birthday(listed, one, other)]
    in_three = len(words) == 3 and all(" " not in cells.text(c) for c in listed.sample(words[0]))
    guess = [
        *zip(phones, ["phone"], strict=False),
        *zip(words, NAME_COLUMNS[1:] if in_three else NAME_COLUMNS[:1], strict=False),
        *zip(dates, ["joined_at", "left_at"] if "joined_at" in wanted else [], strict=False),
        *zip(reasons, ["reason"], strict=False),
    ]
    layout.roles = {at: role for at, role in guess if role in wanted}
    has_odd_dates = "joined_at" in wanted and not are_dates_clear
    if len(phones) > 1 or (len(words) > 1 and not in_three) or has_odd_dates:
        layout.doubt = _unclear()


def _are_periods(listed: Layout, dates: list[int]) -> bool:
    """Return whether it is safe to assume that these columns are the first and the last day."""
    top = listed.sheet.rows[0][1]
    is_headed = any(at < len(top) and headings.kind([top[at]]) == "words" for at in dates)
    has_birthday = any(_is_birthday(listed, *pair) for pair in permutations(dates[:2], 2))
    return len(dates) <= 2 and not (is_headed or has_birthday)


def _is_birthday(listed: Layout, born: int, other: int) -> bool:
    gaps = []
    for _number, row in listed.body:
        with suppress(ValidationError, IndexError):
            one, two = (cells.wall_clock(row[at], cells.DAY_FIRST).date() for at in (born, other))
            gaps.append(two - one)
    return sum(gap >= YOUNGEST for gap in gaps) * 2 > len(gaps)


def _unclear() -> str:
    return _("It is not clear which column is which. Choose them, or add a row of headings.")


def _same(layout: Layout, one: int, other: int) -> str:
    both = {"one": layout.name_of(one), "other": layout.name_of(other)}
    return _("“%(one)s” and “%(other)s” mean the same. Choose one.") % both
