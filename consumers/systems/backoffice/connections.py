"""Connecting a system, and the page of a connection."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any
from uuid import UUID

from django import forms
from django.db.models import Count
from django.shortcuts import redirect
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from consumers.systems import handovers, queries
from consumers.systems.backoffice import cells
from consumers.systems.backoffice.systems import SystemPage
from consumers.systems.connectors import CONNECTORS
from consumers.systems.connectors.base import Connection
from consumers.systems.models import System
from consumers.systems.operations import connections, systems
from consumers.systems.vocabulary import (
    MAX_NAME_LENGTH,
    MAX_SECRET_LENGTH,
    MAX_URL_LENGTH,
    Finding,
    Kind,
)
from memberships import queries as identity
from memberships.access import MANAGE_MANAGERS, MANAGE_USERS, Rights
from memberships.backoffice.base.components import Link, Panel, Progress, badge, url
from memberships.backoffice.base.pages import ActionPage, Page
from memberships.backoffice.base.statuses import link_to
from memberships.errors import NotFound
from memberships.lib.formats import NOTHING, moment
from memberships.pages.fields import LineField

SHOWN = 200


class Connect(ActionPage):
    """The page that connects a new system, or the existing one whose id is in the URL."""

    needs, returns_to = MANAGE_MANAGERS, "access"
    submit = _("Connect and test")
    system: System | None = None

    def load(self, system_id: UUID | None = None) -> None:
        if system_id:
            self.system = identity.one(queries.systems(self.request.rights).filter(id=system_id))
        own = self.system.kind if self.system and self.system.is_connected else Kind.BITRIX24
        self.kind = self.request.GET.get("kind", own)
        if self.kind not in CONNECTORS:
            raise NotFound
        self.connector = CONNECTORS[self.kind]
        self.title = _("Connecting %s") % Kind(self.kind).label

    def buttons(self) -> list[Link]:
        others = (kind for kind in CONNECTORS if kind != self.kind)
        return [Link(Kind(k).label, f"{self.request.path}?kind={k}", returns=False) for k in others]

    def intro(self) -> list[Any]:
        return [
            *(f"{number}. {step}" for number, step in enumerate(self.connector.steps, 1)),
            _("At first PIN only watches. You will see what it would close before you let it."),
        ]

    def get_form(self, form_class: Any = None) -> Any:
        form, system = super().get_form(), self.system
        if system is None:
            name = Kind(self.kind).label if self.kind != Kind.SCIM else ""
            form.fields["name"] = LineField(
                label=_("Name of the system"), max_length=MAX_NAME_LENGTH, initial=name
            )
        for name, label in self.connector.labels.items():
            kept = getattr(system, name, "") if system and system.kind == self.kind else ""
            form.fields[name] = LineField(
                label=label, max_length=MAX_URL_LENGTH, required=name == "url", initial=kept
            )
        form.fields["secret"] = forms.CharField(
            label=self.connector.labels["secret"],
            max_length=MAX_SECRET_LENGTH,
            help_text=_("PIN keeps it encrypted, and shows it to nobody."),
            widget=forms.PasswordInput({"autocomplete": "new-password"}),
        )
        return form

    def warnings(self, chosen: Mapping[str, Any]) -> Iterator[Any]:
        given = {name: chosen.get(name, "") for name in ("url", "secret")}
        if self.system and connections.is_elsewhere(self.system, self.kind, Connection(**given)):
            yield from unfinished_handovers(self.request.rights, self.system)

    def act(self, **values: Any) -> Any:
        """Connect the system. If a manual one has that name, connect it instead of adding one."""
        ids: dict[str, Any] = {"actor": self.request.caller, "company_id": self.request.agency.id}
        namesake = systems.named(self.request.rights, values.get("name", ""))
        if system := self.system or (namesake if namesake and not namesake.is_connected else None):
            systems.change_system(**ids, system_id=system.id, kind=self.kind, **values)
        else:
            system = systems.add_system(**ids, kind=self.kind, **values)
        return redirect(url("connection", system.company_id, system.id))


def unfinished_handovers(rights: Rights, system: System) -> Iterator[Any]:
    """Yield a warning for each handover that dropping the system's connection would cut short."""
    moving = queries.handovers(rights).filter(handovers.UNSETTLED, account__system=system)
    for name in identity.card_names(moving.values_list("card_id", flat=True)).values():
        yield _("The handover of the clients of %s ends unfinished. Move the rest by hand.") % name


def would_close(rights: Rights, system: System, title: Any) -> Panel:
    due = queries.accounts(rights).filter(queries.DUE & queries.MAY_CLOSE, system=system)
    queries.add_cards(rights, shown := list(due.order_by("login", "id")[:SHOWN]))
    rows = [[cells.login(each), link_to(each.card) if each.card else NOTHING] for each in shown]
    count = len(rows) if len(rows) < SHOWN else due.count()
    return Panel(f"{title}: {count}", [_("Login"), _("Whose it is")], rows, _("None."))


def remarks(system: System) -> list[Any]:
    connector = CONNECTORS[system.kind]
    lacking = [connector.rights[each] for each in system.missing_rights if each in connector.rights]
    return [*(badge(each, "bad") for each in lacking), *filter(None, [connector.caveat])]


