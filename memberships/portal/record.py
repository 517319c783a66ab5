from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from django.db.models import Exists, OuterRef
from django.db.models.functions import Coalesce, Now
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from memberships import queries
from memberships.lib.formats import day, zoned_moment
from memberships.models import Company, FormerManager, User
from memberships.pages.hooks import collect
from memberships.portal import hooks
from memberships.portal.hooks import Table
from memberships.portal.pages import Page
from memberships.vocabulary import LeaveReason

_TOLD_FOR = timedelta(days=30)


def recent_exits(person: User) -> Iterator[str]:
    """Yield a message for each recent exit that was not the person's choice.

    They are shown on Home, and on "My record", which an exit's SMS links to.
    """
    yield from _closings(person)
    yield from _terminations(person)


def _closings(person: User) -> Iterator[str]:
    here, since = {"company": OuterRef("pk")}, {"left_at__gte": OuterRef("closed_at")}
    was_there = (
        Exists(person.roles.filter(**here))
        | Exists(person.memberships.filter(**here, **since))
        | Exists(FormerManager.objects.filter(**here, **since, user=person))
    )
    for agency in Company.objects.filter(was_there, closed_at__gt=Now() - _TOLD_FOR):
        with timezone.override(agency.zone):
            about = {"agency": agency, "when": day(agency.closed_at)}
        text = _(
            "%(agency)s was closed on %(when)s. Your record, and the commissions that you have "
            "earned, stay yours."
        )
        yield text % about


def _terminations(person: User) -> Iterator[str]:
    """Yield a message for each recent termination, unless the person has rejoined that agency."""
    later = person.memberships.filter(
        company=OuterRef("company"), joined_at__gt=OuterRef("joined_at")
    )
    ended = person.memberships.filter(
        ~Exists(later), leave_reason=LeaveReason.EXCLUDED, left_at__gt=Now() - _TOLD_FOR
    ).exclude(left_at__gte=Coalesce("company__closed_at", Now()))
    for period in ended.select_related("company", "card").order_by("-left_at"):
        with timezone.override(period.company.zone):
            about = {
                "agency": period.company,
                "when": period.left_at and zoned_moment(period.left_at),
            }
        text = _(
            "%(agency)s terminated your membership on %(when)s. Your record, and the "
            "commissions that you have earned, stay yours."
        )
        if period.card.by_agreement:
            text = _(
                "Your work with %(agency)s ended on %(when)s. Your record, and the commissions "
                "that you have earned, stay yours."
            )
        yield text % about


class Record(Page):
    """The person's work history.

    It includes the periods that an agency marked as mistakes, so that no agency can hide one.
    """

    title = _("My record")
    template_name = "portal/record.html"

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        person, rows = self.request.person, []
        for period in queries.work_periods(person, timezone.now(), with_mistakes=True):
            with timezone.override(period.agency.zone):
                rows.append([period.agency, day(period.since), day(period.until)])
        periods = Table(_("Where I have worked"), [_("Agency"), _("Joined"), _("Left")], rows)
        tables = [periods, *collect(hooks.record_tables, person=person)]
        return super().get_context_data(
            tables=tables, subtitle=person, terminations=recent_exits(person), **kwargs
        )
