"""Tables, summaries and downloads of what each imported row will become, or became."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.db.models.functions import Now
from django.http import HttpRequest, HttpResponseBase
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext_lazy

from memberships.access import Rights
from memberships.backoffice.base import components, exporting
from memberships.backoffice.base.components import Link, Panel, badge, url
from memberships.backoffice.base.site import AdminRequest
from memberships.exporting import exporters
from memberships.importing import comparison
from memberships.lib.formats import NOTHING, day
from memberships.models import Card, ImportRow, StaffImport
from memberships.models.imports import BAD, NEW, Outcome, Stage
from memberships.vocabulary import ExitGround
from outbox import db

_PAGE, _BAD_PAGE = 100, 20
FEW = 5
"""The most rows that a group shows unfolded, unless each of its rows needs a decision."""
_ORDER = {outcome: place for place, outcome in enumerate(Outcome.values)}
_TONES: dict[str, str] = dict.fromkeys(BAD, "bad") | {Outcome.PASSED_OVER: "warn"}
_TONES |= dict.fromkeys([Outcome.INVITED, Outcome.ADDED, Outcome.FILLED, Outcome.PAST], "good")
_GROUPS: dict[str, tuple[Any, Collection[str]]] = {
    "page": (gettext_lazy("Rows to correct"), BAD),
    "new": (gettext_lazy("In the file, not here"), NEW),
    "changed": (gettext_lazy("Another name, office or position"), [Outcome.FILLED]),
    "past": (gettext_lazy("Past periods"), [Outcome.PAST]),
    "rest": (gettext_lazy("Nothing is done with these"), [Outcome.PASSED_OVER, Outcome.UNCHANGED]),
}
"""Each group's title and outcomes, by the query parameter that holds its page number."""
_EITHER: dict[str, Any] = {
    Outcome.DISMISSED: ngettext_lazy(
        "%d person who works here is dismissed in the file.",
        "%d people who work here are dismissed in the file.",
    ),
    Outcome.CONFLICT: ngettext_lazy(
        "It is not clear whom %d row is about.", "It is not clear whom %d rows are about."
    ),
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
    Outcome.INVITED: ngettext_lazy("%d agent will get a card.", "%d agents will get a card."),
    Outcome.ADDED: ngettext_lazy(
        "%d person will get a card, and no SMS.", "%d people will get a card, and no SMS."
    ),
    Outcome.FILLED: ngettext_lazy("%d card will be filled in.", "%d cards will be filled in."),
    Outcome.PAST: ngettext_lazy("%d past period will be added.", "%d past periods will be added."),
}
_DONE = _EITHER | {
    Outcome.INVITED: ngettext_lazy(
        "%d agent got a card, and was invited.", "%d agents got a card, and were invited."
    ),
    Outcome.ADDED: ngettext_lazy(
        "%d person got a card, and no SMS.", "%d people got a card, and no SMS."
    ),
    Outcome.FILLED: ngettext_lazy("%d card was filled in.", "%d cards were filled in."),
    Outcome.PAST: ngettext_lazy("%d past period was added.", "%d past periods were added."),
}


def stored_rows(job: StaffImport) -> list[ImportRow]:
    """Return the import's rows. A dismissal that has since been carried out shows as unchanged."""
    rows = list(ImportRow.objects.filter(job=job).defer("cells").order_by("id"))
    if dismissed := [row for row in rows if row.outcome == Outcome.DISMISSED]:
        theirs = db.among("id", filter(None, (row.matched_id for row in dismissed)))
        working = set(Card.objects.filter(theirs, listed_until=None).values_list("id", flat=True))
        for row in (each for each in dismissed if each.matched_id not in working):
            row.outcome, row.message = Outcome.UNCHANGED, ""
    return rows


def counts(outcomes: Iterable[str]) -> dict[Any, object]:
    found = Counter(outcomes)
    return {each.label: found[each] for each in Outcome if found[each]}


def summary(outcomes: Iterable[str], *, is_done: bool) -> str:
    found, sentences = Counter(outcomes), _DONE if is_done else _PLANNED
    return " ".join(sentences[each] % found[each] for each in Outcome if found[each])


