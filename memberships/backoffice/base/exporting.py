"""Exporting a list as a file.

A short export is returned in the response. A long one is written by a job, and has a page that
offers the file once it is ready.
"""

import io
import re
from collections.abc import Sequence
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.http import FileResponse, HttpResponseBase
from django.shortcuts import redirect
from django.utils import timezone
from django.utils.http import urlencode
from django.utils.translation import gettext_lazy as _

from memberships import jobs
from memberships.access import VIEW_OFFICE
from memberships.backoffice.base.components import Link, Progress, url
from memberships.backoffice.base.pages import Page
from memberships.backoffice.base.site import OPERATOR, AdminRequest
from memberships.errors import NotFound, TooLarge
from memberships.exporting import long_exports
from memberships.exporting.exporters import Exporter
from memberships.lib.formats import moment
from memberships.models import Export, Job
from memberships.spreadsheets.writing import FORMATS
from memberships.vocabulary import JobKind

MOST_ROWS = 500_000
SHORT_CELLS = 25_000


def links(request: AdminRequest) -> list[Link]:
    """Return a link for each export format, which keeps the page's current filters."""
    return [
        Link(_("Export to %s") % text, "?" + urlencode({**request.GET.dict(), "export": each}))
        for each, text in zip(FORMATS, ["Excel", "CSV"], strict=True)
    ]


def file_name(request: AdminRequest, title: object, subtitle: str = "") -> str:
    words = [title, request.agency, subtitle or timezone.localdate()]
    return re.sub(r'[\\/:*?"<>|\s]+', " ", " ".join(str(word) for word in words if word))


def ids_of(rows: QuerySet) -> list[Any]:
    if len(ids := list(rows.values_list("pk", flat=True)[: MOST_ROWS + 1])) > MOST_ROWS:
        raise TooLarge(_("An export can have at most %d rows. Narrow the filter.") % MOST_ROWS)
    return ids


def answer(
    request: AdminRequest, exporter: Exporter, ids: Sequence[Any], name: str, file_format: str
) -> HttpResponseBase:
    company_id = request.agency.id if request.agency else None
    rows = exporter.allowed_rows(request.caller, company_id)
    if len(ids) * len(exporter.headings()) <= SHORT_CELLS:
        file = exporter.write(rows, ids, file_format)
        return FileResponse(file, as_attachment=True, filename=f"{name}.{file_format}")
    job = long_exports.ask(
        actor=request.caller,
        company_id=company_id,
        exporter=exporter,
        ids=ids,
        name=name,
        file_format=file_format,
    )
    return redirect(_address(company_id, job.id))


def way_to_latest(request: AdminRequest, exporter: Exporter) -> list[Link]:
    """Return a link to the user's latest stored export of this list, if there is one.

    It lets them leave the export's page and find it again.
    """
    own = _own(request).filter(exporter=exporter.path).order_by("-expires_at")
    return [
        Link(_("Your latest export"), _address(*ids))
        for ids in own.values_list("company", "id")[:1]
    ]


def _own(request: AdminRequest) -> QuerySet[Export]:
    return long_exports.kept_for(request.user.id, request.agency.id if request.agency else None)


def _address(company_id: UUID | None, export_id: UUID) -> str:
    return url("export", company_id, export_id) if company_id else url("platform_export", export_id)


class AgencyExport(Page):
    needs = VIEW_OFFICE
    title, template_name = _("Export"), "backoffice/progress.html"

    def load(self, export_id: UUID) -> None:
        unread = ["row_ids", *([] if "download" in self.request.GET else ["content"])]
        if (export := _own(self.request).filter(id=export_id).defer(*unread).first()) is None:
            raise NotFound(_("This file is no longer kept. Export the list again."))
        self.export, self.job = export, None
        self.is_ready = Export.objects.filter(id=export_id, content__isnull=False).exists()
        if not (self.is_ready or export.failure):
            self.job = jobs.of(JobKind.EXPORT, export_id).first() or Job()

    def get(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        if "download" in request.GET and self.is_ready:
            file = io.BytesIO(self.export.content or b"")
            return FileResponse(file, as_attachment=True, filename=str(self.export))
        return super().get(request, *args, **kwargs)

    def intro(self) -> list[Any]:
        if not self.is_ready:
            return [self.export.name, *filter(None, [self.export.failure])]
        kept = {"name": self.export.name, "when": moment(self.export.expires_at)}
        return [_("“%(name)s” is ready. It is kept until %(when)s.") % kept]

    def buttons(self) -> list[Link]:
        return [Link(_("Download"), "?download=1", "primary")] if self.is_ready else []

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        progress = self.job and Progress.of_rows(self.job.done, self.job.total)
        return super().get_context_data(progress=progress, **kwargs)


class PlatformExport(AgencyExport):
    needs = OPERATOR
