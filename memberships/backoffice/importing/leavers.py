"""The people who still work here, but whom an imported staff list has as dismissed or omits."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any
from uuid import UUID

from django.utils import timezone
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from memberships import queries
from memberships.access import MANAGE_USERS
from memberships.backoffice.base import components
from memberships.backoffice.base.components import Link, Panel, url
from memberships.backoffice.base.pages import TickedPage
from memberships.backoffice.base.statuses import link_to, status_of
from memberships.backoffice.exits.several import TerminateMany
from memberships.backoffice.importing import report
from memberships.errors import Refusal
from memberships.importing import comparison, draft_reading
from memberships.lib import names
from memberships.lib.formats import NOTHING, day
from memberships.models import BatchLine, Card, CardFields, ImportRow, StaffImport
from memberships.models.imports import Outcome
from memberships.operations.terminate_many import ONLY_NOW, RESULT_LIFETIME

_DISMISSED = _("Dismissed in the file, still working here")
_ABSENT = _("Working here, absent from the file")
_LEAVING = _("Leaving later by the file, with no exit scheduled for that day")
_MOST_IN_ADDRESS = 100
_ABSENT_SHOWN = 50
_HEADINGS = [_("Terminate"), _("Name"), _("Phone"), _("Status")]


@dataclass(frozen=True)
class Group:
    """A table of people with checkboxes, in its own form, which opens the termination page."""

    panels: list[Panel]
    address: str

    @property
    def is_long(self) -> bool:
        return len(self.panels[0].rows) > TickedPage.most


class WithLeavers:
    """A mixin for the import steps that compare the file with the team.

    The template calls `dismissed`, `leaving` and `absent`.
    """

    request: Any
    job: StaffImport
    rows: Any

    def dismissed(self) -> Group | None:
        rows = [row for row in self.rows if row.outcome == Outcome.DISMISSED]
        page, page_links = report.paged(self.request, "dismissed", rows, TerminateMany.most)
        cards = queries.cards(self.request.rights).in_bulk([row.matched_id for row in page])
        lines = [self._dismissal(cards[row.matched_id], row) for row in page]
        title = f"{_DISMISSED}: {len(rows)}"
        panel = Panel(title, [*_HEADINGS, _("In the file")], lines, footer=page_links or "")
        return self._group(panel)

    def _dismissal(self, card: Any, row: ImportRow) -> list[Any]:
        if (chosen := self._chosen) is None:
            is_ticked = not (row.is_in_doubt or names.are_unrelated(row.full_name, card.full_name))
        else:
            is_ticked = str(card.id) in chosen
        other_name = [] if names.are_same(row.full_name, card.full_name) else [row.full_name]
        told = components.lines(filter(None, [*other_name, report.facts_of(row), row.message]))
        return [*_person(card, is_ticked=is_ticked), told]

    @cached_property
    def _chosen(self) -> set[str] | None:
        """Return the ids of the cards that a manager has ticked, or None if they have yet to.

        Once a manager has chosen, PIN ticks no other card by default.
        """
        if "ticked" in self.request.GET:
            return set(self.request.GET["ticked"].split())
        tried = BatchLine.objects.filter(batch__import_id=self.job.id)
        ids = set(map(str, tried.values_list("card", flat=True)))
        is_forgotten = self.job.created_at < timezone.now() - RESULT_LIFETIME
        return ids if ids or is_forgotten else None

    def leaving(self) -> list[Panel]:
        found = comparison.leaving(self.request.rights, self.request.agency, self.rows)
        page, page_links = report.paged(self.request, "leaving", found, _ABSENT_SHOWN)
        lines = [
            [link_to(card), status_of(card), day(row.leaves_on), _offer(card, row)]
            for row, card in page
        ]
        title = f"{_LEAVING}: {len(found)}"
        headings: list[Any] = [_("Name"), _("Status"), _("Last day"), _("Actions")]
        is_folded = len(found) > _ABSENT_SHOWN and "leaving" not in self.request.GET
        panel = Panel(title, headings, lines, footer=page_links or "", is_folded=is_folded)
        return [panel] if found else []

    def absent(self) -> Group | None:
        cards = comparison.absent(self.request.rights, self.rows, self.job.compared_at)
        page, page_links = report.paged(self.request, "absent", cards.only("id"), _ABSENT_SHOWN)
        shown = queries.cards(self.request.rights).filter(id__in=[card.id for card in page])
        lines = [
            [*_person(card, is_ticked=False), card.office_name or NOTHING]
            for card in shown.order_by("search_name", "id")
        ]
        title = f"{_ABSENT}: {page.paginator.count}"
        is_folded = len(lines) > report.FEW and "absent" not in self.request.GET
        headings, footer = [*_HEADINGS, _("Office")], page_links or ""
        return self._group(Panel(title, headings, lines, footer=footer, is_folded=is_folded))

    def _group(self, panel: Panel) -> Group | None:
        address = url("import_terminate", self.job.company_id, self.job.id)
        return Group([panel], address) if panel.rows else None


def _offer(card: Any, row: ImportRow) -> Any:
    if card.membership_id is None:
        return ONLY_NOW
    if card.leaves_at:
        return _("Their exit is scheduled for another day.")
    address = url("terminate", card.company_id, card.membership_id, last_day=row.leaves_on)
    return Link(_("Schedule the termination"), address)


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
    """The page that terminates several people, with each last day and reason from the file."""

    needs = MANAGE_USERS

    def load(self, job_id: UUID) -> None:  # type: ignore[override]
        self.job = queries.one(report.jobs(self.request.rights).filter(id=job_id))
        self.import_id = job_id
        super().load()

    @cached_property
    def dismissals(self) -> Mapping[UUID | None, ImportRow]:
        """Return the file's dismissal rows by card id. For someone with two, the later counts."""
        rows = report.stored_rows(self.job)
        dismissed = [row for row in rows if row.outcome == Outcome.DISMISSED]
        dismissed.sort(key=lambda row: row.card.get("ended_on", ""))
        return {row.matched_id: row for row in dismissed}

    def _in_file(self, card: Card) -> str:
        row = self.dismissals.get(card.id)
        return report.facts_of(row) if row else NOTHING

    def back_url(self) -> str:
        kept = self.ticked if len(self.ticked) <= _MOST_IN_ADDRESS else []
        return f"{report.address(self.job)}?ticked={'+'.join(str(card.id) for card in kept)}"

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
        listed = (card for card in self.working if card.id in self.dismissals)
        return {card.id: self._end_of(card) for card in listed}

    def _end_of(self, card: Card) -> Any:
        """Return the card fields that the file gives for this person's exit.

        If they left before their card's first day in PIN, this may include a new first day too.
        """
        given: Any = self.dismissals[card.id].fields
        end = {n: given[n] for n in ("ended_on", "end_reason", "left_because") if given.get(n)}
        is_before = end.get("ended_on", date.max) < card.days(self.request.agency.zone)[0]
        if is_before and (card.membership_id or card.started_on or "started_on" in given):
            end["started_on"] = given.get("started_on", end["ended_on"])
        return end
