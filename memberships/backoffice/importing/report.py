"""What each row will become, or became, as a page shows it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from django.core.paginator import Paginator
from django.http import FileResponse, HttpRequest, HttpResponseBase
from django.utils.translation import gettext as _
from django.utils.translation import ngettext_lazy

from memberships.backoffice import components, exporting
from memberships.backoffice.components import Link, Panel, badge
from memberships.backoffice.site import AdminRequest
from memberships.formats import NOTHING, day
from memberships.models import ImportRow, StaffImport
from memberships.models.imports import Outcome, Stage
from memberships.spreadsheets import exports
from memberships.spreadsheets.writing import write
from memberships.vocabulary import LeaveReason

_PAGE = 100
_TONES: dict[str, str] = {Outcome.ERROR: "bad", Outcome.PASSED_OVER: "warn"}
_TONES |= dict.fromkeys([Outcome.INVITED, Outcome.FILLED, Outcome.PAST], "good")
_EITHER: dict[str, Any] = {
    Outcome.ALREADY_INVITED: ngettext_lazy(
        "%d person has an invitation already.", "%d people have an invitation already."
    ),
    Outcome.UNCHANGED: ngettext_lazy(
        "%d row is recorded already.", "%d rows are recorded already."
    ),
    Outcome.PASSED_OVER: ngettext_lazy("%d row is passed over.", "%d rows are passed over."),
    Outcome.ERROR: ngettext_lazy("%d row has an error.", "%d rows have errors."),
}
_PLANNED = _EITHER | {
    Outcome.INVITED: ngettext_lazy("%d person will be invited.", "%d people will be invited."),
    Outcome.FILLED: ngettext_lazy("%d card will be filled in.", "%d cards will be filled in."),
    Outcome.PAST: ngettext_lazy("%d past period will be added.", "%d past periods will be added."),
}
_DONE = _EITHER | {
    Outcome.INVITED: ngettext_lazy("%d person was invited.", "%d people were invited."),
    Outcome.FILLED: ngettext_lazy("%d card was filled in.", "%d cards were filled in."),
    Outcome.PAST: ngettext_lazy("%d past period was added.", "%d past periods were added."),
}


def stored_rows(job: StaffImport) -> list[ImportRow]:
    return list(ImportRow.objects.filter(job=job).defer("cells").order_by("id"))


def counts(outcomes: Iterable[str]) -> dict[Any, object]:
    found = Counter(outcomes)
    return {each.label: found[each] for each in Outcome if found[each]}


def summary(outcomes: Iterable[str], *, is_done: bool) -> str:
    found, sentences = Counter(outcomes), _DONE if is_done else _PLANNED
    return " ".join(sentences[each] % found[each] for each in Outcome if found[each])


def panel(request: HttpRequest, title: Any, rows: Sequence[ImportRow]) -> Panel:
    """What needs a look comes first: errors, foreign numbers, and rows that are passed over."""

    def urgency(row: ImportRow) -> tuple[bool, ...]:
        is_foreign = bool(row.foreign_country)
        return row.outcome != Outcome.ERROR, not is_foreign, row.outcome != Outcome.PASSED_OVER

    page = Paginator(sorted(rows, key=urgency), _PAGE).get_page(request.GET.get("page"))
    turns = [
        Link(text, f"?page={page.number + step}")
        for text, step, exists in [
            (_("Previous rows"), -1, page.has_previous()),
            (_("Next rows"), 1, page.has_next()),
        ]
        if exists
    ]
    headings = [_("Row"), _("Phone"), _("Name"), _("Card"), _("Result")]
    return Panel(title, headings, [_line(row) for row in page], footer=turns)


def bad_rows(
    request: AdminRequest, job: StaffImport, headings: list[str], rows: Sequence[ImportRow]
) -> HttpResponseBase:
    bad = [row for row in rows if row.outcome == Outcome.ERROR]
    name, exporter = _("Bad rows"), exports.BadRows(headings)
    if job.stage == Stage.DRAFT and not job.is_long:  # Its rows are not stored yet.
        file = write("xlsx", exporter.headings(), exporter.lines(bad))
        return FileResponse(file, as_attachment=True, filename=f"{name}.xlsx")
    return exporting.answer(request, exporter, [row.id for row in bad], name, "xlsx")


def _line(row: ImportRow) -> list[Any]:
    number: list[Any] = [components.phone(row.phone)] if row.phone else []
    if row.foreign_country:
        number.append(badge(row.foreign_country, "warn"))
    card = row.fields
    days = [day(d) for d in (row.first_day, row.last_day) if d]
    reason = card.get("end_reason")
    facts = [" – ".join(days), reason and str(LeaveReason(reason).label)]
    facts += [card.get("personnel_number"), card.get("office")]
    outcome = badge(row.get_outcome_display(), _TONES.get(row.outcome, ""))
    return [
        row.number,
        number,
        row.full_name or NOTHING,
        ", ".join(filter(None, facts)) or NOTHING,
        [outcome, row.message] if row.outcome else NOTHING,
    ]
