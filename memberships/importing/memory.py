"""An agency's earlier choices, for a file that is laid out like an earlier one."""

from collections.abc import Iterator
from uuid import UUID

import msgspec

from memberships.models import ImportMemory
from memberships.spreadsheets import cells, headings, layout
from memberships.spreadsheets.choices import Choices, Column, digest
from memberships.spreadsheets.formats.grid import Sheet
from memberships.spreadsheets.reading import ROWS_ABOVE_DATA

LAYOUTS, MEANINGS = 20, 1000
_NEWER_ROLES = (Column.EMAIL, Column.IS_ACTIVE, Column.HAS_LEFT)


class Layout(msgspec.Struct, frozen=True):
    """A remembered layout of a file. It holds hashes, and none of the file's own words."""

    key: str
    """The hash of the headings."""
    is_header: bool
    """Whether those headings were a header, rather than a row that the manager kept as data."""
    sheet: str
    sheets: str
    columns: list[tuple[int, str]]
    date_order: str
    hidden_rows: bool
    has_groups: bool | None = None
    knows_all_roles: bool = False
    """False if an older release saved it, which skipped the columns for `_NEWER_ROLES`."""


def recall(company_id: UUID, sheets: list[Sheet], given: Choices) -> Choices:
    """Return `given`, filled in with the agency's remembered meanings and a matching layout.

    A layout is used only if `given` has no columns, hints or header row of its own.
    """
    if (memory := ImportMemory.objects.filter(company=company_id).first()) is None:
        return given
    given = msgspec.structs.replace(given, remembered=dict(memory.meanings))
    if given.columns or given.hints or given.header_row is not None:
        return given
    named = [sheet for sheet in sheets if given.sheet in (None, sheet.name)]
    tops = [(key, sheet, row) for sheet in named for key, row in _possible_headers(sheet)]
    for known in msgspec.convert(memory.layouts, list[Layout]):
        alike = {sheet.name: row for key, sheet, row in reversed(tops) if key == known.key}
        if len(alike) > 1 and known.sheets == _of_names(
            sheets
        ):  # A new sheet may be the new month.
            alike = {name: row for name, row in alike.items() if digest(name) == known.sheet}
        if len(alike) == 1:
            [(name, row)] = alike.items()
            [sheet] = (each for each in sheets if each.name == name)
            width = max(len(found) for _number, found in sheet.rows)
            columns = {at: role for at, role in known.columns if at < width}
            if known.is_header and not known.knows_all_roles:
                guessed = layout.find([sheet], _NEWER_ROLES, Choices(header_row=row)).roles
                skipped = (at for at in guessed if columns.get(at, Column.SKIP) == Column.SKIP)
                columns |= {at: guessed[at] for at in skipped if guessed[at] in _NEWER_ROLES}
            return msgspec.structs.replace(
                given,
                sheet=name,
                header_row=row if known.is_header else 0,
                columns=columns,
                has_groups=known.has_groups,
                date_order=given.date_order or known.date_order,
                hidden_rows=given.hidden_rows or known.hidden_rows,
            )
    return given


def learn(
    memory: ImportMemory,
    sheets: list[Sheet],
    found: layout.Layout,
    chosen: Choices,
    meanings: dict[str, str | None],
) -> None:
    """Add the chosen layout and meanings to `memory`, without saving it.

    `meanings` has each phrase that was shown, with None for one whose meaning would be guessed.
    """
    shown = {digest(words): meaning for words, meaning in meanings.items()}
    older = [pair for pair in memory.meanings if pair[0] not in shown]
    memory.meanings = [*([key, meant] for key, meant in shown.items() if meant), *older][:MEANINGS]
    top = found.header_row or found.sheet.rows[0][0]
    for key in [key for key, row in _possible_headers(found.sheet) if row == top]:
        latest = Layout(
            key,
            bool(found.header_row),
            digest(found.sheet.name),
            _of_names(sheets),
            [(at, str(role)) for at, role in chosen.columns.items() if _was_seen(found, at, role)],
            chosen.date_order,
            chosen.hidden_rows,
            chosen.has_groups,
            knows_all_roles=True,
        )
        others = [each for each in memory.layouts if each["key"] != key]
        memory.layouts = [msgspec.to_builtins(latest), *others][:LAYOUTS]


def _was_seen(found: layout.Layout, at: int, role: str) -> bool:
    """Return whether the choice for this column is worth remembering.

    Skipping a column that may say who has left is not, if the column was empty.
    """
    heading = found.headings[at]
    is_open = headings.may_say_who_left(heading) and not headings.role(heading)
    return not (role == Column.SKIP and is_open and not found.sample(at))


def _possible_headers(sheet: Sheet) -> Iterator[tuple[str, int]]:
    """Yield the hash and the number of each row above the first phone. Free text has none."""
    for index, (number, row) in enumerate(sheet.rows[:ROWS_ABOVE_DATA]):
        if number < 0 or any(map(headings.is_phone, row)):
            return
        names = map(cells.letters, layout.header_at(sheet.rows, index)[0])
        yield digest("|".join(names).rstrip("|")), number


def _of_names(sheets: list[Sheet]) -> str:
    return digest("|".join(sheet.name for sheet in sheets))
