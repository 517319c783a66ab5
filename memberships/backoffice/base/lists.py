"""The read-only list that every section is built on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import Any

from django.contrib.admin.options import IncorrectLookupParameters
from django.contrib.admin.templatetags.admin_list import result_headers
from django.contrib.admin.views.main import ChangeList
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpResponseBase
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.utils.http import urlencode
from django.utils.text import capfirst
from django.views.decorators.http import require_safe
from django_stubs_ext import StrOrPromise
from unfold.admin import ModelAdmin

from memberships.access import Rights
from memberships.backoffice.base import exporting, office_fields
from memberships.backoffice.base.components import Link
from memberships.backoffice.base.forms import Form
from memberships.backoffice.base.site import NOBODY, AdminRequest, site
from memberships.exporting.exporters import Exporter
from memberships.lib.formats import NOTHING
from memberships.pages.addresses import way_back
from memberships.spreadsheets.writing import FORMATS

COUNT_AHEAD = 1000


@dataclass(frozen=True)
class _Row:
    title: object
    tick: object
    cells: list[tuple[str, str, object]]
    """Each column's name, its heading, and this row's value."""


def _query(request: AdminRequest, **changes: str | None) -> str:
    query = {**request.GET.dict(), **changes}
    return "?" + urlencode({name: value for name, value in query.items() if value is not None})


class _Paginator(Paginator):
    """A paginator that counts only a little past the page shown, so long lists cost no more."""

    ceiling = COUNT_AHEAD
    counted: QuerySet

    @cached_property
    def count(self) -> int:
        return self.counted.values("pk")[: self.ceiling + 1].count()


class _ChangeList(ChangeList):
    def get_filters_params(self, params: Any = None) -> dict[str, Any]:
        """Ignore look-ups in the query string, so that only the filter form reaches the ORM."""
        return {}

    def get_results(self, request: Any) -> None:
        super().get_results(request)
        self.result_list: list[Any] = list(self.result_list)
        self.model_admin.prepare(request, self.result_list)  # type: ignore[attr-defined]


class ListAdmin(ModelAdmin):
    """A read-only list with a filter form.

    Each column's method returns text, a `Link`, or a list of those.
    """

    title: StrOrPromise
    model: Any
    needs = NOBODY
    filter_form: type[Form] = Form
    filters_by_office = False
    lists_people = False
    """Whether rows are compact: one line each, with only the main columns on a phone."""
    empty_text: StrOrPromise
    exporter: Exporter | None = None

    actions = None
    list_display_links = None
    list_per_page = 50
    list_max_show_all = 0
    show_full_result_count = False
    change_list_template = "backoffice/list.html"

    def __init__(self, model: Any = None, admin_site: Any = site) -> None:
        super().__init__(model or self.model, admin_site)

    @classmethod
    def as_view(cls) -> Callable[..., Any]:
        return require_safe(cls().changelist_view)

    def rows(self, request: AdminRequest, **filters: Any) -> QuerySet:
        """Return the rows that the user may see, narrowed by the filter form's cleaned data."""
        raise NotImplementedError

    def rows_to_count(self, request: AdminRequest, rows: QuerySet) -> QuerySet:
        """Return the queryset that the paginator counts. Override it if there is a cheaper one."""
        return rows

    def prepare(self, request: AdminRequest, rows: list[Any]) -> None:
        """Fetch, for the whole page at once, whatever else its columns show."""

    def intro(self, request: AdminRequest) -> Sequence[StrOrPromise]:
        return ()

    def figures(self, request: AdminRequest) -> Sequence[tuple[StrOrPromise, object]]:
        """Return the totals to show above the list, as pairs of a label and a value."""
        return ()

    def get_exporter(self, request: AdminRequest) -> Exporter | None:
        return self.exporter

    def buttons(self, request: AdminRequest) -> Sequence[Link]:
        return ()

    def bulk_buttons(self, request: AdminRequest) -> Sequence[Link]:
        """Return the bulk action buttons. Each opens a `TickedPage` with the ticked rows."""
        return ()

    def tick(self, request: AdminRequest, row: Any) -> object:
        """Return the id that the row's checkbox submits, or None for no checkbox."""
        return None

    def label(self, row: Any) -> str:
        """Return the label of the row's checkbox."""
        return str(row)

    def shows(self, row: Any, column: str) -> bool:
        """Return whether to show the row's value in this column, rather than a dash."""
        return True

    def get_filter_form(self, request: AdminRequest) -> Form:
        form = self.filter_form(request.GET)
        if self.filters_by_office:
            office_fields.add_filter(form, request.rights)
        return form

    def filtered(self, request: Any) -> Rights:
        """Return the caller's rights, narrowed to the office chosen in the filter."""
        return request.rights.within(office_fields.chosen(request.filter_form))

    def get_queryset(self, request: Any) -> QuerySet:
        form = getattr(request, "filter_form", None) or self.get_filter_form(request)
        if not form.is_valid():
            return self.rows(request, **dict.fromkeys(form.fields)).none()
        return self.rows(request, **form.cleaned_data)

    def changelist_view(self, request: Any, extra_context: Any = None) -> HttpResponseBase:
        request.filter_form = form = self.get_filter_form(request)
        try:
            found = self.get_changelist_instance(request)
        except IncorrectLookupParameters:  # The page number is past the end, as when rows are gone.
            return redirect(f"{request.path}{_query(request, p=None)}")
        exports: list[Link] = []
        if exporter := self.get_exporter(request):
            if (file_format := request.GET.get("export")) in FORMATS and form.is_valid():
                name = exporting.file_name(request, self.title, exporter.subtitle())
                ids = exporting.ids_of(found.queryset)
                return exporting.answer(request, exporter, ids, name, file_format)
            exports = [*exporting.links(request), *exporting.way_to_latest(request, exporter)]
        headings: list[Any] = list(result_headers(found))
        context = site.each_context(request)
        context |= {
            "title": self.title,
            "cl": found,
            "is_paged": found.multi_page and not (found.show_all and found.can_show_all),
            "filter_form": form,
            "intro": self.intro(request),
            "figures": self.figures(request),
            "buttons": self.buttons(request),
            "exports": exports,
            "bulk_buttons": self.bulk_buttons(request),
            "way_back": way_back(request),
            "headings": headings,
        }
        context["rows"] = rows = self._shown_rows(request, found, headings)
        for heading, (name, _text, value) in zip(
            headings, rows[0].cells if rows else (), strict=False
        ):
            heading |= {"name": name, "first_value": value}
        return TemplateResponse(request, self.change_list_template, context | (extra_context or {}))

    def _shown_rows(self, request: AdminRequest, found: Any, headings: list[Any]) -> list[_Row]:
        """Build the table's rows. A cell comes from the column's method or the row's field."""
        columns = [
            (name, capfirst(heading["text"]), getattr(self, name, attrgetter(name)))
            for name, heading in zip(found.list_display, headings, strict=True)
        ]
        return [
            _Row(
                self.label(row),
                self.tick(request, row),
                [(n, text, of(row) if self.shows(row, n) else NOTHING) for n, text, of in columns],
            )
            for row in found.result_list
        ]

    def get_changelist(self, request: Any, **kwargs: Any) -> type[ChangeList]:
        return _ChangeList

    def get_paginator(self, request: Any, queryset: QuerySet, per_page: int) -> Paginator:
        paginator, page = _Paginator(queryset, per_page), request.GET.get("p", "")
        counted = self.rows_to_count(request, queryset)
        paginator.counted = counted.order_by(*self.ordering or ())  # This order has an index.
        if page.isdecimal() and len(page) < 8:
            paginator.ceiling += (int(page) * per_page) // COUNT_AHEAD * COUNT_AHEAD
        return paginator

    def has_view_permission(self, request: Any, obj: Any = None) -> bool:
        return True  # The site has checked `needs`.
