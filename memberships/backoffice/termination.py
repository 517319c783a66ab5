"""Terminating one agent or several, and cancelling a scheduled termination."""

from datetime import datetime
from typing import Any
from uuid import UUID

from django import forms
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.shortcuts import redirect
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from memberships import ports, queries
from memberships.access import MANAGE_USERS
from memberships.backoffice import parts
from memberships.backoffice.forms import MomentField, NoteField, PickerForm, zone_name
from memberships.backoffice.pages import ActionPage
from memberships.backoffice.parts import Link, Panel, badge, moment, url
from memberships.backoffice.roster import SHOWN_PROCESSES, live_work_panel, status_of
from memberships.errors import ConcurrencyConflict, Refusal, ValidationFailed
from memberships.errors.counts import count_conflict
from memberships.models import Membership
from memberships.operations.handover import Handover
from memberships.operations.terminate import cancel_termination, terminate_membership

MAX_AT_ONCE = 50
ROSTER = "memberships_membership_changelist"

_CONSEQUENCES = [
    _("The agent loses access to the agency's clients, deals and chats, and earns nothing more."),
    _("Their history stays, as do the commissions that they have earned. They are told by SMS."),
    _("Only a new invitation can bring them back."),
]


class HandoverForm(PickerForm):
    """One successor for all the live work, and one for each process that should go elsewhere."""

    def __init__(
        self,
        *,
        company_id: UUID,
        leaver_id: UUID | None,
        processes: list[ports.Process] | None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.processes = processes or []
        pickers = {
            f"to_{process.id}": {"required": False, "hint": _("The common successor")}
            for process in self.processes[:SHOWN_PROCESSES]
        }
        if processes != []:
            pickers["successor"] = {"required": False, "label": _("Who takes over the live work")}
        self.add_pickers(company_id, pickers, but=leaver_id)
        self.order_fields(["successor"])

    def main_fields(self) -> list[forms.BoundField]:
        return [field for field in self if not field.name.startswith("to_")]

    def panel(self) -> Panel:
        return live_work_panel(self.processes, _("Its own successor"), lambda p: self[f"to_{p.id}"])

    def clean(self) -> dict[str, Any]:
        data = self.cleaned_data
        named = {UUID(name[3:]): data.pop(name) for name in list(data) if name.startswith("to_")}
        by_process = {process_id: user_id for process_id, user_id in named.items() if user_id}
        return {"handover": Handover(data.pop("successor", None), by_process), **data}


class TerminationForm(HandoverForm):
    when = forms.ChoiceField(
        label=_("When"), choices=[("now", _("Now")), ("later", _("At a date and time"))]
    )
    effective_at = MomentField(required=False)
    note = NoteField(label=_("Note for the audit log"), required=False)

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        zone = zone_name(timezone.get_current_timezone_name())
        self.fields["effective_at"].label = _("Date and time (%s)") % zone

    def clean(self) -> dict[str, Any]:
        data = super().clean()
        is_later = data.pop("when", None) == "later"
        if "effective_at" in data and is_later != bool(data["effective_at"]):
            message = _("Choose “At a date and time” and give one, or choose “Now” and give none.")
            raise ValidationError({"effective_at": message})
        return data


def _outcome(membership: Membership) -> Any:
    who = {"name": membership.card}
    if not membership.left_at:
        when = moment(queries.as_row(membership).terminates_at)
        return _("%(name)s will be terminated on %(when)s.") % {**who, "when": when}
    return _("%(name)s has been terminated.") % who


def _terminate(request: Any, seen: Membership, **details: Any) -> Membership:
    """The ETag ties it to the membership on the page, and not to one after a rejoin."""
    return terminate_membership(
        actor=request.user,
        company_id=seen.company_id,
        agent_user_id=seen.agent_user_id,
        etags=[seen.etag],
        **details,
    )


def _explain(refusal: Refusal, seen: Membership) -> str:
    ended = Membership.objects.filter(id=seen.id, left_at__isnull=False)
    if isinstance(refusal, ConcurrencyConflict) and ended.exists():
        return str(_("This period of work has already ended. Nothing more was changed."))
    return str(refusal)


class _MembershipPage(ActionPage):
    needs = MANAGE_USERS

    def load(self, membership_id: UUID) -> None:
        self.membership = queries.one(
            queries.roster(self.request.agency.id).filter(id=membership_id)
        )
        self.title = f"{self.title}: {self.membership.card}"

    def back_url(self) -> str:
        return url("agent", self.membership.company_id, self.membership.agent_user_id)

    def explain(self, refusal: Refusal) -> str:
        return _explain(refusal, self.membership)


class Terminate(_MembershipPage):
    title, submit, is_dangerous = _("Termination"), _("Terminate"), True
    form_class = TerminationForm

    def get_form_kwargs(self) -> dict[str, Any]:
        leaver_id, company_id = self.membership.agent_user_id, self.membership.company_id
        processes = ports.executor_guard().live_work(user_id=leaver_id, company_id=company_id)
        about = {"company_id": company_id, "leaver_id": leaver_id, "processes": processes}
        return {**super().get_form_kwargs(), **about}

    def intro(self) -> list[Any]:
        if self.membership.left_at:
            return [_("This period of work ended on %s.") % moment(self.membership.left_at)]
        return list(_CONSEQUENCES)

    def panels(self) -> list[Panel]:
        return [self.form.panel()]

    def act(self, handover: Handover, effective_at: datetime | None, note: str) -> Any:
        details = {"handover": handover, "effective_at": effective_at, "note": note}
        return _outcome(_terminate(self.request, self.membership, **details))


class CancelTermination(_MembershipPage):
    title, submit = _("Cancelling a termination"), _("Cancel the termination")

    def intro(self) -> list[Any]:
        return [_("The agent stays on the team, and is told by SMS.")]

    def act(self) -> Any:
        cancel_termination(
            actor=self.request.user,
            company_id=self.membership.company_id,
            agent_user_id=self.membership.agent_user_id,
            etags=[self.membership.etag],
        )
        return _("The termination is cancelled.")


class TerminateMany(ActionPage):
    needs = MANAGE_USERS
    title, submit, is_dangerous = _("Terminating several agents"), _("Terminate them all"), True
    form_class = TerminationForm
    returns_to = ROSTER

    def load(self) -> None:
        if len(ids := self.request.GET.getlist("id")) > MAX_AT_ONCE:
            raise ValidationFailed(_("Select at most %d agents at once.") % MAX_AT_ONCE)
        try:
            chosen = queries.roster(self.request.agency.id).filter(id__in=ids)
            self.memberships = list(chosen.order_by("card__search_name"))
        except ValidationError:
            self.memberships = []

    def dispatch(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        if not self.memberships:
            messages.warning(request, _("First tick the agents in the list."))
            return redirect(self.back_url())
        return super().dispatch(request, *args, **kwargs)

    def get_form_kwargs(self) -> dict[str, Any]:
        about = {"company_id": self.request.agency.id, "leaver_id": None, "processes": None}
        return {**super().get_form_kwargs(), **about}

    def intro(self) -> list[Any]:
        return list(_CONSEQUENCES)

    def panels(self) -> list[Panel]:
        rows = [[m.card, parts.phone(m.card.phone), status_of(m)] for m in self.memberships]
        return [Panel(_("Selected agents"), [_("Name"), _("Phone"), _("Status")], rows)]

    def act(self, **details: Any) -> Any:
        if details["handover"].successor_id in {m.agent_user_id for m in self.memberships}:
            raise ValidationFailed(_("The successor cannot be one of those who are terminated."))
        results = []
        for membership in self.memberships:
            try:
                result = badge(_outcome(_terminate(self.request, membership, **details)), "good")
            except Refusal as refusal:
                count_conflict(refusal)
                result = badge(_explain(refusal, membership), "bad")
            page = url("agent", membership.company_id, membership.agent_user_id)
            results.append([parts.link(membership.card, page), result])
        panel = Panel(_("Results"), [_("Name"), _("Result")], results)
        return self.show(panel, buttons=[Link(_("Back to the team"), self.back_url())])
