"""The page with everything about one agent's exit, which prints on one sheet."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import Any
from uuid import UUID

from django.utils.text import Truncator
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext

from memberships import ports, queries
from memberships.access import MANAGE_MANAGERS, VIEW_OFFICE
from memberships.backoffice import hooks
from memberships.backoffice.base import components
from memberships.backoffice.base.components import Link, Panel, badge, url
from memberships.backoffice.base.pages import ActionPage, Page
from memberships.backoffice.base.statuses import marks_of, status_of
from memberships.backoffice.exits import doors
from memberships.backoffice.exits.exit_list import what_is_left
from memberships.backoffice.exits.forecast import Forecast, is_agents_choice
from memberships.backoffice.people.agent import kind_of, why_out_of_reach
from memberships.backoffice.people.cards import why_not_edited
from memberships.backoffice.people.items import TITLE, items_panel
from memberships.errors import Unavailable
from memberships.lib import reasons
from memberships.lib.formats import NOTHING, exact_moment, moment
from memberships.models import Resignation, ScheduledExit
from memberships.operations.receipt_lines import dismiss_line
from memberships.pages.hooks import collect
from memberships.ports.guards import trouble_with
from memberships.vocabulary import LeaveReason, ScheduleStatus

_TITLES = 30
"""The number of work titles to share among all successors, so that the page fits one sheet."""


class ExitStory(Page):
    needs = VIEW_OFFICE

    def load(self, membership_id: UUID) -> None:
        period: Any = queries.one(queries.roster(self.request.rights).filter(id=membership_id))
        self.period = period
        self.title = _("The exit of %s") % period.card
        if period.left_at or period.leaves_at:
            self._load_story()

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        if not (self.period.left_at or self.period.leaves_at):  # It may have been withdrawn.
            kwargs["obstacle"] = _("This agent has not left, and no exit is scheduled.")
            kwargs["back_url"] = url("exits", self.period.company_id)
        return super().get_context_data(**kwargs)

    def _load_story(self) -> None:
        rights, period = self.request.rights, self.period
        in_detail = self.request.caller.is_operator
        self.receipt = queries.receipts([period.card], in_detail=in_detail)[period.card.id]
        handed = queries.handed_work(rights, period.agent_user_id).filter(membership=period)
        self.handed = list(handed.order_by("id"))
        self.entry = queries.exit_entry(period) if period.left_at else None
        people = [
            *(each.decided_by_id for each in self.schedules),
            *(each.successor_id for each in self.handed),
            *(item.closed_by_id for item in self.receipt.items),
            *(line.never_told.dismissed_by_id for line in self.receipt.systems if line.never_told),
            period.updated_by_user_id,
        ]
        self.names = queries.known_to(rights, people)
        self.trouble, self.forecast = "", None
        if not period.left_at:
            self.forecast = Forecast(rights, self.schedules[0], self._live_work())

    @cached_property
    def schedules(self) -> list[ScheduledExit]:
        """Return the pending scheduled exits or, once the agent has left, any that took effect."""
        if not self.period.left_at:
            return queries.pending_exits(self.period)
        done = {"status": ScheduleStatus.DONE}
        return [*self.period.resignations.filter(**done), *self.period.terminations.filter(**done)]

    def _live_work(self) -> list[ports.Process] | None:
        who = {"user_id": self.period.agent_user_id, "company_id": self.period.company_id}
        try:
            return ports.executor_guard().live_work(**who)
        except Unavailable as error:
            self.trouble = trouble_with(error)
            return None

    def intro(self) -> list[Any]:
        period = self.period
        said = [period.card.left_because, *(each.left_because for each in self.schedules)]
        why = said[0] if period.left_at else next(filter(None, said), "")
        return [
            components.beside(
                [
                    components.phone(period.card.phone),
                    status_of(period),
                    *doors.state_of(self.receipt),
                    *marks_of(period.card),
                ]
            ),
            *([_("Why they left: %s.") % reasons.shown(why)] if why else []),
            *([_("Office: %s") % period.card.office_name] if period.card.office_name else []),
            *what_is_left(self.receipt),
            *(self.forecast.sentences() if self.forecast else ()),
        ]

    def buttons(self) -> list[Link]:
        rights, period = self.request.rights, self.period
        ids, found = (period.company_id, period.id), []
        if not why_not_edited(rights, period.card):
            found.append(Link(TITLE, url("items", *ids)))
        if self.forecast and not why_out_of_reach(rights, period.agent_user_id, would_go=False):
            found.append(Link(_("Name successors"), url("successors", *ids)))
        return [
            *found,
            Link(_("The agent's page"), url("agent", period.company_id, period.agent_user_id)),
            Link(_("Print"), "#print", returns=False),
        ]

    def panels(self) -> list[Panel]:
        card = self.period.card
        accounts = collect(hooks.card_panels, request=self.request, cards=[card], is_exit=True)
        may_edit = not why_not_edited(self.request.rights, card)
        things = items_panel(self.receipt.items, self.names, may_edit)
        return [*accounts, things, self._decisions(), self._work(), self._systems()]

    def _decisions(self) -> Panel:
        period, card = self.period, self.period.card
        note = self.entry.data.get("note", "") if self.entry else ""
        rows = [self._scheduled(each, note) for each in self.schedules]
        if not rows:
            how = _how(period.leave_reason, card.by_agreement)
            who = self._name(period.updated_by_user_id) if self.entry else _("Imported")
            decided_at = self.entry.at if self.entry else None
            rows = [[how, who, moment(decided_at), moment(period.left_at), note or NOTHING]]
        headings = [_("What"), _("Who decided"), _("Decided on"), _("Access ends"), _("Note")]
        return Panel(_("The decision"), headings, rows)

    def _scheduled(self, schedule: ScheduledExit, later_note: str) -> list[Any]:
        how, note = _("Resignation with notice"), later_note
        if not isinstance(schedule, Resignation):
            is_agreed = schedule.by_agreement or self.period.card.by_agreement
            how, note = _how(schedule.reason, is_agreed), later_note or schedule.note
        dates = moment(schedule.created_at), moment(schedule.effective_at)
        return [how, self._name(schedule.decided_by_id), *dates, note or NOTHING]

    def _name(self, user_id: UUID | None) -> Any:
        return self.names.get(user_id) or _("The platform")

    def _work(self) -> Panel:
        if forecast := self.forecast:
            rows = _by_taker((forecast.taker(process), process) for process in forecast.moves)
            empty = self.trouble or _("No live leads, deals or fixations.")
            return Panel(_("Live work"), [_("Goes to"), _("How many"), _("Work")], rows, empty)
        rows = _by_taker((self._taker(each), each) for each in self.handed)
        headings = [_("Who took it"), _("How many"), _("Work")]
        empty = _("No live work was handed over.")
        may_be_closing = self.period.card.by_agreement or self.period.company.closed_at
        if self.entry and may_be_closing and queries.closed_with(self.entry):
            empty = _("The agency was closed, and any live work was closed as lost.")
        return Panel(_("Work handed over"), headings, rows, empty)

    @cached_property
    def _is_agents_choice(self) -> bool:
        return any(map(is_agents_choice, self.schedules))

    def _taker(self, work: Any) -> Any:
        marks = [badge(_("No successor could take it"))] * work.is_fallback
        is_own = not work.is_fallback and self._is_agents_choice
        marks += [badge(_("The agent's choice"))] * is_own
        marks += [badge(_("Given back"))] * bool(work.given_back_at)
        return (self.names[work.successor_id], *marks)

    def _systems(self) -> Panel:
        rows = [[line.name, self._state_of(line)] for line in self.receipt.systems]
        empty = _("No system was asked to confirm this exit.")
        if not self.period.left_at:
            empty = _("Each system will be asked when the exit is made.")
        return Panel(
            _("Programs that must learn of it"),
            [pgettext("program", "System"), _("Confirmed")],
            rows,
            empty,
        )

    def _state_of(self, line: queries.ReceiptLine) -> Any:
        if line.confirmed_at:
            return exact_moment(line.confirmed_at)
        if (stored := line.never_told) is None:
            return badge(_("Not yet"), "warn")
        if stored.dismissed_by_id:
            who = {"name": self._name(stored.dismissed_by_id), "when": moment(stored.released_at)}
            dismissed = _("Dismissed by %(name)s on %(when)s.") % who
            return components.beside([badge(_("Never told")), dismissed])
        is_theirs = stored.is_agencys or self.request.caller.is_operator
        address = url("dismiss_line", self.period.company_id, stored.id)
        may_dismiss = is_theirs and MANAGE_MANAGERS in self.request.rights
        links = [components.link(DismissLine.submit, address)] * may_dismiss
        return components.beside([badge(_("Never told"), "bad"), *links])


class DismissLine(ActionPage):
    needs = MANAGE_MANAGERS
    submit = _("Dismiss this line")

    def load(self, line_id: int) -> None:
        lines = queries.lines_to_dismiss(self.request.caller, self.request.agency.id)
        self.line = queries.one(lines.filter(id=line_id).select_related("membership__card"))
        self.title = _("The exit of %s") % self.line.membership.card

    def back_url(self) -> str:
        return url("exit", self.request.agency.id, self.line.membership_id)

    def obstacle(self) -> Any:
        is_settled = self.line.confirmed_at or self.line.released_at
        return _("This exit no longer waits for that system.") if is_settled else None

    def intro(self) -> list[Any]:
        return [
            _("“%s” was never told of this exit, so it may still let this person in.")
            % self.line.name,
            _("Dismiss the line once you have shut them out there. The receipt will name you."),
        ]

    def act(self) -> Any:
        dismiss_line(
            actor=self.request.caller,
            company_id=self.request.agency.id,
            membership_id=self.line.membership_id,
            line_id=self.line.id,
        )
        return _("The line is dismissed.")


def _how(reason: str | None, by_agreement: bool) -> Any:
    if reason == LeaveReason.SELF_LEAVE:
        return _("Leaving by choice")
    return _("Parting by agreement") if by_agreement else _("Termination")


def _by_taker(moves: Iterable[tuple[Any, Any]]) -> list[list[Any]]:
    """Group pairs of a successor and a piece of work into one table row for each successor.

    A successor is given as a name, or as a tuple of a name and its badges.
    """
    taken: dict[Any, list[Any]] = defaultdict(list)
    for taker, work in moves:
        taken[taker].append(work)
    each, rows = max(_TITLES // max(len(taken), 1), 1), []
    for taker, work in taken.items():
        titles = [f"{kind_of(one)}: {Truncator(one.title).chars(60)}" for one in work[:each]]
        titles += [_("Not shown: %d more.") % len(work[each:])] * bool(work[each:])
        who = components.beside(taker) if isinstance(taker, tuple) else taker
        rows.append([who, len(work), "; ".join(titles)])
    return rows
