"""The read-only list that every section is built on."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import FileResponse, HttpResponseBase
from django.utils import timezone
from django.utils.translation import gettext as _
from django.views.decorators.http import require_safe
from django_stubs_ext import StrOrPromise
from unfold.admin import ModelAdmin
from unfold.views import ChangeList

from memberships.backoffice.forms import Form
from memberships.backoffice.parts import Link
from memberships.backoffice.site import NOBODY, AdminRequest, site
from memberships.spreadsheets.writing import FORMATS

COUNT_AHEAD = 1000


class _Paginator(Paginator):
    """Counts only a little past the page shown, so a page costs the same in any agency."""

    ceiling = COUNT_AHEAD

    @cached_property
    def count(self) -> int:
        return self.object_list.order_by().values("pk")[: self.ceiling + 1].count()  # type: ignore[attr-defined]


class _ChangeList(ChangeList):
    def get_filters_params(self, params: Any = None) -> dict[str, Any]:
        """No look-up in a query string reaches the ORM. Only the filter form does."""
        return {}

    def get_results(self, request: AdminRequest) -> None:
        super().get_results(request)
        self.result_list: list[Any] = list(self.result_list)
        self.model_admin.prepare(request, self.result_list)


class ListAdmin(ModelAdmin):
    title: StrOrPromise
    icon: str
    model: Any
    needs = NOBODY
    filter_form: type[Form] = Form
    empty_text: StrOrPromise
    exporter: Any = None
    """A function of the rows, the time zone and the format, which returns a file."""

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
        """The rows that this user may see, under the form's cleaned filters."""
        raise NotImplementedError

    def prepare(self, request: AdminRequest, rows: list[Any]) -> None:
        """Fetch, for the whole page at once, whatever else its columns show."""

    def buttons(self, request: AdminRequest) -> Sequence[Link]:
        return ()

    def get_queryset(self, request: AdminRequest) -> QuerySet:
        form = self.filter_form(request.GET)
        if not form.is_valid():
            return self.rows(request, **dict.fromkeys(form.fields)).none()
        return self.rows(request, **form.cleaned_data)

    def changelist_view(self, request: AdminRequest, extra_context: Any = None) -> HttpResponseBase:
        form, buttons = self.filter_form(request.GET), list(self.buttons(request))
        if self.exporter:
            if (file_format := request.GET.get("export")) in FORMATS and form.is_valid():
                rows = self.get_queryset(request).order_by(*self.ordering)
                file = self.exporter(rows, request.agency.zone, file_format)
                name = f"{self.title} {timezone.localdate()}.{file_format}"
                return FileResponse(file, as_attachment=True, filename=name)
            query = request.GET.copy()
            for query["export"], text in zip(FORMATS, ["Excel", "CSV"], strict=True):
                buttons.append(Link(_("Export to %s") % text, f"?{query.urlencode()}"))
        context = {"title": self.title, "filter_form": form, "buttons": buttons}
        return super().changelist_view(request, context | (extra_context or {}))

    def get_changelist(self, request: AdminRequest, **kwargs: Any) -> type[ChangeList]:
        return _ChangeList

    def get_paginator(self, request: AdminRequest, queryset: QuerySet, per_page: int) -> Paginator:
        paginator, page = _Paginator(queryset, per_page), request.GET.get("p", "")
        if page.isdecimal() and len(page) < 8:
            paginator.ceiling += (int(page) * per_page) // COUNT_AHEAD * COUNT_AHEAD
        return paginator

    def has_view_permission(self, request: AdminRequest, obj: Any = None) -> bool:
        return True  # The site has checked `needs`.
