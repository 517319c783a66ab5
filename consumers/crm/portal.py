from collections.abc import Iterator
from typing import Any

from django.dispatch import receiver
from django.urls import URLPattern
from django.utils.translation import gettext as _

from consumers.crm import queries
from memberships.access import Account
from memberships.portal import hooks

urlpatterns: list[URLPattern] = []


@receiver(hooks.record_tables)
def _own_statistics(person: Account, **kwargs: Any) -> Iterator[hooks.Table]:
    yield _statistics(_("My work in all agencies"), person)


@receiver(hooks.proof_tables)
def _shown_statistics(person: Account, **kwargs: Any) -> Iterator[hooks.Table]:
    yield _statistics(_("Work in all agencies"), person)


def _statistics(title: str, person: Account) -> hooks.Table:
    totals = queries.statistics(person.id)
    headings = {
        "leads": _("Leads"),
        "deals": _("Deals"),
        "deals_won": _("Deals won"),
        "fixations": _("Fixations"),
    }
    return hooks.Table(title, list(headings.values()), [[totals[name] for name in headings]])
