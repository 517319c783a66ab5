"""What the pages of an agent and of someone with no account both show."""

from collections.abc import Iterable

from django.utils.translation import gettext_lazy as _

from memberships import queries
from memberships.backoffice.base.components import Panel
from memberships.lib.formats import NOTHING, day
from memberships.models import Card


def card_panel(card: Card, *, has_office: bool) -> Panel:
    labels = {_("Personnel number"): card.personnel_number, _("Position"): card.position}
    office = {_("Office"): card.office_name} if has_office else {}
    email = {_("E-mail"): card.email} if card.email else {}
    shown = {**labels, **office, **email, _("Note"): card.note}
    return Panel(_("Card"), list(shown), [[value or NOTHING for value in shown.values()]])


def offices_panels(cards: Iterable[Card]) -> list[Panel]:
    rows = [[office, day(since), day(until)] for office, since, until in queries.postings_of(cards)]
    return [Panel(_("Offices"), [_("Office"), _("From"), _("Until")], rows)] if rows else []
