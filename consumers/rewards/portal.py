"""An agent's own commissions. A deal's title may name a client, so none is shown."""

from collections.abc import Iterator
from typing import Any
from zoneinfo import ZoneInfo

from django.conf import settings
from django.core.paginator import Paginator
from django.db.models import F
from django.dispatch import receiver
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from consumers.rewards import queries
from consumers.rewards.models import AgentPerformance
from memberships import queries as identity
from memberships.access import Account
from memberships.lib.formats import NOTHING, day, money
from memberships.portal import hooks
from memberships.portal.hooks import Link, Table
from memberships.portal.pages import Page, route, url

_PER_PAGE = 50


@receiver([hooks.record_tables, hooks.proof_tables])
def _deals_won(person: Account, **kwargs: Any) -> Iterator[Table]:
    """Yield a table of the deals won, unless the bundled CRM is on and shows that figure itself."""
    if "crm" not in settings.PIN_CONSUMERS:
        won = queries.own_commissions(person.id).count()
        yield Table(_("Work in all agencies"), [_("Deals won")], [[won]])


@receiver(hooks.record_tables)
def _totals(person: Account, **kwargs: Any) -> Iterator[Table]:
    found = list(
        AgentPerformance.objects.filter(agent_user_id=person.id, deals_won__gt=0).order_by("id")
    )
    agencies = identity.agencies(each.company_id for each in found)
    rows = [
        [
            agencies[each.company_id].name if each.company_id in agencies else NOTHING,
            money(each.earned),
            money(each.paid),
            money(each.earned - each.paid),
        ]
        for each in found
    ]
    more = Link(_("Each commission"), url("commissions")) if rows else None
    yield Table(
        _("My commissions"), [_("Agency"), _("Earned"), _("Paid out"), _("Owed to me")], rows, more
    )


@receiver(hooks.owed)
def _owed(person: Account, **kwargs: Any) -> Iterator[tuple[Link, str]]:
    unpaid = AgentPerformance.objects.filter(
        agent_user_id=person.id, earned__gt=F("paid")
    ).order_by("id")
    agencies = identity.agencies(each.company_id for each in unpaid)
    for each in unpaid:
        name = agencies[each.company_id].name if each.company_id in agencies else NOTHING
        yield Link(name, url("commissions")), money(each.earned - each.paid)


class Commissions(Page):
    title = _("My commissions")
    template_name = "portal/tables.html"

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        own = queries.own_commissions(self.request.person.id).order_by("-closed_at", "id")
        page = Paginator(own, _PER_PAGE).get_page(self.request.GET.get("p"))
        agencies, rows = identity.agencies(each.company_id for each in page), []
        for each in page:
            agency = agencies.get(each.company_id, identity.Agency(NOTHING, "UTC"))
            with timezone.override(ZoneInfo(agency.time_zone)):
                earned = money(each.earned) if each.is_earned else each.get_status_display()
                rows.append(
                    [
                        f"{day(each.closed_at)}, {agency.name}",
                        earned,
                        money(each.paid),
                        money(each.outstanding),
                    ]
                )
        table = Table("", [_("Deal won"), _("Earned"), _("Paid out"), _("Owed to me")], rows)
        return super().get_context_data(tables=[table], page=page, **kwargs)


urlpatterns = [route("commissions/", Commissions, "commissions")]
