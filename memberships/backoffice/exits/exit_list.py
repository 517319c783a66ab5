"""The agency's exits: those that are coming, those that are still open, and those closed."""

from collections.abc import Callable
from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import Q, QuerySet
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from memberships import queries
from memberships.access import VIEW_OFFICE, Rights
from memberships.backoffice.base import components
from memberships.backoffice.base.components import Link, Panel, badge, url
from memberships.backoffice.base.forms import Form, SearchField
from memberships.backoffice.base.lists import ListAdmin
from memberships.backoffice.base.pages import Page
from memberships.backoffice.base.site import AdminRequest
from memberships.backoffice.base.statuses import link_to_exit, status_of
from memberships.backoffice.exits.forecast import at_risk
from memberships.lib.formats import NOTHING, moment
from memberships.models import Card

_SHOWN = 20
_STATES: dict[str, tuple[Any, Callable[[Rights], QuerySet[Any]]]] = {
    "coming": (_("Coming exits"), queries.coming_exits),
    "open": (_("Open exits"), queries.open_exits),
    "closed": (_("Closed exits"), queries.closed_exits),
}


def add_receipts(request: AdminRequest, cards: list[Any]) -> None:
    """Give each of these leavers' cards its `receipt`."""
    receipts = queries.receipts(cards, in_detail=request.caller.is_operator)
    for card in cards:
        card.receipt = receipts[card.id]


def _prepare(request: AdminRequest, cards: list[Any]) -> None:
    add_receipts(request, cards)
    ending = [card.membership_id for card in cards if card.terminates_at and not card.held_up_at]
    schedules = queries.scheduled_exits(request.rights, Q(membership__in=ending))
    risky = at_risk(request.rights, schedules)
    held_up = {each.membership_id for each in schedules if each.id in risky}
    for card in cards:
        card.is_at_risk = card.membership_id in held_up


def what_is_left(receipt: queries.Receipt) -> list[str]:
    found = [gettext("Not yet confirmed: %s.") % ", ".join(receipt.awaited)] * bool(receipt.awaited)
    found += [gettext("Never told: %s.") % ", ".join(receipt.never_told)] * bool(receipt.never_told)
    if receipt.has_ended and receipt.to_close:
        found.append(gettext("Accounts to close: %d.") % len(receipt.to_close))
    if receipt.to_hand_over:
        found.append(gettext("Clients to hand over in: %s.") % ", ".join(receipt.to_hand_over))
    return found + [gettext("Things to take back: %d.") % len(receipt.due)] * bool(receipt.due)


class ExitFilter(Form):
    q = SearchField()
    state = forms.ChoiceField(
        label=_("Status"),
        required=False,
        choices=[(state, _STATES[state][0]) for state in ("closed", "open", "coming")],
    )


class ExitList(ListAdmin):
    """The list of all exits in one state: coming, open or closed."""

    needs = VIEW_OFFICE
    model = Card
    title = _("All exits")
    empty_text = _("None.")
    filter_form, filters_by_office = ExitFilter, True
    list_display = ("leaver", "when", "state", "left_to_do")

    def rows(self, request: AdminRequest, **filters: Any) -> QuerySet:
        _title, find = _STATES[filters["state"] or "closed"]
        matching = queries.matching_card(request.agency.id, filters["q"] or "")
        return find(self.filtered(request)).filter(matching)

    def prepare(self, request: AdminRequest, rows: list[Any]) -> None:
        _prepare(request, rows)

    @admin.display(description=_("Name"))
    def leaver(self, card: Any) -> Link:
        return link_to_exit(card, str(card))

    @admin.display(description=_("When"))
    def when(self, card: Any) -> str:
        return moment(card.ended_at or card.membership.left_at or card.leaves_at)

    @admin.display(description=_("Status"))
    def state(self, card: Any) -> str:
        return status_of(card)

    @admin.display(description=_("What is left to do"))
    def left_to_do(self, card: Any) -> str:
        risk = [badge(_("Name a successor"), "bad")] * card.is_at_risk
        return components.lines([*risk, *what_is_left(card.receipt)]) or NOTHING


class Exits(Page):
    """An overview of the first few exits in each state, with `ExitList`'s columns."""

    needs = VIEW_OFFICE
    title = _("Exits")

    def intro(self) -> list[Any]:
        return [
            _(
                "An exit is closed when every program has confirmed that it knows of it, every "
                "account that is listed is closed, any clients are handed over, and no thing "
                "is due."
            )
        ]

    def panels(self) -> list[Panel]:
        rights, listing = self.request.rights, ExitList()
        found = {state: list(find(rights)[: _SHOWN + 1]) for state, (_t, find) in _STATES.items()}
        _prepare(self.request, [card for cards in found.values() for card in cards])
        panels = []
        for state, cards in found.items():
            names = listing.list_display[: -1 if state == "closed" else None]
            columns = [getattr(listing, name) for name in names]
            everything = Link(_("See all"), url("exit_list", rights.company_id, state=state))
            panels.append(
                Panel(
                    _STATES[state][0],
                    [column.short_description for column in columns],
                    [[column(card) for column in columns] for card in cards[:_SHOWN]],
                    empty=_("None."),
                    footer=everything if cards[_SHOWN:] else "",
                )
            )
        return panels
