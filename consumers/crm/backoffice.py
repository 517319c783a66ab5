"""Work that fell to a head, and the roster's count of live deals."""

from collections.abc import Collection, Iterator
from typing import Any
from uuid import UUID

from django.contrib import admin
from django.db.models import Count, QuerySet
from django.dispatch import receiver
from django.utils.translation import gettext_lazy as _

from consumers.crm import operations, queries
from consumers.crm.models import Process
from memberships import queries as identity
from memberships.access import MANAGE_USERS, VIEW_USERS
from memberships.backoffice import hooks, parts
from memberships.backoffice.forms import PickerForm
from memberships.backoffice.lists import ListAdmin
from memberships.backoffice.pages import ActionPage
from memberships.backoffice.parts import Link, url
from memberships.backoffice.site import AdminRequest, site
from memberships.vocabulary import ProcessKind

LIST = "crm_process_changelist"


def _flagged(request: AdminRequest) -> QuerySet[Process]:
    return Process.objects.filter(
        queries.to_reassign(request.agency.id), origin_agency_company_id=request.agency.id
    )


class Flagged(ListAdmin):
    needs = VIEW_USERS
    model = Process
    title, icon = _("Work to reassign"), "assignment_return"
    empty_text = _("Nothing needs reassigning.")
    ordering = ("created_at", "id")
    list_display = ("sort", "name", "choices")

    def rows(self, request: AdminRequest, **filters: Any) -> QuerySet:
        return _flagged(request)

    @admin.display(description=_("Type"))
    def sort(self, row: Process) -> str:
        return row.get_kind_display()

    @admin.display(description=_("Title"))
    def name(self, row: Process) -> str:
        return row.title

    @admin.display(description=_("Actions"))
    def choices(self, row: Process) -> str:
        return parts.link(_("Reassign"), url("reassign", row.origin_agency_company_id, row.id))


class Reassign(ActionPage):
    needs = MANAGE_USERS
    submit = _("Reassign")
    form_class = PickerForm
    returns_to = LIST

    def load(self, process_id: UUID) -> None:
        own = Process.objects.filter(origin_agency_company_id=self.request.agency.id)
        self.process = identity.one(own.filter(id=process_id))
        self.title = f"{self.process.get_kind_display()}: {self.process.title}"

    def get_form(self, form_class: Any = None) -> Any:
        form = super().get_form()
        form.add_pickers(self.request.agency.id, {"user_id": {"label": _("Who takes it over")}})
        return form

    def act(self, user_id: UUID) -> Any:
        operations.assign_executor(actor=self.request.user, seen=self.process, user_id=user_id)
        return _("Done.")


@receiver(hooks.home_attention)
def _attention(request: AdminRequest, **kwargs: Any) -> Iterator[Link]:
    if count := _flagged(request).count():
        yield Link(_("Leads, deals and fixations to reassign: %d") % count, url(LIST), "danger")


@receiver(hooks.live_deal_counts)
def _count_live_deals(
    company_id: UUID, user_ids: Collection[UUID], **kwargs: Any
) -> list[tuple[UUID, int]]:
    deals = queries.executors().filter(
        agent_user_id__in=user_ids,
        process__origin_agency_company_id=company_id,
        process__kind=ProcessKind.DEAL,
    )
    return list(deals.order_by().values_list("agent_user_id").annotate(Count("id")))


urlpatterns = [
    site.route("crm/process/", Flagged, "crm_process_changelist"),
    site.route("agency/<uuid:company_id>/work/<uuid:process_id>/reassign/", Reassign, "reassign"),
]
