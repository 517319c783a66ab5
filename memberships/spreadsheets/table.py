"""Finds the table in a file, and which of its columns is which."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import IO, Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from memberships.spreadsheets import cells, reading
from memberships.spreadsheets.reading import ROWS_ABOVE_DATA, Limits, Row, unreadable

NAME_COLUMNS = ("full_name", "last_name", "first_name", "middle_name")

# Matched against `cells.letters`, in this order.
_HEADINGS = {
    "work_phone": r"(рабочий|городской|домашний)(тел|телефон)|телефонрабочий|(work|office)phone",
    "phone": r"контакты?|(номер|контактный|личный|моб(ильный)?|сот(овый)?)*"
    r"(тел|телефон|телефона|моб|мобильный|мобильного|сотовый)"
    r"(моб|мобильный|сотовый|личный|агента|сотрудника)?|(мобильный|контактный)номер"
    r"|(mobile|cell|contact)?(tel|telephone|phone|mobile|cell)(number|no)?",
    "full_name": r"(фио|фамилияимя(отчество)?|имяи?фамилия|полноеимя)(агента|сотрудника)?"
    r"|агент|сотрудник|риелтор|риэлтор|fullname|(agent|employee)(name)?",
    "last_name": r"фамилия|surname|(last|family)name",
    "first_name": r"имя(и?отчество)?|(first|given)?name",
    "middle_name": r"отчество|patronymic|middlename",
    "joined_at": r"(дата)?(приема|найма|вступления|начала|трудоустройства)(наработу|работы)?"
    r"|принята?|начало(работы)?|работаетс|joined(at|on)?|(join|hire|start)d?(date)?|datejoined",
    "left_at": r"(дата)?(увольн|увольнени[яе]|ухода|выхода|окончания)(работы)?"
    r"|уволена?|окончание(работы)?"
    r"|left(at|on)?|(leave|leaving|exit|end|termination)(date)?|dateleft",
    "reason": r"причина(ухода|увольнения|выхода)?|(leave|exit)?reason(forleaving)?",
    "joined_exactly": r"началоточно|joinedexact",
    "left_exactly": r"окончаниеточно|leftexact",
}


@dataclass(frozen=True)
class Record:
    row: int
    values: dict[str, Any]
    """By column. One that the table lacks is absent."""
    is_ragged: bool = False
    unread: Sequence[Any] = ()

    def name(self) -> str:
        parts = NAME_COLUMNS[:1] if self.values.get("full_name") else NAME_COLUMNS[1:]
        return cells.name(*(self.values.get(part, "") for part in parts))

    def phone(self) -> str:
        if self.is_ragged:
            raise ValidationError(
                _("This row has more cells than the header. Is there a separator inside a cell?")
            )
        return cells.phone(self.values["phone"])


@dataclass(frozen=True)
class Table:
    columns: dict[str, int]
    rows: list[Row]
    width: int
    unused: list[str]
    """The headings of the other columns."""

    def __iter__(self) -> Iterator[Record]:
        for number, row in self.rows:
            values = {name: row[at] if at < len(row) else "" for name, at in self.columns.items()}
            unread = [cell for at, cell in enumerate(row) if at not in self.columns.values()]
            yield Record(number, values, any(map(cells.text, row[self.width :])), unread)


def read(file: IO[bytes], limits: Limits, wanted: Collection[str]) -> Table:
    sheets = [(name, rows) for name, rows in reading.read(file, limits) if rows]
    if not sheets:
        raise unreadable(_("The file is empty."))
    tables = {
        name: table
        for name, rows in sheets
        if (table := _with_header(rows, wanted) or _without_header(rows, wanted))
    }
    if not tables:
        raise unreadable(_("No column of phone numbers was found. Head it “Phone”."))
    if len(tables) > 1:
        raise unreadable(_("Several sheets hold a list: %s. Keep one.") % ", ".join(tables))
    [table] = tables.values()
    if not table.rows:
        raise unreadable(_("There are no rows under the header."))
    if len(table.rows) > limits.rows:
        raise limits.too_many_rows()
    return table


def _heading(cell: Any) -> str | None:
    word = cells.letters(re.sub(r"\((?!точно|exact).*\)", "", cells.text(cell)))
    if len(re.findall(r"\d", cells.text(cell))) > 2:  # such as "тел. 8 999 …"
        return None
    return next((name for name, words in _HEADINGS.items() if re.fullmatch(words, word)), None)


def _with_header(rows: list[Row], wanted: Collection[str]) -> Table | None:
    for index, (number, row) in enumerate(rows[:ROWS_ABOVE_DATA]):
        names = [_heading(cell) for cell in row]
        if "phone" not in names:  # A work phone counts only where there is no other.
            names = ["phone" if name == "work_phone" else name for name in names]
        if "phone" not in names or _holds_phone(row):
            continue
        columns: dict[str, int] = {}
        for at, name in enumerate(names):
            if name in columns:
                message = _("Row %(row)d: “%(one)s” and “%(other)s” mean the same. Keep one.")
                both = {"one": cells.text(row[columns[name]]), "other": cells.text(row[at])}
                raise unreadable(message % {"row": number, **both})
            if name and name in wanted:
                columns[name] = at
        body = [(n, other) for n, other in rows[index + 1 :] if other != row]  # a repeated header
        others = (cells.text(cell) for at, cell in enumerate(row) if at not in columns.values())
        return Table(columns, body, len(row), list(filter(None, others)))
    return None


def _without_header(rows: list[Row], wanted: Collection[str]) -> Table | None:
    """Columns are told by their content."""
    with_phones = (n for n, (_, row) in enumerate(rows[:ROWS_ABOVE_DATA]) if _holds_phone(row))
    if (start := next(with_phones, None)) is None:
        return None
    width = max(len(row) for _, row in rows[start:])
    kinds: dict[str, list[int]] = {kind: [] for kind in _CONTENT}
    samples = [
        [row[at] for _, row in rows[start:][:200] if at < len(row) and not cells.is_blank(row[at])]
        for at in range(width)
    ]
    for at, sample in enumerate(samples):
        for kind, test in _CONTENT.items():
            if sum(map(test, sample)) * 2 >= len(sample) > 0:
                kinds[kind].append(at)
                break
    words = kinds["words"]
    is_name_in_three = len(words) == 3 and all(" " not in cells.text(c) for c in samples[words[0]])
    is_plain = len(kinds["phone"]) == 1 and (len(words) < 2 or is_name_in_three)
    if not is_plain or ("joined_at" in wanted and len(kinds["date"]) > 2):
        raise unreadable(_("It is not clear which column is which. Add a row of headings."))
    columns = {
        "phone": kinds["phone"][0],
        **dict(zip(NAME_COLUMNS[1:] if is_name_in_three else NAME_COLUMNS, words, strict=False)),
        **dict(zip(["joined_at", "left_at"], kinds["date"], strict=False)),
        **dict(zip(["reason"], kinds["reason"], strict=False)),
    }
    # Above the first phone, only a title is passed over. Any other row is reported.
    body = [line for line in rows[:start] if not _is_title(line[1])] + rows[start:]
    return Table({name: at for name, at in columns.items() if name in wanted}, body, width, [])


def _is_title(row: list[Any]) -> bool:
    """One cell of words, and not a person's name."""
    first, *others = filter(None, map(cells.text, row))
    return not others and bool(cells.letters(first)) and not (first.istitle() and " " in first)


def _reads_as(reader: Callable[[Any], object]) -> Callable[[Any], bool]:
    def test(cell: Any) -> bool:
        try:
            reader(cell)
        except ValidationError:
            return False
        return True

    return test


_CONTENT = {
    "phone": _reads_as(cells.phone),
    "date": lambda cell: bool(re.match(r"\d{1,4}[./-]\d\d?[./-]\d", cells.text(cell))),
    "reason": _reads_as(cells.reason),
    "words": lambda cell: bool(cells.letters(cell)) and not re.search(r"[\d@]", cells.text(cell)),
}


def _holds_phone(row: list[Any]) -> bool:
    return any(map(_CONTENT["phone"], row))
