from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from typing import Any

from django.db.models import Exists, OuterRef
from django.http import HttpResponse
from django.shortcuts import redirect
from django.utils import timezone
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_safe

from memberships import queries
from memberships.access import MANAGE_MANAGERS, VIEW_OFFICE
from memberships.audit import Action
from memberships.backoffice import hooks
from memberships.backoffice.account import second_factor
from memberships.backoffice.base import office_fields
from memberships.backoffice.base.components import Link, Panel, url
from memberships.backoffice.base.forms import Form
from memberships.backoffice.base.pages import Page
from memberships.backoffice.base.site import AdminRequest
from memberships.backoffice.base.statuses import link_to, link_to_exit
from memberships.backoffice.exits.exit_list import add_receipts, what_is_left
from memberships.backoffice.exits.forecast import announcement, at_risk
from memberships.backoffice.figures import Linked, in_office
from memberships.backoffice.joining.invitations import invite_buttons
from memberships.errors import RestoreUnconfirmed
from memberships.lib.formats import NOTHING
from memberships.models import (
    AuditEntry,
    Company,
    Invitation,
    Membership,
    Resignation,
    RoleAssignment,
)
from memberships.operations.shared.successors import named_by_managers
from memberships.pages.hooks import collect
from memberships.vocabulary import MANAGER_ROLES, Role

_LATELY = timedelta(days=29)
_GROWN_TEAM = 5
_SHOWN_EXITS = 10
_FIGURES = [_("People on the team"), _("Joined the team"), _("Left the team"), _("Turnover")]


@require_safe
def open_last_agency(request: AdminRequest) -> HttpResponse:
    """Redirect to the last agency opened, or to the list of agencies for an operator with none."""
    agency = request.tab_agency
    return redirect(url("home", agency.id) if agency else url("memberships_company_changelist"))


