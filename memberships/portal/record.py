from typing import Any

from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from memberships.pages.formats import day
from memberships.pages.hooks import collect
from memberships.portal import hooks
from memberships.portal.hooks import Table
from memberships.portal.pages import Page


class Record(Page):
    """It reads the memberships and not the cards, so no agency can change it."""

    title = _("My record")
    template_name = "portal/tables.html"

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        person, rows = self.request.person, []
        for period in person.memberships.select_related("company").order_by("-joined_at"):
            with timezone.override(period.company.zone):
                rows.append([period.company, day(period.joined_at), day(period.left_at)])
        periods = Table(_("Where I have worked"), [_("Agency"), _("Joined"), _("Left")], rows)
        tables = [periods, *collect(hooks.record_tables, person=person)]
        return super().get_context_data(tables=tables, subtitle=person, **kwargs)
