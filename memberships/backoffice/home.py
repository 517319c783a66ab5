import json
from collections.abc import Iterator
from datetime import date, datetime, time
from typing import Any

from django.db.models import Count, DateField, QuerySet
from django.db.models.functions import TruncMonth
from django.utils import formats, timezone
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from memberships import queries
from memberships.access import VIEW_USERS
from memberships.backoffice import hooks
from memberships.backoffice.pages import Page
from memberships.backoffice.parts import Link, moment, url
from memberships.models import Card, ScheduledTermination
from memberships.vocabulary import LeaveReason, ScheduleStatus

MONTHS = 12
_SHOWN_TERMINATIONS = 10
_CHART_OPTIONS = {
    "animation": False,
    "maintainAspectRatio": False,
    "plugins": {"legend": {"position": "bottom", "labels": {"boxWidth": 12, "color": "#8b93a1"}}},
    "scales": {
        "x": {"stacked": True, "grid": {"display": False}, "ticks": {"color": "#8b93a1"}},
        "y": {"stacked": True, "ticks": {"precision": 0, "color": "#8b93a1"}},
    },
}


class Home(Page):
    needs = VIEW_USERS
    icon = "home"
    title = _("Home")
    template_name = "backoffice/home.html"

    def buttons(self) -> list[Link]:
        return [Link(_("Invite an agent"), url("invite", self.request.agency.id), "primary")]

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        team = queries.counted_cards(self.request.agency.id)
        today = timezone.localdate()
        last = today.year * 12 + today.month
        months = [date(n // 12, n % 12 + 1, 1) for n in range(last - MONTHS, last)]
        joins = _by_month(team, "listed_from", months)
        exits = {
            r: _by_month(team.filter(listed_reason=r), "listed_until", months) for r in LeaveReason
        }
        chart = {
            "labels": [formats.date_format(month, "M y") for month in months],
            "datasets": [
                _series(gettext("Joined the team"), joins, "joins", "#16a34a"),
                _series(
                    LeaveReason.SELF_LEAVE.label, exits[LeaveReason.SELF_LEAVE], "exits", "#f59e0b"
                ),
                _series(
                    LeaveReason.EXCLUDED.label, exits[LeaveReason.EXCLUDED], "exits", "#dc2626"
                ),
            ],
        }
        return super().get_context_data(
            figures=[
                (_("Agents on the team"), team.filter(listed_until=None).count()),
                (_("Joined this month"), joins[-1]),
                (_("Left this month"), sum(counts[-1] for counts in exits.values())),
            ],
            chart=json.dumps(chart),
            chart_options=json.dumps(_CHART_OPTIONS),
            attention=list(self._attention()),
        )

    def _attention(self) -> Iterator[Link]:
        agency = self.request.agency
        pending = ScheduledTermination.objects.filter(
            status=ScheduleStatus.PENDING, membership__company=agency
        ).select_related("membership__card")
        soonest = list(pending.order_by("effective_at")[: _SHOWN_TERMINATIONS + 1])
        for termination in soonest[:_SHOWN_TERMINATIONS]:
            card = termination.membership.card
            if termination.blocked_at:
                text = _("The termination of %(name)s is held up. Name a successor.")
            else:
                text = _("%(name)s will be terminated on %(when)s.")
            yield Link(
                text % {"name": card, "when": moment(termination.effective_at)},
                url("agent", agency.id, card.agent_user_id),
                "danger" if termination.blocked_at else "",
            )
        if len(soonest) > _SHOWN_TERMINATIONS:
            everyone = url("memberships_membership_changelist", status="Scheduled")
            yield Link(_("All scheduled terminations"), everyone)
        if waiting := queries.open_invitations().filter(company=agency).count():
            yield Link(
                _("Invitations awaiting an answer: %d") % waiting,
                url("memberships_invitation_changelist", status="Pending"),
            )
        yield from hooks.collect(hooks.home_attention, request=self.request)


def _by_month(cards: QuerySet[Card], field: str, months: list[date]) -> list[int]:
    start = timezone.make_aware(datetime.combine(months[0], time()))
    recent = cards.filter(**{f"{field}__gte": start})
    counts = dict(recent.values_list(TruncMonth(field, DateField())).annotate(Count("id")))
    return [counts.get(month, 0) for month in months]


def _series(label: object, counts: list[int], stack: str, colour: str) -> dict[str, Any]:
    return {"label": str(label), "data": counts, "stack": stack, "backgroundColor": colour}