class Home(Page):
    needs = VIEW_OFFICE
    title = _("Home")
    template_name = "backoffice/home.html"

    def buttons(self) -> list[Link]:
        return [replace(button, returns=False) for button in invite_buttons(self.request)]

    def intro(self) -> list[Any]:
        if (headed := self.request.rights.office_ids) is None:
            return []
        return [_("Your offices: %s.") % ", ".join(sorted(queries.office_names(headed).values()))]

    def load(self) -> None:
        self.filter = Form(self.request.GET)
        office_fields.add_filter(self.filter, self.request.rights)
        chosen = office_fields.chosen(self.filter)
        self.rights = self.request.rights.within(chosen)
        self.query = in_office(chosen) if chosen else {}
        self.office_name = queries.office_names([chosen]).get(chosen)
        today = timezone.localdate()
        self.lately = queries.Turnover(
            self.rights, self.request.agency.zone, today - _LATELY, today
        )
        self.sizes = self.lately.sizes()

    def _figures(self, size: int, of: queries.Figures | None, where: dict[str, Any]) -> list[Any]:
        agency_id = self.request.agency.id
        team = Link(str(size), url("team", agency_id, status="Active", **where), returns=False)
        if of is None:
            return [size, 0, 0, NOTHING]
        linked = Linked(of, agency_id, where)
        return [team, linked.joined(), linked.left(), linked.turnover()]

    def panels(self) -> list[Panel]:
        """Return a table that compares the offices, unless Home shows only one."""
        if self.query or not self.filter.fields:
            return []
        found = self.lately.by_office()
        names: dict[Any, Any] = {
            office.id: Link(office.name, f"?office={office.id}")
            for office in queries.offices(self.rights)
            if office.id in found or not office.is_closed
        }
        names |= {None: _("No office")} if None in found else {}
        rows = [
            [name, *self._figures(self.sizes[id_], found.get(id_), in_office(id_))]
            for id_, name in names.items()
        ]
        return [Panel(_("Offices"), [_("Office"), *_FIGURES], rows)]

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        figures = self._figures(self.sizes.total(), self.lately.total(), self.query)
        return super().get_context_data(
            figures=list(zip(_FIGURES, figures, strict=True)),
            attention=sorted(self._attention(), key=lambda link: not link.style),
            first_steps=self._first_steps() if self.rights.office_ids is None else [],
            filter_form=self.filter,
        )

    def _first_steps(self) -> list[tuple[Link, bool]]:
        """Return the set-up checklist, as pairs of a link and whether that step is done.

        It is empty once every step is done, the team has grown, or the agency is closed.
        """
        agency, here = self.request.agency, {"company": OuterRef("pk")}
        managers = RoleAssignment.objects.filter(**here, role__in=MANAGER_ROLES)
        steps = [
            (
                _("Check the time zone"),
                "settings",
                AuditEntry.objects.filter(**here, action=Action.COMPANY_CHANGED),
            ),
            (
                _("Import your staff, and invite your agents"),
                "invite_list",
                Invitation.objects.filter(**here, role=Role.AGENT),
            ),
            (_("See the first of them join"), "team", Membership.objects.filter(**here)),
            (_("Add a second manager"), "managers", managers.order_by()[1:]),
        ]
        is_grown = Exists(Membership.objects.filter(**here).order_by()[_GROWN_TEAM:])
        asked = Company.objects.values_list(is_grown, *(Exists(rows) for *_step, rows in steps))
        has_grown, *done = asked.get(id=agency.id)
        if has_grown or all(done) or agency.closed_at:
            return []
        return [
            (Link(text, url(page, agency.id)), is_done)
            for (text, page, _rows), is_done in zip(steps, done, strict=True)
        ]

    def _attention(self) -> Iterator[Link]:
        agency = self.request.agency
        if agency.restored_to and self.request.rights.office_ids is None:
            yield Link(RestoreUnconfirmed.title, url("confirm_restore", agency.id), "danger")
        for batch_id, count in queries.unfinished_batches(self.request.rights):
            text = _("People who were to be terminated, and still work here: %d") % count
            yield Link(text, url("terminations", agency.id, batch_id), "danger")
        yield from self._coming_exits()
        yield from self._open_exits()
        yield from self._whose_cards()
        if lacking := queries.waiting_cards(self.rights).count():
            text = _("People who are waiting for things or accounts: %d") % lacking
            yield Link(text, url("waiting", agency.id, **self.query))
        if asking := queries.join_requests(self.rights, status="Pending").count():
            yield Link(
                _("Requests to join that await your answer: %d") % asking,
                url("join_requests", agency.id, status="Pending", **self.query),
            )
        if waiting := queries.among_sent(self.rights, queries.open_invitations()).count():
            yield Link(
                _("Invitations awaiting an answer: %d") % waiting,
                url("invitations", agency.id, status="Pending", **self.query),
            )
        for reminder in second_factor.reminders(self.request.user):
            yield Link(reminder, url("recovery_codes"))
        yield from collect(
            hooks.home_attention, request=self.request, rights=self.rights, query=self.query
        )

    def _coming_exits(self) -> Iterator[Link]:
        agency_id = self.request.agency.id
        soonest = queries.scheduled_exits(self.rights, most=_SHOWN_EXITS + 1)
        risky, rights = at_risk(self.rights, soonest), self.request.rights
        leaving = queries.managers(rights).filter(
            user__in=[s.membership.agent_user_id for s in soonest]
        )
        out_of_reach = () if MANAGE_MANAGERS in rights else leaving.values_list("user", flat=True)
        for schedule in soonest[:_SHOWN_EXITS]:
            card, text = schedule.membership.card, announcement(schedule)
            page = url("agent", agency_id, card.agent_user_id)
            naming = url("successors", agency_id, schedule.membership_id)
            if card.agent_user_id in out_of_reach:
                yield Link(text, page)
            elif isinstance(schedule, Resignation):
                asking = Link(" ".join([text, gettext("Name who takes their work.")]), naming)
                theirs = [each for each in soonest if each.membership_id == schedule.membership_id]
                is_named = schedule.named_by_id or named_by_managers(theirs)
                yield Link(text, page) if is_named else asking
            elif schedule.blocked_at:
                text = gettext("The termination of %(name)s is held up. Name a successor.")
                yield Link(text % {"name": card}, page, "danger")
            elif schedule.id in risky:
                warning = gettext("The exit will be held up unless you name a successor.")
                yield Link(f"{text} {warning}", naming, "danger")
            else:
                yield Link(text, page)
        if soonest[_SHOWN_EXITS:]:
            everyone = url("exit_list", agency_id, state="coming", **self.query)
            yield Link(_("All coming exits"), everyone)

    def _whose_cards(self) -> Iterator[Link]:
        in_doubt = queries.plain_cards(self.rights).filter(is_in_doubt=True)
        for card in in_doubt.order_by("listed_until")[:_SHOWN_EXITS]:
            text = _("Someone signed in as %s, and left within a week. Was it really them?")
            yield Link(text % card, link_to(card).url, "danger")
        for card in queries.likely_doubles(self.rights).order_by("phone")[:_SHOWN_EXITS]:
            text = _("%s may be counted twice: an agent has joined with their number.")
            yield Link(text % card, url("match_card", card.company_id, card.id))

    def _open_exits(self) -> Iterator[Link]:
        agency_id = self.request.agency.id
        oldest: list[Any] = list(queries.open_exits(self.rights)[: _SHOWN_EXITS + 1])
        add_receipts(self.request, oldest)
        for card in oldest[:_SHOWN_EXITS]:
            text = " ".join(
                [gettext("The exit of %s is open.") % card, *what_is_left(card.receipt)]
            )
            yield link_to_exit(card, text)
        if oldest[_SHOWN_EXITS:]:
            yield Link(_("All open exits"), url("exit_list", agency_id, state="open", **self.query))
