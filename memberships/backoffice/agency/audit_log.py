from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import Q, QuerySet
from django.utils.translation import gettext_lazy as _

from memberships import queries
from memberships.access import VIEW_OFFICE
from memberships.audit import Action
from memberships.backoffice.base.dates import DayField
from memberships.backoffice.base.forms import Form, SearchField
from memberships.backoffice.base.lists import ListAdmin
from memberships.backoffice.base.site import OPERATOR, AdminRequest
from memberships.exporting import exporters
from memberships.lib import phones
from memberships.lib.formats import NOTHING, moment
from memberships.models import AgencyKey, AuditEntry

_ABOUT_KEYS = (Action.KEY_ISSUED, Action.KEY_REVOKED)


class AuditFilter(Form):
    q = SearchField(_("Name, phone or API key"))
    topic = forms.ChoiceField(
        label=_("About"),
        required=False,
        choices=[
            ("", _("Anything")),
            ("membership", _("Joins and exits")),
            ("termination", _("Scheduled terminations")),
            ("pause", _("Pauses")),
            ("card", _("Cards")),
            ("office", _("Offices")),
            ("invitation", _("Invitations")),
            ("manager", _("Managers")),
            ("work", _("Leads, deals and fixations")),
            ("commission", _("Commissions")),
            ("company", _("Settings")),
            ("key", _("API keys")),
            ("webhook", _("Webhooks")),
        ],
    )
    since = DayField(_("From"))
    until = DayField(_("Until"))
    ranges = (("since", "until"),)


class AuditLog(ListAdmin):
    needs = VIEW_OFFICE
    model = AuditEntry
    title = _("Audit log")
    empty_text = _("Nothing has happened yet.")
    filter_form, filters_by_office = AuditFilter, True
    exporter = exporters.AuditLog()
    ordering = ("-at", "-id")
    list_display = ("when", "what")

    def rows(self, request: AdminRequest, **filters: Any) -> QuerySet:
        found = self.entries(request)
        if since := filters["since"]:
            found = found.filter(at__gte=since[0])
        if until := filters["until"]:
            found = found.filter(at__lt=until[1])
        if filters["topic"]:
            found = found.filter(action__startswith=f"{filters['topic']}.")
        if text := filters["q"]:
            people = self.people(request, text)
            by_phone = Q(data__phone=phones.normalise_or_none(text) or text)
            keys = AgencyKey.objects.filter(name__icontains=text)
            keys = keys.filter(company=request.agency) if request.agency else keys
            by_key = Q(actor__in=keys.values("actor"))
            by_key |= Q(action__in=_ABOUT_KEYS, data__name__icontains=text)
            found = found.filter(by_phone | by_key | Q(actor__in=people) | Q(subject__in=people))
        return found

    def entries(self, request: AdminRequest) -> QuerySet:
        return queries.audit_log(self.filtered(request))

    def people(self, request: AdminRequest, search: str) -> QuerySet:
        return queries.known_ids(request.rights, search)

    def prepare(self, request: AdminRequest, rows: list[Any]) -> None:
        queries.add_audit_texts(rows)

    @admin.display(description=_("When"), ordering="at")
    def when(self, row: AuditEntry) -> str:
        return moment(row.at)

    @admin.display(description=_("What happened"))
    def what(self, row: Any) -> str:
        return row.text


class PlatformFilter(AuditFilter):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        topics: Any = self.fields["topic"]
        topics.choices += [
            ("user", _("Users")),
            ("credential", _("Credentials")),
            ("delivery", _("Event delivery")),
        ]


class PlatformLog(AuditLog):
    needs = OPERATOR
    title = _("Platform's audit log")
    filter_form, filters_by_office = PlatformFilter, False
    exporter = exporters.PlatformLog()
    ordering: Any = ("-id",)
    list_display: Any = ("when", "agency", "what")
    sortable_by = ()

    def entries(self, request: AdminRequest) -> QuerySet:
        return AuditEntry.objects.select_related("company")

    def people(self, request: AdminRequest, search: str) -> QuerySet:
        return queries.user_ids(search)

    @admin.display(description=_("Agency"))
    def agency(self, row: AuditEntry) -> object:
        return row.company or NOTHING
