"""Terminating an agent, and moving or cancelling a scheduled termination."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import date, datetime, time
from functools import cached_property
from typing import Any
from uuid import UUID

from django import forms
from django.core.exceptions import ValidationError
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from memberships import queries
from memberships.access import MANAGE_OFFICE
from memberships.backoffice.agency.keys import stopping_with
from memberships.backoffice.base import targets
from memberships.backoffice.base.components import url
from memberships.backoffice.base.dates import MomentField
from memberships.backoffice.base.forms import NoteField
from memberships.backoffice.base.pages import ActionPage
from memberships.backoffice.base.site import AdminRequest
from memberships.backoffice.exits import doors
from memberships.backoffice.exits.forecast import announcement, is_agents_choice
from memberships.backoffice.exits.handover import (
    HandoverForm,
    as_successors,
    leaving_too,
    successors_in,
)
from memberships.backoffice.exits.handover_page import HandoverPage, obstacle_to_exit
from memberships.backoffice.people.cards import DoNotRehireField
from memberships.lib import zones
from memberships.lib.formats import moment
from memberships.models import Card, Company, Membership, ScheduledTermination
from memberships.operations.handover import Handover
from memberships.operations.shared.schedules import CLOCK_TOLERANCE, obstacle_to_moving
from memberships.operations.terminate import (
    cancel_termination,
    move_termination,
    terminate_membership,
)
from memberships.pages.fields import add_reason
from memberships.vocabulary import ExitGround
from outbox import db

CONSEQUENCES = [
    _("PIN itself shuts the agent out of the agency on this platform. They earn nothing more."),
    _("Their history stays, as do the commissions that they have earned. They are told by SMS."),
    _("Only a new invitation can bring them back."),
]


def _moment_label() -> str:
    return _("Date and time (%s)") % zones.city(str(timezone.get_current_timezone()))


class TerminationForm(HandoverForm):
    when = forms.ChoiceField(
        label=_("When"), choices=[("now", _("Now")), ("later", _("At a date and time"))]
    )
    effective_at = MomentField()
    by_agreement = forms.BooleanField(
        label=_("We part by agreement"),
        required=False,
        help_text=_("The card will say so, and the SMS is in neutral words."),
    )
    do_not_rehire = DoNotRehireField()
    note = NoteField(label=_("Note for the audit log"), required=False)

    def __init__(self, *, agency: Company, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        add_reason(self, agency)
        self.order_fields(["when", "effective_at", "by_agreement", "left_because"])
        self.fields["effective_at"].label = _moment_label()

    def clean(self) -> dict[str, Any]:
        data = super().clean()
        is_later = data.pop("when", None) == "later"
        if "effective_at" in data and is_later != bool(data["effective_at"]):
            message = _("Choose “At a date and time” and give one, or choose “Now” and give none.")
            raise ValidationError({"effective_at": message})
        return data


def outcome(membership: Membership) -> Any:
    if termination := not membership.left_at and queries.pending_termination(membership):
        return announcement(termination)
    return outcome_of_card(queries.as_row(membership).card)


def outcome_of_card(card: Card) -> Any:
    if card.listed_reason != ExitGround.EXCLUDED:
        return _("%(name)s has left.") % {"name": card}
    return _("%(name)s has been terminated.") % {"name": card}


def if_just_past(chosen: Mapping[str, Any]) -> Iterator[Any]:
    """Yield a warning if the chosen moment has just passed, and so means now.

    A moment further in the past needs no warning, since the operation refuses it.
    """
    now = db.now()
    if (at := chosen.get("effective_at")) and now - CLOCK_TOLERANCE <= at <= now:
        yield _("That moment has already passed, so the termination will be made at once.")


def side_effects(
    request: AdminRequest, leaver: Any, card: Card, roles: Mapping[UUID, Any]
) -> Iterator[Any]:
    """Yield warnings about what else terminating this person does.

    `leaver` is a `MembershipRow` or a `CardRow`.
    """
    who = {"name": card, "when": moment(leaver.terminates_at)}
    if leaver.agent_user_id == request.user.id:
        yield _("You are terminating yourself, and lose your own access to this agency.")
    if leaver.agent_user_id in roles:
        yield _("%(name)s also loses the role “%(role)s”.") % {
            **who,
            "role": roles[leaver.agent_user_id].get_role_display(),
        }
        yield from stopping_with(roles[leaver.agent_user_id], card)
    if leaver.terminates_at and not leaver.held_up_at:
        yield (
            _("A termination of %(name)s is already scheduled for %(when)s. “Now” replaces it.")
            % who
        )
    yield from if_notice_given(leaver, card)


def if_notice_given(leaver: Any, card: Card) -> Iterator[Any]:
    if leaver.resigns_at:
        notice = {"name": card, "when": moment(leaver.resigns_at)}
        yield _("%(name)s has given notice for %(when)s. The earlier exit takes effect.") % notice


def manager_roles(request: AdminRequest) -> dict[UUID, Any]:
    return {held.user_id: held for held in queries.managers(request.rights)}


class Terminate(HandoverPage):
    title, submit, is_dangerous = _("Termination"), _("Terminate"), True
    form_class = TerminationForm

    def obstacle(self) -> Any:
        return obstacle_to_exit(self.request.rights, self.target, would_go=True)

    def get_initial(self) -> dict[str, Any]:
        """Start from any scheduled exit, so that finishing it or doing it now keeps its terms."""
        initial = super().get_initial()
        with suppress(ValueError):  # `last_day` comes from a link in an import's comparison.
            last = date.fromisoformat(self.request.GET.get("last_day", ""))
            end = datetime.combine(last, time(23, 59), self.request.agency.zone)
            initial |= {"when": "later", "effective_at": end}
        for schedule in self.schedules:
            initial["left_because"] = initial.get("left_because") or schedule.left_because
            if isinstance(schedule, ScheduledTermination):
                kept = "note", "by_agreement", "do_not_rehire"
                initial |= {name: getattr(schedule, name) for name in kept}
        return initial

    def get_form_kwargs(self) -> dict[str, Any]:
        return {**super().get_form_kwargs(), "agency": self.request.agency}

    def get_form(self, form_class: Any = None) -> Any:
        form = super().get_form()
        if self.target.terminates_at:  # Only one termination can be pending, so offer only "Now".
            form.fields["when"].choices = form.fields["when"].choices[:1]
        return form

    def facts(self) -> dict[Any, object]:
        scheduled: dict[Any, object] = {
            _("Scheduled termination"): moment(self.target.terminates_at)
        }
        return (
            scheduled
            if self.processes is None
            else {**scheduled, _("Live work"): len(self.processes)}
        )

    def consequences(self) -> list[Any]:
        return [
            CONSEQUENCES[0],
            *doors.left_to_people(self.request.agency.id, [self.target.card]),
            *CONSEQUENCES[1:],
        ]

    def warnings(self, chosen: Mapping[str, Any]) -> Iterator[Any]:
        yield from side_effects(
            self.request, self.target, self.target.card, manager_roles(self.request)
        )
        yield from as_successors(self.request.rights, {self.target.agent_user_id: self.target.card})
        yield from if_just_past(chosen)
        yield from leaving_too(self.request.rights, successors_in(chosen))
        for notice in filter(is_agents_choice, self.schedules):
            if successors_in(chosen) & Handover.from_stored(notice.handover).user_ids:
                yield _("The agent chose these successors. Keep them only if you agree.")

    def act(self, handover: Handover, **details: Any) -> Any:
        ended = terminate_membership(
            actor=self.request.caller,
            company_id=self.target.company_id,
            agent_user_id=self.target.agent_user_id,
            handover=self.as_asked(handover),
            etags=[self.target.etag],  # so that it cannot end a membership after a rejoin
            **details,
        )
        return outcome(ended)


class _ScheduledPage(ActionPage):
    needs, about = MANAGE_OFFICE, targets.MEMBERSHIP

    def back_url(self) -> str:
        return url("agent", self.target.company_id, self.target.agent_user_id)

    @cached_property
    def termination(self) -> Any:
        return queries.pending_termination(self.target)

    def obstacle(self) -> Any:
        return obstacle_to_exit(self.request.rights, self.target, would_go=False) or (
            None if self.termination else _("No termination is scheduled for this agent.")
        )

    def facts(self) -> dict[Any, object]:
        return {
            _("Scheduled termination"): moment(self.termination.effective_at),
            _("Note"): self.termination.note,
        }

    def revision(self) -> object:
        return self.termination.id

    @property
    def ids(self) -> dict[str, Any]:
        return {
            "actor": self.request.caller,
            "company_id": self.target.company_id,
            "agent_user_id": self.target.agent_user_id,
            "etags": [self.target.etag],
            "termination_id": self.termination.id,
        }


class CancelTermination(_ScheduledPage):
    title, submit = _("Cancelling a termination"), _("Cancel the termination")

    def intro(self) -> list[Any]:
        told: Any = _("The agent stays on the team, and is told by SMS.")
        if at := self.target.resigns_at:
            told = _("The agent is told by SMS. Their own notice, for %s, stands.") % moment(at)
        return [outcome(self.target), told]

    def act(self) -> Any:
        cancel_termination(**self.ids)
        return _("The termination is cancelled.")


class MoveTermination(_ScheduledPage):
    title, submit = _("The date of a termination"), _("Change the date")

    def obstacle(self) -> Any:
        return super().obstacle() or obstacle_to_moving(self.termination, db.now())

    def get_initial(self) -> dict[str, Any]:
        return {"effective_at": self.termination.effective_at}

    def get_form(self, form_class: Any = None) -> Any:
        form = super().get_form()
        form.fields["effective_at"] = MomentField(_moment_label(), required=True)
        return form

    def intro(self) -> list[Any]:
        kept = _("Its successors, terms and note stay. The agent is told the new date by SMS.")
        return [outcome(self.target), kept]

    def warnings(self, chosen: Mapping[str, Any]) -> Iterator[Any]:
        yield from if_notice_given(self.target, self.target.card)
        yield from as_successors(self.request.rights, {self.target.agent_user_id: self.target.card})
        named = Handover.from_stored(self.termination.handover)
        yield from leaving_too(self.request.rights, named.user_ids)

    def act(self, effective_at: datetime) -> Any:
        if effective_at == self.termination.effective_at.replace(second=0, microsecond=0):
            return outcome(self.target)
        return announcement(move_termination(**self.ids, effective_at=effective_at))
