"""The pages that list an agency's live work and reassign it."""

import hashlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any
from uuid import UUID

from django import forms
from django.contrib import admin, messages
from django.db.models import Count, QuerySet
from django.dispatch import receiver
from django.shortcuts import redirect
from django.utils.translation import gettext_lazy as _

from consumers.crm import operations, queries
from consumers.crm.errors import ProcessClosed
from consumers.crm.models import Process, ProcessStatus
from memberships import queries as identity
from memberships.access import MANAGE_OFFICE, VIEW_OFFICE, Rights
from memberships.backoffice import hooks
from memberships.backoffice.base import components
from memberships.backoffice.base.components import Link, Panel, badge, url
from memberships.backoffice.base.forms import Form, PickerForm, SearchField
from memberships.backoffice.base.lists import COUNT_AHEAD, ListAdmin
from memberships.backoffice.base.pages import ActionPage, TickedPage
from memberships.backoffice.base.places import under
from memberships.backoffice.base.site import AGENCY, AdminRequest, site
from memberships.backoffice.base.statuses import names_with_badges
from memberships.backoffice.exits.handover import leaving_too
from memberships.lib.formats import NOTHING, day
from memberships.vocabulary import ProcessKind
from outbox import db

LIST = "work"
_LISTED_EXECUTORS = 50


def _live(request: Any, rights: Rights) -> QuerySet[Process]:
    """Return `queries.live`, cached on the request, since the filter and the list both need it."""
    known = vars(request).setdefault("live_work", {})
    if rights not in known:
        known[rights] = queries.live(rights)
    return known[rights].all()


def _loads(request: AdminRequest) -> dict[UUID, int] | None:
    """Count each Executor's live work, or return None if there is too much to count per request."""
    live = _live(request, request.rights).values("id")
    if live[COUNT_AHEAD:].exists():
        return None
    working = queries.executor_roles().filter(db.among_few("process", live)).order_by()
    return dict(working.values_list("agent_user_id").annotate(Count("id")))


def _executors_in(company_id: UUID) -> QuerySet[Any]:
    return queries.executors().filter(process__origin_agency_company_id=company_id).order_by()


def _add_executors(rights: Rights, rows: list[Any]) -> None:
    names = names_with_badges(rights, {row.executor_id for row in rows})
    for row in rows:
        row.executor_name = names.get(row.executor_id, NOTHING)


class WorkFilter(PickerForm):
    q = SearchField(_("Title"))
    executor = forms.ChoiceField(label=_("Executor"), required=False)
    kind = forms.ChoiceField(
        label=_("Type"), required=False, choices=[("", _("Any")), *ProcessKind.choices]
    )
    to_reassign = forms.BooleanField(label=_("Only what needs reassigning"), required=False)


class Work(ListAdmin):
    needs, model = VIEW_OFFICE, Process
    title = _("Work")
    empty_text = _("No live leads, deals or fixations.")
    filter_form, filters_by_office = WorkFilter, True
    ordering = ("-created_at", "-id")
    list_display = ("sort", "name", "executor", "opened", "choices")
    list_max_show_all = TickedPage.most

    def get_filter_form(self, request: AdminRequest) -> Form:
        """Return the filter form, with everyone who has live work as a choice of Executor.

        The Executor in the query string is a choice too, even if they have no work left. If there
        are too many to list, the field becomes a search.
        """
        form: Any = super().get_filter_form(request)
        agency_id, loads = request.agency.id, _loads(request)
        if loads is None or len(loads) > _LISTED_EXECUTORS:
            form.add_pickers(
                request.rights, {"executor": {"label": _("Executor"), "required": False}}
            )
            return form
        known = identity.known_as((agency_id, user_id) for user_id in loads)
        people = sorted((f"{name} ({loads[name.id]})", str(name.id)) for name in known.values())
        choices = {"": _("Any"), **{user_id: label for label, user_id in people}}
        with suppress(ValueError):
            choices.setdefault(
                str(UUID(request.GET.get("executor", ""))), _("Someone with no live work")
            )
        form.fields["executor"].choices = choices
        return form

    def rows(self, request: AdminRequest, **filters: Any) -> QuerySet:
        found = queries.titled(_live(request, self.filtered(request)), filters["q"] or "")
        if filters["executor"]:
            theirs = queries.executors().filter(agent_user_id=filters["executor"])
            found = found.filter(id__in=theirs.values("process"))
        if filters["to_reassign"]:
            found = found.filter(queries.to_reassign(self.filtered(request)))
        return found.filter(kind=filters["kind"]) if filters["kind"] else found

    def prepare(self, request: AdminRequest, rows: list[Any]) -> None:
        _add_executors(request.rights, rows)

    def bulk_buttons(self, request: AdminRequest) -> list[Link]:
        return [
            Link(_("Reassign the selected"), url("reassign_many", request.agency.id), "primary")
        ]

    def tick(self, request: AdminRequest, row: Process) -> UUID:
        return row.id

    @admin.display(description=_("Type"), ordering="kind")
    def sort(self, row: Process) -> str:
        return row.get_kind_display()

    @admin.display(description=_("Title"), ordering="title")
    def name(self, row: Any) -> str:
        return (
            components.beside([row.title, badge(_("To reassign"), "bad")])
            if row.is_to_reassign
            else row.title
        )

    @admin.display(description=_("Executor"))
    def executor(self, row: Any) -> str:
        return row.executor_name

    @admin.display(description=_("Opened"), ordering="created_at")
    def opened(self, row: Process) -> str:
        return day(row.created_at)

    @admin.display(description=_("Actions"))
    def choices(self, row: Process) -> Link:
        return Link(_("Reassign"), url("reassign", row.origin_agency_company_id, row.id))


