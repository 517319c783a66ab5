"""Those who work here, and whom a staff list has as dismissed or does not have at all."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from uuid import UUID

from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from memberships import queries
from memberships.access import MANAGE_USERS
from memberships.backoffice.base import components
from memberships.backoffice.base.components import Panel, url
from memberships.backoffice.base.pages import TickedPage
from memberships.backoffice.base.statuses import link_to, status_of
from memberships.backoffice.exits.several import TerminateMany
from memberships.backoffice.importing import report
from memberships.errors import Refusal
from memberships.importing import comparison, draft_reading
from memberships.lib import names
from memberships.lib.formats import NOTHING
from memberships.models import Card, CardFields, ImportRow, StaffImport
from memberships.models.imports import Outcome

_DISMISSED = _("Dismissed in the file, still working here")
_ABSENT = _("Working here, absent from the file")
_ABSENT_SHOWN = 50
_HEADINGS = [_("Terminate"), _("Name"), _("Phone"), _("Status")]


@dataclass(frozen=True)
class Group:
    """A form of its own, which leads to the page that terminates."""

    panels: list[Panel]
    address: str
    has_ticks: bool

    @property
    def is_long(self) -> bool:
        return len(self.panels[0].rows) > TickedPage.most


class WithLeavers:
    """For a step that shows the comparison. Its template asks for each group."""

    request: Any
    job: StaffImport
    rows: Any

    def dismissed(self) -> Group | None:
        rows = [row for row in self.rows if row.outcome == Outcome.DISMISSED]
        page, page_links = report.paged(self.request, "dismissed", rows, TerminateMany.most)
        cards = queries.cards(self.request.rights).in_bulk([row.matched_id for row in page])
        lines = [_dismissal(cards[row.matched_id], row) for row in page]
        title = f"{_DISMISSED}: {len(rows)}"
        panel = Panel(title, [*_HEADINGS, _("In the file")], lines, footer=page_links or "")
        return self._group(panel, any(not card.listed_until for card in cards.values()))

    def absent(self) -> Group | None:
        cards = comparison.absent(self.request.rights, self.rows)
        page, page_links = report.paged(self.request, "absent", cards.only("id"), _ABSENT_SHOWN)
        shown = queries.cards(self.request.rights).filter(id__in=[card.id for card in page])
        lines = [
            [*_person(card, is_ticked=False), card.office_name or NOTHING]
            for card in shown.order_by("search_name", "id")
        ]
        title = f"{_ABSENT}: {page.paginator.count}"
        return self._group(
            Panel(title, [*_HEADINGS, _("Office")], lines, footer=page_links or ""), True
        )

    def _group(self, panel: Panel, has_ticks: bool) -> Group | None:
        address = url("import_terminate", self.job.company_id, self.job.id)
        return Group([panel], address, has_ticks) if panel.rows else None


def _dismissal(card: Any, row: ImportRow) -> list[Any]:
    """A row that has only the phone of this person is not ticked, and shows its own name."""
    other_name = [] if names.are_same(row.full_name, card.full_name) else [row.full_name]
    is_ticked = not names.are_unrelated(row.full_name, card.full_name)
    told = components.lines(filter(None, [*other_name, report.facts_of(row)]))
    return [*_person(card, is_ticked=is_ticked), told]


def _person(card: Any, *, is_ticked: bool) -> list[Any]:
    box = '<input type="checkbox" name="id" value="{}" aria-label="{}" {}>'
    tick = format_html(box, card.membership_id or card.id, card, "checked" * is_ticked)
    name = link_to(card)
    return [
        NOTHING if card.listed_until else tick,
        name,
        components.phone(card.phone),
        status_of(card),
    ]


class TerminateListed(TerminateMany):
    """The usual page, with each one's last day and reason from the file."""

    needs = MANAGE_USERS

    def load(self, job_id: UUID) -> None:  # type: ignore[override]
        self.job = queries.one(report.jobs(self.request.rights).filter(id=job_id))
        self.import_id = job_id
        super().load()

    @cached_property
    def dismissals(self) -> Mapping[UUID | None, ImportRow]:
        """By card. Of two rows about one person, the later dismissal counts."""
        rows = report.stored_rows(self.job)
        dismissed = [row for row in rows if row.outcome == Outcome.DISMISSED]
        dismissed.sort(key=lambda row: row.card.get("ended_on", ""))
        return {row.matched_id: row for row in dismissed}

    def _in_file(self, card: Card) -> str:
        row = self.dismissals.get(card.id)
        return report.facts_of(row) if row else NOTHING

    def back_url(self) -> str:
        return report.address(self.job)

    def get_form(self, form_class: Any = None) -> Any:
        form = super().get_form()
        if any(card.id in self.dismissals for card in self.ticked):  # They have already gone.
            form.fields["when"].choices = form.fields["when"].choices[:1]
        return form

    def revision(self) -> object:
        return list(map(self._in_file, self.ticked))

    def intro(self) -> list[Any]:
        return [
            *super().intro(),
            _("Each card gets the last day and the reason that the file has."),
        ]

    def panels(self) -> list[Panel]:
        [usual] = super().panels()
        rows = [[*row, self._in_file(m)] for row, m in zip(usual.rows, self.ticked, strict=True)]
        return [Panel(usual.title, [*usual.headings, _("In the file")], rows)]

    def act(self, *args: Any, **details: Any) -> Any:
        answer = super().act(*args, **details)
        with suppress(Refusal):  # They may have just terminated themselves.
            draft_reading.brought_up_to_date(self.request.caller, self.job)
        return answer

    def on_paper(self) -> dict[UUID, CardFields]:
        rows = {card.id: self.dismissals.get(card.id) for card in self.working}
        return {id_: _end_of(row) for id_, row in rows.items() if row}


def _end_of(row: ImportRow) -> Any:
    given: Any = row.fields
    return {
        name: given[name] for name in ("ended_on", "end_reason", "left_because") if given.get(name)
    }
