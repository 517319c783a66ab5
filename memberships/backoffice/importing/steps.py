"""Each step has an address of its own, so Back, a reload and a later visit all work."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from hashlib import sha256
from typing import Any
from uuid import UUID

import msgspec
from django import forms
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.db.models.functions import Now
from django.http import FileResponse
from django.shortcuts import redirect
from django.utils.translation import gettext_lazy as _

from memberships import phones, queries
from memberships.access import MANAGE_USERS, Rights
from memberships.backoffice.components import Link, Panel, url
from memberships.backoffice.forms import Form
from memberships.backoffice.importing import report
from memberships.backoffice.importing.columns import ColumnsForm, phrases_of
from memberships.backoffice.importing.draft import Draft, sheets_of
from memberships.backoffice.pages import ActionPage, Page
from memberships.backoffice.site import SIGNED_IN
from memberships.errors import Refusal
from memberships.models import ImportRow, StaffImport
from memberships.models.imports import Outcome, Stage
from memberships.operations import imports, move_in
from memberships.pages.formats import moment
from memberships.spreadsheets import exports, meanings, staff
from memberships.spreadsheets.reading import MB

_RECENT = 10


class ListForm(Form):
    file = forms.FileField(
        label=_("A file: Excel, ODS or CSV"), required=False, allow_empty_file=True
    )
    text = forms.CharField(
        label=_("Or paste a list, one person a line"),
        required=False,
        strip=False,
        widget=forms.Textarea({"rows": 8, "placeholder": "+7 999 123-45-67"}),
    )

    def clean(self) -> dict[str, Any]:
        data = super().clean()
        if not self.errors and bool(data["file"]) == bool(data["text"].strip()):
            raise ValidationError(_("Choose a file or paste a list: one of the two."))
        return data


class Upload(ActionPage):
    needs = MANAGE_USERS
    title, submit, icon = _("Import"), _("Check the list"), "upload_file"
    form_class = ListForm
    returns_to = "invitations"
    extra_context = {"form_first": True}

    def intro(self) -> list[Any]:
        limits = {"rows": staff.LIMITS.rows, "size": staff.LIMITS.file_bytes // MB}
        return [
            _(
                "Use the list that you have. Current staff are invited, those who have joined get "
                "their cards filled in, and a row with a last day becomes a past period."
            ),
            _("Up to %(rows)d rows and %(size)d MB. Nothing is sent until you confirm.") % limits,
        ]

    def buttons(self) -> list[Link]:
        return [Link(_("Download a template"), url("invitation_template"))]

    def panels(self) -> list[Panel]:
        jobs = _jobs(self.request.rights).defer("content")
        rows = [
            [
                Link(moment(job.created_at), _address(job), returns=False),
                job.get_stage_display(),
            ]
            for job in jobs.order_by("-created_at")[:_RECENT]
        ]
        return [Panel(_("Recent imports"), [_("Uploaded"), _("Status")], rows)] if rows else []

    def act(self, file: Any, text: str) -> Any:
        content = file.read(staff.LIMITS.file_bytes + 1) if file else text.encode()
        sheets_of(content, is_pasted=not file)
        job = imports.upload(
            actor=self.request.caller,
            company_id=self.request.agency.id,
            content=content,
            is_pasted=not file,
        )
        return redirect(_address(job))


class Template(Page):
    needs = SIGNED_IN

    def get(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        name = f"{_('Invitations')}.xlsx"
        return FileResponse(exports.invitation_template(), as_attachment=True, filename=name)


def _jobs(rights: Rights) -> QuerySet[StaffImport]:
    return rights.limit(StaffImport.objects.filter(expires_at__gt=Now()))


def _address(job: StaffImport) -> str:
    step = "import_columns" if job.stage == Stage.DRAFT else "import_result"
    return url(step, job.company_id, job.id)


class _Step(ActionPage):
    needs = MANAGE_USERS
    returns_to = "invite_list"
    is_for_draft = True

    def lock(self, job_id: UUID) -> None:
        imports.lock_job(self.request.rights, job_id)

    def load(self, job_id: UUID) -> None:
        self.job = queries.one(_jobs(self.request.rights).filter(id=job_id))
        self.ids: dict[str, Any] = {"company_id": self.job.company_id, "job_id": job_id}

    def dispatch(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        if (self.job.stage == Stage.DRAFT) != self.is_for_draft:
            return redirect(_address(self.job))
        return super().dispatch(request, *args, **kwargs)

    def step(self, name: str, **query: Any) -> str:
        return url(f"import_{name}", *self.ids.values(), **query)

    @cached_property
    def draft(self) -> Draft:
        return Draft.of(self.job)


class Columns(_Step):
    title, submit = _("Import: check the columns"), _("Continue")
    template_name = "backoffice/import_columns.html"
    form_class = ColumnsForm

    def get_form_kwargs(self) -> dict[str, Any]:
        return {**super().get_form_kwargs(), "draft": self.draft}

    def intro(self) -> list[Any]:
        return [_("These choices are a guess. Change any that is wrong.")]

    def buttons(self) -> list[Link]:
        return [Link(_("Discard this file"), self.step("discard"), returns=False)]

    def warnings(self, chosen: Mapping[str, Any]) -> list[str]:
        return [self.draft.layout.doubt] if self.draft.layout.doubt else []

    def revision(self) -> object:
        return _digest(self.job.choices)

    def form_valid(self, form: Any) -> Any:
        self.choices = form.choices()
        return super().form_valid(form)

    def act(self, **chosen: Any) -> Any:
        then, now = self.draft, Draft(self.draft.sheets, self.choices)
        is_new = not self.choices.columns or any(
            phrase not in phrases_of(then) and not meanings.guess(role, phrase)
            for phrase, (role, _count) in phrases_of(now).items()
        )
        if not is_new:
            now.table  # noqa: B018 - refuses columns that cannot be read together
        stored = msgspec.to_builtins(self.choices, str_keys=True)
        imports.choose(actor=self.request.caller, **self.ids, choices=stored)
        if is_new:
            messages.info(self.request, _("The file is read anew. Check the choices once more."))
        return redirect(self.step("columns" if is_new else "preview"))


class Preview(_Step):
    title, submit = _("Import: preview"), _("Confirm the import")
    extra_context = {"form_first": True}

    @cached_property
    def rows(self) -> list[ImportRow]:
        rows = self.draft.rows()
        move_in.plan(rights=self.request.rights, company=self.request.agency, rows=rows)
        return rows

    def get(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        if "bad" in request.GET:
            return report.bad_rows(self.draft.layout.headings, self.rows)
        return super().get(request, *args, **kwargs)

    def back_url(self) -> str:
        return self.step("columns")

    def obstacle(self) -> Any:
        try:
            return None if self.rows else _("There are no rows under the header.")
        except Refusal as refusal:
            return str(refusal)

    def intro(self) -> list[Any]:
        found, read = [report.summary(row.outcome for row in self.rows)], self.draft.layout.sheet
        if unused := self.draft.table.unused:
            found.append(_("Columns that are not read: %s.") % ", ".join(unused))
        if others := [sheet.name for sheet in self.draft.sheets if sheet is not read]:
            found.append(_("Sheets that are not read: %s.") % ", ".join(others))
        return found

    def buttons(self) -> list[Link]:
        has_bad = any(row.outcome == Outcome.ERROR for row in self.rows)
        return [Link(_("Download the bad rows"), "?bad=1")] if has_bad else []

    def panels(self) -> list[Panel]:
        return [report.panel(self.request, _("What each row will become"), self.rows)]

    def facts(self) -> dict[Any, object]:
        found = report.counts(row.outcome for row in self.rows)
        return dict.fromkeys(Outcome.labels, 0) | found

    def revision(self) -> object:
        return _digest([self.job.choices, [row.outcome for row in self.rows]])

    def warnings(self, chosen: Mapping[str, Any]) -> Iterator[Any]:
        numbers = [row.phone for row in self.rows if row.outcome == Outcome.INVITED]
        if numbers:
            yield _("SMS to be sent: %d.") % len(numbers)
        if foreign := list(filter(None, map(phones.foreign_country, numbers))):
            details = {"count": len(foreign), "countries": ", ".join(sorted(set(foreign)))}
            yield _("Of them, to foreign numbers: %(count)d (%(countries)s).") % details

    def act(self) -> Any:
        headings = self.draft.layout.headings
        imports.confirm(actor=self.request.caller, **self.ids, headings=headings, rows=self.rows)
        return redirect(self.step("result"))


class Discard(_Step):
    title, submit, is_dangerous = _("Import"), _("Discard this file"), True

    def intro(self) -> list[Any]:
        return [_("The file is deleted, and nothing is imported.")]

    def act(self) -> Any:
        imports.abandon(actor=self.request.caller, **self.ids)
        return _("The file is deleted.")


class Result(_Step):
    title, is_for_draft = _("Import: result"), False
    template_name = "backoffice/import_result.html"
    http_method_names = ["get", "head"]

    def get(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        self.outcomes = list(self.job.rows.values_list("outcome", flat=True))
        if "bad" in request.GET:
            return report.bad_rows(self.job.headings, self.job.rows.order_by("id"))
        return super().get(request, *args, **kwargs)

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        if self.job.stage == Stage.RUNNING:
            kwargs["progress"] = {"done": sum(map(bool, self.outcomes)), "all": len(self.outcomes)}
        return super().get_context_data(**kwargs)

    def intro(self) -> list[Any]:
        return [
            f"{self.job.get_stage_display()}. {self.job.message}",
            report.summary(self.outcomes),
        ]

    def buttons(self) -> list[Link]:
        found = [Link(_("Open the team"), url("team", self.job.company_id), returns=False)]
        if Outcome.ERROR in self.outcomes:
            found.append(Link(_("Download the bad rows"), "?bad=1"))
        if self.job.stage == Stage.RUNNING or imports.unsent(self.job).exists():
            found.append(Link(Cancel.submit, self.step("cancel"), "danger", returns=False))
        return found

    def panels(self) -> list[Panel]:
        if self.job.stage == Stage.RUNNING:
            return []
        rows = list(self.job.rows.defer("cells").order_by("id"))
        return [report.panel(self.request, _("Results"), rows)]


class Cancel(_Step):
    title, submit = _("Import"), _("Cancel the unsent invitations")
    is_dangerous, is_for_draft = True, False

    def back_url(self) -> str:
        return self.step("result")

    def intro(self) -> list[Any]:
        unsent = imports.unsent(self.job).count()
        return [
            _("Invitations whose SMS has not gone yet: %d. They are revoked.") % unsent,
            _("An import that is still running stops. The cards that it has written stay."),
        ]

    def act(self) -> Any:
        revoked = imports.cancel_unsent(actor=self.request.caller, **self.ids)
        return _("Invitations revoked: %d.") % revoked


def _digest(value: object) -> str:
    return sha256(msgspec.json.encode(value, order="sorted")).hexdigest()