class ConnectionPage(Page):
    needs, about = MANAGE_USERS, SystemPage.about
    title, template_name = _("Connection"), "backoffice/progress.html"

    def detour(self) -> Any:
        return None if self.target.is_connected else redirect(url("access", self.target.company_id))

    @property
    def is_being_read(self) -> bool:
        system = self.target
        return not (system.is_stopped or system.list_fault) and system.list_at <= timezone.now()

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        if self.is_being_read:
            kwargs["progress"] = Progress(0, 1, _("PIN is testing it, and reading its users."))
        return super().get_context_data(**kwargs)

    def intro(self) -> list[Any]:
        system = self.target
        state = (
            badge(_("PIN closes accounts"), "good")
            if system.closes
            else badge(_("PIN only watches"))
        )
        said = [state, *([badge(system.problem, "bad")] if system.problem else [])]
        if system.checked_at:
            said.append(_("Its list was last read on %s.") % moment(system.checked_at))
        return [*said, *remarks(system)]

    def buttons(self) -> list[Link]:
        system, is_head = self.target, MANAGE_MANAGERS in self.request.rights
        offered = {
            "release_closings": (Release.submit, is_head and system.is_held),
            "trust_list": (Trust.submit, system.is_doubted),
            "start_closing": (
                StartClosing.submit,
                is_head and system.checked_at and not system.closes,
            ),
            "read_again": (ReadAgain.submit, not self.is_being_read),
            "stop_closing": (StopClosing.submit, system.closes),
            "reconnect": (_("Connect it again"), is_head),
            "disconnect": (Disconnect.submit, is_head),
        }
        ids = system.company_id, system.id
        return [
            Link(
                text,
                url(name, *ids),
                "primary" if name in ("release_closings", "start_closing") else "",
                posts=name == "read_again",
            )
            for name, (text, is_offered) in offered.items()
            if is_offered
        ]

    def panels(self) -> list[Panel]:
        system, rights = self.target, self.request.rights
        if not system.checked_at:
            return []
        theirs = queries.accounts(rights).filter(system=system)
        counts = dict(theirs.values_list("finding").annotate(Count("id")))
        row = [
            Link(
                str(counts.get(each, 0)),
                url("accounts", system.company_id, system=system.id, finding=each),
            )
            for each in Finding.values
        ]
        unlisted = theirs.filter(queries.ACTIVE, remote_id="").count()
        doubt = _("Of these, the system's list lacks %d. If that is most, check its address.")
        footer = badge(doubt % unlisted, "warn") if unlisted else ""
        found = [
            Panel(_("The accounts there"), Finding.labels, [row], footer=footer),
            would_close(
                rights, system, _("To be closed") if system.closes else _("PIN would close")
            ),
        ]
        past = theirs.filter(queries.FORMER, is_watched=False).count()
        waiting = _("Past leavers' accounts that wait for your decision: %d") % past
        link = Link(waiting, url("accounts", system.company_id, system=system.id, finding="Former"))
        return [found[0], replace(found[1], footer=link if past else "")]


class _Step(SystemPage):
    def obstacle(self) -> Any:
        return None if self.target.is_connected else _("PIN has no connection with this system.")

    def back_url(self) -> str:
        return url("connection", self.target.company_id, self.target.id)


class _Closing(_Step):
    """The base of the pages on which a head agrees to the closings that are listed."""

    needs = MANAGE_MANAGERS

    def panels(self) -> list[Panel]:
        return [would_close(self.request.rights, self.target, _("To be closed"))]

    def facts(self) -> dict[Any, object]:
        due = queries.accounts(self.request.rights).filter(queries.DUE & queries.MAY_CLOSE)
        return {_("To be closed"): due.filter(system=self.target).count()}


class StartClosing(_Closing):
    title, submit = _("Closing accounts"), _("Let PIN close accounts")

    def intro(self) -> list[Any]:
        clients = _(
            "A leaver's open leads and deals, contacts and companies go to their successors."
        )
        return [
            _("PIN will close a person's account at their exit or cut-off, and read it back."),
            _("If that is undone, PIN reopens it. Past leavers' accounts wait for you to ask."),
            *[clients] * (self.target.kind in handovers.KINDS),
            *remarks(self.target),
        ]

    def act(self) -> Any:
        return _("PIN now closes accounts in “%s”.") % systems.change_system(
            **self.ids, closes=True
        )


class Release(_Closing):
    title, submit = _("Closings that wait"), _("Agree to the closings")

    def act(self) -> Any:
        return _("Accounts whose closing is now asked for: %d.") % connections.release_closings(
            **self.ids
        )


class StopClosing(_Step):
    title, submit = _("Closing accounts"), _("Only watch")

    def intro(self) -> list[Any]:
        return [_("PIN will change nothing there. Each closing becomes a task for a person.")]

    def act(self) -> Any:
        return _("“%s” is saved.") % systems.change_system(**self.ids, closes=False)


class ReadAgain(_Step):
    title, submit = _("Connection"), _("Check now")

    def act(self) -> Any:
        connections.ask_for_list(**self.ids)
        return redirect(self.get_success_url())


class Trust(_Step):
    title, submit = _("The list of users"), _("The list is whole")

    def warnings(self, chosen: Mapping[str, Any]) -> Iterator[Any]:
        yield _("PIN reads the list again. Every account that it lacks will count as closed.")

    def act(self) -> Any:
        connections.ask_for_list(**self.ids, is_whole=True)
        return redirect(self.get_success_url())


class Disconnect(_Step):
    needs, is_dangerous = MANAGE_MANAGERS, True
    title, submit = _("Connection"), _("Disconnect")

    def intro(self) -> list[Any]:
        return [_("PIN forgets the secret, and keeps the accounts. Revoke the secret there too.")]

    def warnings(self, chosen: Mapping[str, Any]) -> Iterator[Any]:
        return unfinished_handovers(self.request.rights, self.target)

    def act(self) -> Any:
        systems.change_system(**self.ids, kind=Kind.MANUAL)
        return redirect(url("access", self.target.company_id))
