"""The second step's form: every guess about the file, for the manager to change."""

from typing import Any

from django import forms
from django.utils.text import Truncator
from django.utils.translation import gettext_lazy as _

from memberships.backoffice.forms import Form
from memberships.backoffice.importing.draft import Draft
from memberships.errors import Refusal
from memberships.pages.formats import NOTHING
from memberships.spreadsheets import cells, meanings, staff
from memberships.spreadsheets.choices import DATE_ORDERS, Choices, Column, Meaning
from memberships.spreadsheets.formats.grid import letter
from memberships.spreadsheets.reading import ROWS_ABOVE_DATA

_SHOWN_ROWS, _SHOWN_PHRASES, _SHOWN_COLUMNS = 5, 200, 500


class ColumnsForm(Form):
    def __init__(self, *, draft: Draft, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.draft, found = draft, draft.layout
        if len(draft.sheets) > 1:
            names = [(sheet.name, sheet.name) for sheet in draft.sheets]
            self._choice("sheet", _("Sheet"), names, found.sheet.name)
        if found.header_row >= 0:
            top = [
                (number, f"{number}: {_short(' '.join(map(cells.text, row)), 60)}")
                for number, row in found.sheet.rows[:ROWS_ABOVE_DATA]
            ]
            options = [(0, _("There is none")), *top]
            self._choice("header_row", _("The row of headings"), options, found.header_row)
        orders = [("", _("As the file shows")), *DATE_ORDERS.items()]
        self._choice("date_order", _("Dates are written as"), orders, draft.choices.date_order)
        if found.sheet.hidden:
            self.fields["hidden_rows"] = forms.BooleanField(
                label=_("Read the hidden rows too (%d)") % len(found.sheet.hidden),
                required=False,
                initial=draft.choices.hidden_rows,
            )
        filled = (at for at in range(len(found.headings)) if at in found.roles or found.sample(at))
        self.places = list(filled)[:_SHOWN_COLUMNS]
        roles = [pair for pair in Column.choices if pair[0] in staff.COLUMNS]
        for at in self.places:
            label = f"{letter(at)}: {_short(found.headings[at], 40)}".removesuffix(": ")
            self._choice(f"column_{at}", label, roles, found.roles.get(at, Column.SKIP))
        self.phrases = phrases_of(draft)
        for n, (phrase, (role, count)) in enumerate(self.phrases.items()):
            label = (
                f"“{_short(phrase, 80)}” ({count})"
                if phrase
                else _("No reason is given (%d)") % count
            )
            meant = draft.choices.meanings.get(phrase) or meanings.guess(role, phrase) or ""
            self._choice(f"meaning_{n}", label, [("", NOTHING), *Meaning.choices], meant)

    def main_fields(self) -> list[forms.BoundField]:
        return [each for each in self if not each.name.startswith(("column_", "meaning_"))]

    def column_fields(self) -> list[forms.BoundField]:
        return [self[f"column_{at}"] for at in self.places]

    def meaning_fields(self) -> list[forms.BoundField]:
        return [each for each in self if each.name.startswith("meaning_")]

    def first_rows(self) -> list[list[str]]:
        return [
            [_short(staff.as_typed(row[at]), 60) if at < len(row) else "" for at in self.places]
            for _number, row in self.draft.layout.body[:_SHOWN_ROWS]
        ]

    def choices(self) -> Choices:
        """Another sheet or header has other columns, so the choices for these do not carry over."""
        data, found = self.cleaned_data, self.draft.layout
        sheet = data.get("sheet") or found.sheet.name
        if sheet != found.sheet.name:
            return Choices(sheet=sheet)
        header_row = int(data["header_row"]) if data.get("header_row") else found.header_row
        if header_row != found.header_row:
            return Choices(sheet=sheet, header_row=header_row)
        meant = {phrase: data[f"meaning_{n}"] for n, phrase in enumerate(self.phrases)}
        return Choices(
            sheet=sheet,
            header_row=header_row,
            columns={at: data[f"column_{at}"] or Column.SKIP for at in self.places},
            date_order=data["date_order"],
            meanings={phrase: meaning for phrase, meaning in meant.items() if meaning},
            hidden_rows=data.get("hidden_rows", False),
        )

    def _choice(self, name: str, label: Any, options: list[Any], initial: object) -> None:
        self.fields[name] = forms.ChoiceField(
            label=label, choices=options, initial=initial, required=False
        )


def phrases_of(draft: Draft) -> dict[str, tuple[str, int]]:
    """The most frequent, each with its column's role and its count."""
    try:
        counted = meanings.phrases(draft.table).most_common(_SHOWN_PHRASES)
    except Refusal:
        return {}
    found: dict[str, tuple[str, int]] = {}
    for (role, phrase), count in counted:
        found.setdefault(phrase, (role, count))
    return found


def _short(text: str, length: int) -> str:
    return Truncator(text).chars(length)
