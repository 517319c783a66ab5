"""The form of the import's second step, where the manager corrects PIN's guesses about the file."""

from typing import Any

import msgspec
from django import forms
from django.utils.translation import gettext_lazy as _

from memberships.backoffice.base.forms import Form
from memberships.importing import staff_file
from memberships.importing.draft import Outline, short
from memberships.lib import names, positions
from memberships.lib.formats import NOTHING
from memberships.spreadsheets.choices import DATE_ORDERS, Choices, Column, Meaning
from memberships.spreadsheets.formats.grid import letter


class ColumnsForm(Form):
    def __init__(
        self,
        *,
        outline: Outline,
        chosen: Choices,
        offices: list[str],
        agent_positions: list[str] | None,
        **kwargs: Any,
    ) -> None:
        """`agent_positions` is the agency's list, or None for a manager who may not change it."""
        super().__init__(**kwargs)
        self.outline = outline
        if len(outline.sheets) > 1:
            self._choice("sheet", _("Sheet"), [(n, n) for n in outline.sheets], outline.sheet)
        if outline.header_row >= 0:
            top = [(number, f"{number}: {text}") for number, text in outline.top_rows]
            options = [(0, _("There is none")), *top]
            self._choice("header_row", _("The row of headings"), options, outline.header_row)
        orders = [("", _("As the file shows")), *DATE_ORDERS.items()]
        self._choice("date_order", _("Dates are written as"), orders, outline.date_order)
        if offices:
            named = [("", NOTHING), *((name, name) for name in offices)]
            self._choice("office", _("Office, for those who have none"), named, chosen.office)
        if outline.hidden_rows:
            self.fields["hidden_rows"] = forms.BooleanField(
                label=_("Read the hidden rows too (%d)") % outline.hidden_rows,
                required=False,
                initial=outline.reads_hidden,
            )
        if outline.lone_titles and len(outline.columns) > 1:
            self.fields["has_groups"] = forms.BooleanField(
                label=_("A row with a lone title is the office of those under it"),
                required=False,
                initial=outline.has_groups,
            )
        self.fields["invite_again"] = forms.BooleanField(
            label=_("Count even those who declined, were revoked or have left as new agents"),
            required=False,
            initial=chosen.invite_again,
        )
        if outline.positions and agent_positions is not None:
            self._listed = agent_positions
            self.fields["positions"] = forms.MultipleChoiceField(
                label=_("Positions that are agents"),
                required=False,
                choices=[(each, each) for each in outline.positions],
                initial=[p for p in outline.positions if positions.is_agents(p, agent_positions)],
                widget=forms.CheckboxSelectMultiple,
            )
        roles = [pair for pair in Column.choices if pair[0] in staff_file.COLUMNS]
        for at, role in outline.columns:
            label = f"{letter(at)}: {short(outline.headings[at], 40)}".removesuffix(": ")
            self._choice(f"column_{at}", label, roles, role)
        for n, phrase in enumerate(outline.phrases):
            label = (
                f"“{short(phrase.text, 80)}” ({phrase.count})"
                if phrase.text
                else _("Leavers with no reason given (%d)") % phrase.count
            )
            self._choice(
                f"meaning_{n}", label, [("", NOTHING), *Meaning.choices], phrase.meaning or ""
            )

    def main_fields(self) -> list[forms.BoundField]:
        return [each for each in self if not each.name.startswith(("column_", "meaning_"))]

    def column_fields(self) -> list[forms.BoundField]:
        return [each for each in self if each.name.startswith("column_")]

    def meaning_fields(self) -> list[forms.BoundField]:
        return [each for each in self if each.name.startswith("meaning_")]

    def choices(self) -> Choices:
        """Return the manager's choices of how to read the file.

        If the sheet was changed, the columns' roles are dropped, since it has other columns. If the
        header row was changed, the roles are guessed again, and a column keeps its role only if its
        new heading suggests none.
        """
        data, found = self.cleaned_data, self.outline
        meant = {phrase.text: data[f"meaning_{n}"] for n, phrase in enumerate(found.phrases)}
        columns = {at: data[f"column_{at}"] or Column.SKIP for at, _role in found.columns}
        choices = Choices(
            sheet=data.get("sheet") or found.sheet,
            date_order=data["date_order"],
            meanings={phrase: meaning for phrase, meaning in meant.items() if meaning},
            hidden_rows=data.get("hidden_rows", False),
            office=data.get("office", ""),
            has_groups=data.get("has_groups"),
            invite_again=data["invite_again"],
        )
        if choices.sheet != found.sheet:
            return choices
        header_row = int(data["header_row"]) if data.get("header_row") else found.header_row
        if header_row != found.header_row:
            hints = {at: role for at, role in columns.items() if role != Column.SKIP}
            return msgspec.structs.replace(choices, header_row=header_row, hints=hints)
        return msgspec.structs.replace(choices, header_row=header_row, columns=columns)

    def agent_positions(self) -> list[str] | None:
        """Return the agency's new list of agents' positions, or None if the ticks are unchanged."""
        if "positions" not in self.changed_data:
            return None
        shown = set(map(names.key, self.outline.positions))
        others = [each for each in self._listed if names.key(each) not in shown]
        # An empty list would mean that nothing has been chosen, and admit them all again.
        return others + self.cleaned_data["positions"] or [str(_("Agent"))]

    def _choice(self, name: str, label: Any, options: list[Any], initial: object) -> None:
        self.fields[name] = forms.ChoiceField(
            label=label, choices=options, initial=initial, required=False
        )