def panels(request: HttpRequest, rows: Sequence[ImportRow]) -> Iterator[Panel]:
    """Yield a panel for each group that has rows.

    A row that agrees with its card is shown only if it has a message.
    """
    told = [row for row in rows if row.message or row.outcome != Outcome.UNCHANGED]
    headings = [_("Row"), _("Phone"), _("Name"), _("Card"), _("Result")]
    for name, (title, outcomes) in _GROUPS.items():
        if group := [row for row in told if row.outcome in outcomes]:
            group.sort(key=lambda row: (not row.foreign_country, not row.message))
            page, page_links = paged(request, name, group, _BAD_PAGE if outcomes == BAD else _PAGE)
            is_folded = len(group) > FEW and outcomes != BAD and name not in request.GET
            lines = list(map(_line, page))
            title = f"{title}: {len(group)}"
            yield Panel(title, headings, lines, footer=page_links or "", is_folded=is_folded)


def paged(request: HttpRequest, name: str, rows: Any, size: int) -> tuple[Any, list[Link]]:
    """Return one page of the rows, and the links to the previous and next pages."""
    page = Paginator(rows, size).get_page(request.GET.get(name))
    page_links = [
        Link(text, f"?{name}={page.number + step}")
        for text, step, exists in [
            (_("Previous rows"), -1, page.has_previous()),
            (_("Next rows"), 1, page.has_next()),
        ]
        if exists
    ]
    return page, page_links


def download(
    request: AdminRequest, job: StaffImport, headings: list[str], rows: Sequence[ImportRow]
) -> HttpResponseBase | None:
    """Export the bad rows or the whole comparison if the request asks for it, or return None."""
    exporter: exporters.Exporter
    if "bad" in request.GET:
        name, exporter = _("Bad rows"), exporters.BadRows(headings)
        rows = [row for row in rows if row.outcome in BAD]
    elif "comparison" in request.GET:
        absent = comparison.absent(request.rights, rows, job.compared_at)
        ids = [str(id_) for id_ in absent.values_list("id", flat=True)]
        name, exporter = _("Comparison"), exporters.Comparison(ids)
        rows = sorted(rows, key=lambda row: _ORDER.get(row.outcome, len(_ORDER)))
    else:
        return None
    return exporting.answer(request, exporter, [row.id for row in rows], name, "xlsx")


def downloads(outcomes: Collection[str]) -> list[Link]:
    bad = [Link(_("Download the bad rows"), "?bad=1")] if set(outcomes) & set(BAD) else []
    return [Link(_("Download the comparison"), "?comparison=1"), *bad]


def facts_of(row: ImportRow) -> str:
    card = row.fields
    days = [day(d) for d in (row.first_day, row.last_day) if d]
    reason = card.get("end_reason")
    ground, words = str(ExitGround(reason).label) if reason else "", card.get("left_because", "")
    facts: list[str | None] = [
        " – ".join(days),
        ground,
        "" if words.lower() == ground.lower() else words,
    ]
    facts += [
        card.get("personnel_number"),
        card.get("position"),
        card.get("office"),
        card.get("email"),
    ]
    return ", ".join(filter(None, facts)) or NOTHING


def _line(row: ImportRow) -> list[Any]:
    number: list[Any] = [components.phone(row.phone)] if row.phone else []
    if row.foreign_country:
        number.append(badge(row.foreign_country, "warn"))
    outcome = badge(row.get_outcome_display(), _TONES.get(row.outcome, ""))
    return [
        row.number,
        number,
        row.full_name or NOTHING,
        facts_of(row),
        [outcome, row.message] if row.outcome else NOTHING,
    ]


def jobs(rights: Rights) -> QuerySet[StaffImport]:
    return rights.limit(StaffImport.objects.filter(expires_at__gt=Now()))


def address(job: StaffImport) -> str:
    steps: dict[str, str] = {
        Stage.READING: "reading",
        Stage.DRAFT: "preview" if job.has_preview else "columns",
    }
    step = steps.get(job.stage, "result")
    return url(f"import_{step}", job.company_id, job.id)