class _Reassigning(ActionPage):
    needs = MANAGE_OFFICE
    submit = _("Reassign")
    form_class = PickerForm
    returns_to = LIST
    ticked: list[Any]

    def obstacle(self) -> Any:
        return (
            None
            if any(p.status == ProcessStatus.ACTIVE for p in self.ticked)
            else ProcessClosed.title
        )

    def get_form(self, form_class: Any = None) -> Any:
        _add_executors(self.request.rights, self.ticked)
        form = super().get_form()
        form.add_pickers(self.request.rights, {"user_id": {"label": _("Who takes it over")}})
        return form

    def facts(self) -> dict[Any, object]:
        return {process.title: process.executor_name for process in self.ticked}

    def revision(self) -> object:
        executors = repr([(process.executor_id, process.status) for process in self.ticked])
        return hashlib.sha256(executors.encode()).hexdigest()

    def intro(self) -> list[Any]:
        return [_("The new Executor gets the commission, and the former one's open tasks.")]

    def warnings(self, chosen: Mapping[str, Any]) -> Iterator[Any]:
        return leaving_too(
            self.request.rights, {chosen["user_id"]} if "user_id" in chosen else set()
        )

    def panels(self) -> list[Panel]:
        rows = [[p.get_kind_display(), p.title, p.executor_name] for p in self.ticked]
        return [Panel(_("Live work"), [_("Type"), _("Title"), _("Executor")], rows)]

    def reassign(self, seen: Process, user_id: UUID) -> None:
        operations.assign_executor(
            actor=self.request.caller, seen=seen, user_id=user_id, seen_executor_id=seen.executor_id
        )


class Reassign(_Reassigning):
    def load(self, process_id: UUID) -> None:
        self.process = identity.one(queries.processes(self.request.rights).filter(id=process_id))
        self.ticked, self.title = (
            [self.process],
            f"{self.process.get_kind_display()}: {self.process.title}",
        )

    def act(self, user_id: UUID) -> Any:
        self.reassign(self.process, user_id)
        if self.process.executor_id == user_id:
            messages.info(self.request, _("This person is its Executor already, and stays so."))
            return redirect(self.get_success_url())
        name = identity.known_to(self.request.rights, [user_id])[user_id]
        return _("%s is its Executor now.") % name


class ReassignMany(_Reassigning, TickedPage):
    title = _("Reassigning work")

    def find(self, ids: list[UUID]) -> Any:
        return queries.processes(self.request.rights).filter(id__in=ids).order_by("id")

    def act(self, user_id: UUID) -> Any:
        step = partial(self.reassign, user_id=user_id)
        if done := self.each([p for p in self.ticked if p.executor_id != user_id], step, str):
            messages.success(self.request, _("Reassigned: %d.") % done)
        if kept := self.each([p for p in self.ticked if p.executor_id == user_id], step, str):
            messages.info(self.request, _("Already theirs, and left so: %d.") % kept)
        return redirect(self.get_success_url())


@receiver(hooks.home_attention)
def _attention(
    request: AdminRequest, rights: Rights, query: dict[str, Any], **kwargs: Any
) -> Iterator[Link]:
    agency_id = request.agency.id
    if count := queries.count_to_reassign(rights):
        text = _("Leads, deals and fixations to reassign: %d") % count
        yield Link(text, url(LIST, agency_id, to_reassign="on", **query), "danger")


@receiver(hooks.live_deal_counts)
def _count_live_deals(company_id: UUID, user_ids: Collection[UUID], **kwargs: Any) -> Any:
    return _count_live_work(company_id, user_ids).filter(process__kind=ProcessKind.DEAL)


@receiver(hooks.live_work_counts)
def _count_live_work(company_id: UUID, user_ids: Collection[UUID], **kwargs: Any) -> Any:
    theirs = _executors_in(company_id).filter(agent_user_id__in=list(user_ids))
    return theirs.values_list("agent_user_id").annotate(Count("id"))


@receiver(hooks.work_lists)
def _link_to_work(company_id: UUID, user_id: UUID, **kwargs: Any) -> Iterator[Link]:
    yield Link(_("See and reassign all of it"), url(LIST, company_id, executor=user_id))


urlpatterns = under(
    LIST,
    site.route(f"{AGENCY}/work/", Work, "work"),
    site.route(f"{AGENCY}/work/reassign/", ReassignMany, "reassign_many"),
    site.route(f"{AGENCY}/work/<uuid:process_id>/reassign/", Reassign, "reassign"),
)
