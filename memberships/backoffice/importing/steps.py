"""The import's steps. Each has its own URL, so Back, a reload and a later visit all work."""

from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from hashlib import sha256
from typing import Any
from uuid import UUID

import msgspec
from django import forms
from django.core.exceptions import ValidationError
from django.http import FileResponse, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext_lazy as _

from memberships import jobs, queries
from memberships.access import MANAGE_MANAGERS, MANAGE_USERS
from memberships.backoffice.base import targets
from memberships.backoffice.base.components import Link, Panel, Progress, url
from memberships.backoffice.base.forms import Form
from memberships.backoffice.base.office_fields import open_offices
from memberships.backoffice.base.pages import ActionPage, Page
from memberships.backoffice.base.site import SIGNED_IN
from memberships.backoffice.importing import leavers, report
from memberships.backoffice.importing.columns import ColumnsForm
from memberships.backoffice.people.cards import rehire_warnings
from memberships.exporting import exporters
from memberships.importing import comparison, draft_reading, imports, staff_file
from memberships.importing.draft import Outline, choices_of, is_long
from memberships.importing.draft_reading import stored_outline
from memberships.lib.formats import moment
from memberships.models import ImportRow, Job, Office
from memberships.models.imports import NEW, UNCONFIRMED, UNDER_WAY, Outcome, ReadingStep, Stage
from memberships.operations.companies import change_settings
from memberships.operations.offices import add_office_name
from memberships.spreadsheets.reading import MB
from memberships.vocabulary import JobKind

_RECENT = 10
_MOST_MAPPED = 30
_CONFIRMED = (*UNDER_WAY, Stage.DONE, Stage.STOPPED)
_READ_ANEW = _("The file is read anew. Check the choices once more.")


