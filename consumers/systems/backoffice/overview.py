"""The Access page, which shows who can still get into which system."""

from collections.abc import Iterable
from typing import Any
from uuid import UUID

from django import forms
from django.core.paginator import Paginator
from django.db.models import Count, Q, QuerySet
from django.utils.http import urlencode
from django.utils.translation import gettext_lazy as _

from consumers.systems import exports, queries
from consumers.systems.backoffice import cells, handovers
from consumers.systems.backoffice.cells import SYSTEM
from consumers.systems.handovers import UNSETTLED
from consumers.systems.models import Account, System
from consumers.systems.queries import ACTIVE, UNKNOWN
from consumers.systems.vocabulary import Finding
from memberships import queries as identity
from memberships.access import MANAGE_MANAGERS, MANAGE_USERS, VIEW_OFFICE
from memberships.backoffice.base import components, exporting, office_fields
from memberships.backoffice.base.components import Link, Panel, badge, tick, url
from memberships.backoffice.base.forms import Form, SearchField
from memberships.backoffice.base.pages import Page
from memberships.backoffice.base.statuses import link_to
from memberships.lib.formats import NOTHING
from memberships.spreadsheets.writing import FORMATS

SHOWN = 50


def system_filter(label: Any, systems: Iterable[System]) -> forms.Field:
    choices = [("", _("Any")), *((system.id, system.name) for system in systems)]
    return forms.TypedChoiceField(
        label=label, choices=choices, coerce=UUID, empty_value=None, required=False
    )


class PeopleFilter(Form):
    q = SearchField()
    who = forms.ChoiceField(
        label=_("Status"),
        required=False,
        choices=[("", _("Any")), ("working", _("On the team")), ("former", _("Former staff"))],
    )


class Access(Page):
    needs = VIEW_OFFICE
    title = _("Access")
    template_name = "backoffice/access.html"

    def load(self) -> None:
        self.rights, self.agency_id = self.request.rights, self.request.agency.id
        self.systems = list(queries.systems(self.rights))
        self.may_manage = MANAGE_USERS in self.rights
        self.filter = PeopleFilter(self.request.GET)
        self.filter.fields["system"] = system_filter(_("Has an account in"), self.systems)
        office_fields.add_filter(self.filter, self.rights)
        self.office_id = office_fields.chosen(self.filter)
        self.rights = self.rights.within(self.office_id)

    def get(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        if (file_format := request.GET.get("export")) in FORMATS:
            exporter = exports.PeopleAndSystems.of(self.systems)
            name = exporting.file_name(request, self.title)
            return exporting.answer(
                request, exporter, exporting.ids_of(self._people()), name, file_format
            )
        return super().get(request, *args, **kwargs)

    def intro(self) -> list[Any]:
        if name := identity.office_names([self.office_id]).get(self.office_id):
            everything = Link(_("Show all"), url("access", self.agency_id), returns=False)
            return [components.cell([_("Office: %s") % name, everything])]
        if self.systems:
            return []
        return [
            _(
                "Which former staff can still get into your CRM, mail or listings? Add the systems "
                "where your people have accounts, and bring the list of users from each."
            )
        ]

    def buttons(self) -> list[Link]:
        found = [
            Link(
                _("Add a system"),
                url("add_system", self.agency_id),
                "" if self.systems else "primary",
            )
        ]
        everything = Link(_("All accounts"), url("accounts", self.agency_id))
        found += [Link(_("Connect a system"), url("connect", self.agency_id))] * (
            MANAGE_MANAGERS in self.request.rights
        )
        return found * self.may_manage + [everything] * bool(self.systems)

    def panels(self) -> list[Panel]:
        if not self.systems:
            return []
        moving = queries.handovers(self.rights).filter(UNSETTLED)[:SHOWN]
        clients = handovers.panel(self.rights, moving, with_names=True)
        return [
            self._former(),
            *self._pressed(),
            *clients,
            *self._unknown(),
            *self._needs(),
            self._systems(),
        ]

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        if self.systems:
            kwargs |= {"people_filter": self.filter, "table": [self._table()]}
            kwargs["exports"] = exporting.links(self.request)
        return super().get_context_data(**kwargs)

    def _first(self, rows: QuerySet[Any]) -> tuple[list[Any], int]:
        queries.add_cards(self.rights, shown := list(rows[:SHOWN]))
        return shown, len(shown) if len(shown) < SHOWN else rows.count()

    def _more(self, count: int, finding: str) -> Any:
        address = url("accounts", self.agency_id, finding=finding, office=self.office_id or "")
        return Link(_("See all"), address) if count > SHOWN else ""

    def _former(self) -> Panel:
        shown, count = self._first(queries.former(self.rights))
        rows = [
            [
                components.beside(
                    [
                        tick("former", a.id, f"{a.card}, {a.system}"),
                        components.cell(link_to(a.card)),
                    ]
                ),
                cells.system_link(a.system),
                components.lines(
                    [
                        components.cell(Link(str(a), url("outside_account", self.agency_id, a.id))),
                        *cells.progress(a),
                    ]
                ),
                cells.days_open(a),
                cells.closing(a),
            ]
            for a in shown
        ]
        is_known = all(system.checked_at for system in self.systems)
        return Panel(
            _("Accounts that former staff still have: %d") % count,
            [_("Name"), SYSTEM, _("Login"), _("Days since they left"), _("Actions")],
            rows,
            _("None, by the lists that you have brought.")
            if is_known
            else _("None so far. Bring each system's list of users, to be sure."),
            self._more(count, Finding.FORMER),
            buttons=[
                Link(_("The ticked ones are closed"), url("accounts_closed", self.agency_id)),
                Link(_("Ask for them to be closed"), url("accounts_asked", self.agency_id)),
            ],
            form="former",
        )

    def _pressed(self) -> list[Panel]:
        pressed = queries.accounts(self.rights).filter(ACTIVE, is_pressed=True, is_out=False)
        shown, count = self._first(pressed.order_by("login", "id"))
        rows = [
            [
                Link(str(a), url("outside_account", self.agency_id, a.id)),
                cells.system_link(a.system),
                components.lines([cells.finding(a), *cells.progress(a)]),
                cells.button(_("It is closed"), "accounts_closed", a),
            ]
            for a in shown
        ]
        title = _("Other accounts to close: %d") % count
        return [Panel(title, [_("Login"), SYSTEM, _("Status"), _("Actions")], rows)] * bool(rows)

    def _unknown(self) -> list[Panel]:
        unknown = queries.accounts(self.rights).filter(UNKNOWN)
        shown, count = self._first(unknown.order_by("login", "id"))
        rows = [
            [
                components.beside([tick("unknown", a.id, f"{a}, {a.system}"), cells.login(a)]),
                a.system.name,
                *self._suggestion(a),
            ]
            for a in shown
        ]
        panel = Panel(
            _("Accounts that are nobody's: %d") % count,
            [_("Login"), SYSTEM, _("Whose it may be"), _("Actions")],
            rows,
            footer=self._more(count, Finding.UNKNOWN),
            buttons=[
                Link(
                    _("Link the ticked ones as suggested"), url("accounts_linked", self.agency_id)
                ),
                Link(_("Ignore the ticked ones"), url("accounts_ignored", self.agency_id)),
            ],
            form="unknown",
        )
        return [panel] if rows else []

    def _suggestion(self, account: Any) -> list[Any]:
        choose = Link(_("Choose"), url("outside_account", self.agency_id, account.id))
        if card := account.suggested:
            left = [badge(_("Former staff"), "bad")] * bool(card.listed_until)
            return [
                [link_to(card), *left, choose],
                cells.button(_("Link it"), "accounts_linked", account),
            ]
        said = (
            _("It looks like a shared one.")
            if cells.looks_shared(account)
            else _("No card matches it.")
        )
        return [[said, choose], cells.button(_("Ignore it"), "accounts_ignored", account)]

    def _needs(self) -> list[Panel]:
        shown, count = self._first(queries.needs(self.rights).order_by("id"))
        rows = [
            [link_to(need.card), cells.system_link(need.system), need_links(need)] for need in shown
        ]
        title = _("Accounts to make or reopen: %d") % count
        more = _("Only the first %d are shown.") % SHOWN if count > SHOWN else ""
        return [
            Panel(title, [_("Name"), SYSTEM, _("Actions")], rows, footer=more, is_folded=count > 5)
        ] * bool(rows)

    def _systems(self) -> Panel:
        active = queries.accounts(self.rights).filter(ACTIVE).values_list("system")
        counts, owners = dict(active.annotate(Count("id"))), queries.owners(self.systems)
        names = identity.known_to(self.rights, owners.values())
        rows = [
            [
                cells.system_link(system),
                names.get(owners[system.id], NOTHING),
                Link(
                    str(counts.get(system.id, 0)), url("accounts", self.agency_id, system=system.id)
                ),
                cells.last_checked(system),
                [
                    Link(_("Connection"), url("connection", self.agency_id, system.id))
                    if system.is_connected
                    else Link(_("Bring its list"), url("bring_users", self.agency_id, system.id)),
                    Link(_("Change"), url("change_system", self.agency_id, system.id)),
                ]
                * self.may_manage,
            ]
            for system in self.systems
        ]
        headings: list[Any] = [
            SYSTEM,
            _("Who looks after it"),
            _("Active accounts"),
            _("Last checked"),
            _("Actions"),
        ]
        return Panel(_("Systems"), headings, rows)

    def _people(self) -> QuerySet[Any]:
        """Return the cards of current staff, and of former staff who have an active account.

        The page's filter narrows them.
        """
        chosen = self.filter.cleaned_data if self.filter.is_valid() else {}
        active = Account.objects.filter(ACTIVE, company_id=self.agency_id)
        if system_id := chosen.get("system"):
            active = active.filter(system=system_id)
        has_one, works = Q(id__in=active.values("card_id")), Q(listed_until=None)
        found = identity.plain_cards(self.rights)
        found = found.filter(identity.matching_card(self.agency_id, chosen.get("q") or ""))
        found = found.filter({"working": works, "former": ~works}.get(chosen.get("who", ""), Q()))
        return found.filter(has_one if system_id else has_one | works).order_by("search_name", "id")

    def _table(self) -> Panel:
        page = Paginator(self._people(), SHOWN).get_page(self.request.GET.get("p"))
        accounts = exports.accounts_by_place(self.agency_id, cards := list(page))
        rows = [
            [link_to(card), *(_in_table(accounts[card.id, s.id]) for s in self.systems)]
            for card in cards
        ]
        steps = [
            (_("Previous page"), -1, page.has_previous()),
            (_("Next page"), 1, page.has_next()),
        ]
        turning = [
            Link(
                text,
                f"?{urlencode({**self.request.GET.dict(), 'p': str(page.number + step)})}#people",
            )
            for text, step, exists in steps
            if exists
        ]
        headings: list[Any] = [_("Name"), *(system.name for system in self.systems)]
        return Panel(_("People and systems"), headings, rows, _("Nothing matches."), turning or "")


def need_links(need: Any) -> list[Link]:
    ids = need.system.company_id, need.card_id
    return [
        Link(_("Enter the login"), url("add_account", *ids, system=need.system_id)),
        Link(_("Not needed"), url("accounts_waived", ids[0], need.system_id, id=need.card_id)),
    ]


def _in_table(accounts: list[Any]) -> Any:
    shown = (
        [each] if each.finding == Finding.IN_USE else [each, cells.finding(each)]
        for each in accounts
    )
    return components.lines(map(components.beside, shown)) or NOTHING