def _at(step: int) -> dict[str, Any]:
    return {"steps": [_("The list"), _("Columns"), _("Preview"), _("Result")], "step": step}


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
    title, submit = _("Import"), _("Check the list")
    form_class = ListForm
    returns_to = "invitations"
    extra_context = _at(1) | {"form_first": True}

    def intro(self) -> list[Any]:
        limits = {"rows": staff_file.LIMITS.rows, "size": staff_file.LIMITS.file_bytes // MB}
        return [
            _(
                "Use the list that you have, as often as you like. It is compared with the team: "
                "newcomers get a card, cards are brought up to date, and you see who has been "
                "dismissed there and still works here."
            ),
            _("Up to %(rows)d rows and %(size)d MB. Nobody is texted unless you choose so.")
            % limits,
        ]

    def buttons(self) -> list[Link]:
        return [Link(_("Download a template"), url("invitation_template"))]

    def panels(self) -> list[Panel]:
        recent = report.jobs(self.request.rights).defer("content", "outline")
        rows = [
            [
                Link(moment(job.created_at), report.address(job), returns=False),
                job.get_stage_display(),
            ]
            for job in recent.order_by("-created_at")[:_RECENT]
        ]
        return [Panel(_("Recent imports"), [_("Uploaded"), _("Status")], rows)] if rows else []

    def act(self, file: Any, text: str) -> Any:
        content = file.read(staff_file.LIMITS.file_bytes + 1) if file else text.encode()
        job = imports.upload(
            actor=self.request.caller,
            company_id=self.request.agency.id,
            content=content,
            is_pasted=not file,
            is_long=is_long(content, is_pasted=not file),
        )
        return redirect(report.address(draft_reading.read_if_short(job)))


class Template(Page):
    needs = SIGNED_IN

    def get(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        name = f"{_('Invitations')}.xlsx"
        return FileResponse(exporters.invitation_template(), as_attachment=True, filename=name)


class _Step(ActionPage):
    needs, about = MANAGE_USERS, targets.IMPORT
    returns_to = "invite_list"
    stages: Collection[str] = (Stage.DRAFT,)

    def load(self, job_id: UUID) -> None:
        self.job = queries.one(report.jobs(self.request.rights).filter(id=job_id))

    def detour(self) -> HttpResponse | None:
        return None if self.job.stage in self.stages else redirect(report.address(self.job))

    def step(self, name: str, **query: Any) -> str:
        return url(f"import_{name}", self.job.company_id, self.job.id, **query)

    @cached_property
    def rows(self) -> list[ImportRow]:
        return report.stored_rows(self.job)

    @cached_property
    def outline(self) -> Outline:
        return stored_outline(self.job)


class Reading(_Step):
    title, stages = _("Import: reading the file"), (Stage.READING,)
    template_name = "backoffice/progress.html"
    http_method_names = ["get", "head"]

    def buttons(self) -> list[Link]:
        return [Link(Discard.submit, self.step("discard"), returns=False)]

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        step = ReadingStep((jobs.of(JobKind.READ_IMPORT, self.job.id).first() or Job()).done)
        progress = Progress(step.value, len(ReadingStep), step.label)
        return super().get_context_data(progress=progress, **_at(3 if self.job.choices else 2))


class Columns(_Step):
    title, submit = _("Import: check the columns"), _("Continue")
    template_name = "backoffice/import_columns.html"
    form_class = ColumnsForm
    extra_context = _at(2)

    def get_form_kwargs(self) -> dict[str, Any]:
        about: dict[str, Any] = {"outline": self.outline, "chosen": choices_of(self.job)}
        offices = [office.name for office in open_offices(self.request.rights)]
        is_head = MANAGE_MANAGERS in self.request.rights
        about |= {"agent_positions": self.request.agency.agent_positions if is_head else None}
        return {**super().get_form_kwargs(), **about, "offices": offices}

    def intro(self) -> list[Any]:
        found: list[Any] = [_("These choices are a guess. Change any that is wrong.")]
        if self.job.choices and not self.job.has_preview:
            found.append(self.outline.fault or _READ_ANEW)
        return found

    def buttons(self) -> list[Link]:
        return [Link(_("Discard this file"), self.step("discard"), returns=False)]

    def warnings(self, chosen: Mapping[str, Any]) -> list[str]:
        return [self.outline.doubt] if self.outline.doubt else []

    def revision(self) -> object:
        return _digest(self.job.choices)

    def form_valid(self, form: Any) -> Any:
        self.choices, self.agent_positions = form.choices(), form.agent_positions()
        return super().form_valid(form)

    def act(self, **chosen: Any) -> Any:
        stored = msgspec.to_builtins(self.choices, str_keys=True)
        job = imports.choose(
            actor=self.request.caller,
            company_id=self.job.company_id,
            job_id=self.job.id,
            choices=stored,
        )
        if self.agent_positions is not None:
            change_settings(
                actor=self.request.caller,
                company_id=job.company_id,
                agent_positions=self.agent_positions,
            )
        return redirect(report.address(draft_reading.read_if_short(job)))


class Preview(leavers.WithLeavers, _Step):
    title, submit = _("Import: preview"), _("Confirm the import")
    template_name = "backoffice/comparison.html"
    extra_context = _at(3) | {"form_first": True}

    def load(self, job_id: UUID) -> None:
        super().load(job_id)
        if self.request.method == "POST":  # Compare again, so that any change stops the import.
            self.job = draft_reading.brought_up_to_date(self.request.caller, self.job)

    @property
    def headings(self) -> list[str]:
        return self.outline.bad_row_headings or self.outline.headings

    def get(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        file = (
            None
            if self.obstacle()
            else report.download(request, self.job, self.headings, self.rows)
        )
        return file or super().get(request, *args, **kwargs)

    def back_url(self) -> str:
        return self.step("columns")

    def obstacle(self) -> Any:
        if not self.job.has_preview:
            return _("Check the columns first.")
        return self.outline.fault or (
            None if self.rows else _("There are no rows under the header.")
        )

    def intro(self) -> list[Any]:
        found: list[Any] = [report.summary((row.outcome for row in self.rows), is_done=False)]
        if not self.job.choices:
            found.append(_("The file is read as you chose for an earlier one like it."))
        if unused := self.outline.unused:
            found.append(_("Columns that are not read: %s.") % ", ".join(unused))
        if others := [name for name in self.outline.sheets if name != self.outline.sheet]:
            found.append(_("Sheets that are not read: %s.") % ", ".join(others))
        return found

    def buttons(self) -> list[Link]:
        columns = Link(_("Change the columns"), self.step("columns"), returns=False)
        return [*report.downloads({row.outcome for row in self.rows}), columns]

    def panels(self) -> list[Panel]:
        return list(report.panels(self.request, self.rows))

    def facts(self) -> dict[Any, object]:
        found = report.counts(row.outcome for row in self.rows)
        return dict.fromkeys(Outcome.labels, 0) | found

    def revision(self) -> object:
        return _digest([self.job.choices, [row.outcome for row in self.rows], self.new_offices])

    def warnings(self, chosen: Mapping[str, Any]) -> Iterator[Any]:
        if self.new_offices[_MOST_MAPPED if self.offices else 0 :]:
            yield _("New offices will be made: %s.") % ", ".join(self.new_offices)
        if any(row.outcome == Outcome.DISMISSED for row in self.rows):
            yield _("Confirming terminates nobody. Do that below, before or afterwards.")
        if unwanted := [row for row in self.rows if row.is_unwanted and row.outcome in NEW]:
            yield from rehire_warnings(self.request, [r.full_name or r.phone for r in unwanted])

    @cached_property
    def new_offices(self) -> list[str]:
        return comparison.new_offices(self.request.agency.id, self.rows)

    @cached_property
    def offices(self) -> list[Office]:
        return list(open_offices(self.request.rights))

    def get_form(self, form_class: Any = None) -> Any:
        form = super().get_form()
        for n, name in enumerate(self.new_offices[: _MOST_MAPPED if self.offices else 0]):
            form.fields[f"office_{n}"] = forms.ChoiceField(
                label=_("There is no office “%s” here. What is it?") % name,
                choices=[("", _("A new office")), *((o.id, o.name) for o in self.offices)],
                required=False,
            )
        if agents := [row for row in self.rows if row.outcome == Outcome.INVITED]:
            told: list[Any] = [_("You can also do it later, from People.")]
            if foreign := [row.foreign_country for row in agents if row.foreign_country]:
                details = {"count": len(foreign), "countries": ", ".join(sorted(set(foreign)))}
                told.insert(
                    0, _("Of them, to foreign numbers: %(count)d (%(countries)s).") % details
                )
            form.fields["texts_agents"] = forms.BooleanField(
                label=_("Text the new agents now, so that they sign in (SMS: %d)") % len(agents),
                required=False,
                help_text=" ".join(map(str, told)),
            )
        return form

    def act(self, texts_agents: bool = False, **mapped: str) -> Any:
        by: Any = {"actor": self.request.caller, "company_id": self.job.company_id}
        for n, name in enumerate(self.new_offices):
            if office_id := mapped.get(f"office_{n}"):
                add_office_name(**by, office_id=UUID(office_id), name=name)
        imports.confirm(
            actor=self.request.caller,
            company_id=self.job.company_id,
            job_id=self.job.id,
            headings=self.headings,
            texts_agents=texts_agents,
        )
        return redirect(self.step("result"))


class Discard(_Step):
    title, submit, is_dangerous = _("Import"), _("Discard this file"), True
    stages = UNCONFIRMED

    def intro(self) -> list[Any]:
        return [_("The file is deleted, and nothing is imported.")]

    def act(self) -> Any:
        imports.abandon(
            actor=self.request.caller, company_id=self.job.company_id, job_id=self.job.id
        )
        return _("The file is deleted.")


class Result(leavers.WithLeavers, _Step):
    title, stages = _("Import: result"), _CONFIRMED
    extra_context = _at(4)
    http_method_names = ["get", "head"]

    def get(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        if self.job.stage in UNDER_WAY:
            self.outcomes = list(self.job.rows.values_list("outcome", flat=True))
        else:
            self.outcomes = [row.outcome for row in self.rows]
        if request.GET and (
            file := report.download(request, self.job, self.job.headings, self.rows)
        ):
            return file
        return super().get(request, *args, **kwargs)

    def get_template_names(self) -> list[str]:
        return ["backoffice/comparison.html" if self.has_results else "backoffice/progress.html"]

    @property
    def has_results(self) -> bool:
        return self.job.stage not in UNDER_WAY and bool(self.outcomes)

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        if self.job.stage == Stage.RUNNING:
            kwargs["progress"] = Progress.of_rows(sum(map(bool, self.outcomes)), len(self.outcomes))
        elif self.is_cancelling:
            left, total = len(self.unsent), len(self.outcomes)
            kwargs["progress"] = Progress(total - left, total, _("Still to revoke: %d.") % left)
        return super().get_context_data(**kwargs) | {"form": None}  # Nothing is left to confirm.

    @property
    def is_cancelling(self) -> bool:
        return self.job.stage == Stage.CANCELLING

    @cached_property
    def unsent(self) -> list[UUID]:
        return imports.unsent(self.job)

    def intro(self) -> list[Any]:
        return [
            f"{self.job.get_stage_display()}. {self.job.message}",
            report.summary(self.outcomes, is_done=True),
        ]

    def buttons(self) -> list[Link]:
        found = [Link(_("Open the team"), url("team", self.job.company_id), returns=False)]
        found += report.downloads(self.outcomes) if self.outcomes else []
        if self.job.stage == Stage.RUNNING or (not self.is_cancelling and self.unsent):
            found.append(Link(Cancel.submit, self.step("cancel"), "danger", returns=False))
        return found

    def panels(self) -> list[Panel]:
        return list(report.panels(self.request, self.rows)) if self.has_results else []


class Cancel(_Step):
    title, submit = _("Import"), _("Cancel the unsent invitations")
    is_dangerous, stages = True, _CONFIRMED

    def back_url(self) -> str:
        return self.step("result")

    def intro(self) -> list[Any]:
        unsent = len(imports.unsent(self.job))
        return [
            _("Invitations whose SMS has not gone yet: %d. They are revoked.") % unsent,
            _("An import that is still running stops. The cards that it has written stay."),
        ]

    def act(self) -> Any:
        revoked = imports.cancel_unsent(
            actor=self.request.caller, company_id=self.job.company_id, job_id=self.job.id
        )
        return _("Invitations revoked: %d.") % revoked


def _digest(value: object) -> str:
    return sha256(msgspec.json.encode(value, order="sorted")).hexdigest()
