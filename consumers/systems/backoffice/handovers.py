"""A handover of a leaver's clients: how far it has got, and what a manager can do about it."""

from collections.abc import Callable
from typing import Any
from uuid import UUID

from django.db.models import Count
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from consumers.systems import handovers, queries
from consumers.systems.backoffice.cells import SYSTEM
from consumers.systems.models import Handover, Stage, State
from consumers.systems.operations import handovers as operations
from consumers.systems.vocabulary import Fault, ItemKind
from memberships import queries as identity
from memberships.access import MANAGE_OFFICE, Rights
from memberships.backoffice.base import components
from memberships.backoffice.base.components import Link, Panel, badge, url
from memberships.backoffice.base.forms import PickerForm
from memberships.backoffice.base.pages import ActionPage
from memberships.backoffice.base.statuses import link_to
from memberships.backoffice.base.targets import Target
from memberships.lib.formats import NOTHING, moment


def state(handover: Handover) -> Any:
    system = handover.account.system
    if handover.is_settled:
        return badge(_("Handed over") if handover.stage == Stage.DONE else _("Undone"), "good")
    said: list[Any] = [Fault(handover.fault).label] if handover.fault else []
    if handover.is_stopped:
        return components.lines([badge(_("Stopped"), "warn"), *said])
    if not system.closes:
        said = [_("PIN only watches")]
    elif handover.stage == Stage.RETURNING:
        said.append(_("They are back, so their clients return once their account is open."))
    elif not (handover.successor_ids or said) and handover.run_at > timezone.now():
        text = _("Choose who takes them. After %s they go to the head of the office or the agency.")
        return components.lines(
            [badge(_("Needs a successor"), "warn"), text % moment(handover.run_at)]
        )
    elif not handover.account.is_checked:
        said.append(_("It begins once their account is closed."))
    return components.lines([badge(_("In progress"), "warn"), *said])


def panel(rights: Rights, found: Any, *, with_names: bool = False) -> list[Panel]:
    if not (listed := list(found)):
        return []
    queries.add_cards(rights, listed)
    counts = {
        c.id: c for c in handovers.counted(Handover.objects.filter(id__in=[h.id for h in listed]))
    }

    def moved(handover: Handover) -> Any:
        done = counts[handover.id]
        parts = [(kind.label, getattr(done, kind)) for kind in ItemKind]
        parts.append((_("Given back"), done.given_back))
        return components.lines(f"{label}: {count}" for label, count in parts if count) or NOTHING

    rows = [
        [
            *([link_to(each.card)] if with_names else []),
            each.account.system.name,
            state(each),
            moved(each),
            Link(_("Details"), url("client_handover", each.company_id, each.id)),
        ]
        for each in listed
    ]
    headings = [*[_("Name")] * with_names, SYSTEM, _("Status"), _("Moved"), _("Actions")]
    return [Panel(_("Clients to hand over") if with_names else _("Clients"), headings, rows)]


def _name(handover: Handover) -> str:
    return identity.card_names([handover.card_id]).get(handover.card_id, "")


class _HandoverPage(ActionPage):
    needs, returns_to = MANAGE_OFFICE, "access"
    about = Target(operations.lock_handover, queries.handovers, _name)
    title: Any = _("Clients")

    @property
    def ids(self) -> dict[str, Any]:
        ids = {"company_id": self.target.company_id, "handover_id": self.target.id}
        return {"actor": self.request.caller, **ids}


class HandoverPage(_HandoverPage):
    submit, form_class = _("Hand them over"), PickerForm

    def intro(self) -> list[Any]:
        return [self.target.account.system.name, state(self.target)]

    def get_initial(self) -> dict[str, Any]:
        return {"successor_ids": list(map(UUID, self.target.successor_ids))}

    def get_form(self, form_class: Any = None) -> Any:
        form = super().get_form()
        label, hint = (
            _("Who takes the clients"),
            _("Choose several people, and they get equal shares."),
        )
        picker = {"several": True, "label": label, "help_text": hint}
        form.add_pickers(self.request.rights, {"successor_ids": picker})
        return form

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        context = super().get_context_data(**kwargs)
        return context if self.target.stage == Stage.MOVING else context | {"form": None}

    def buttons(self) -> list[Link]:
        handover = self.target
        ids = handover.company_id, handover.id
        switch = (Resume, "resume_handover") if handover.is_stopped else (Stop, "stop_handover")
        found = [
            Link(switch[0].submit, url(switch[1], *ids), posts=True),
            Link(LeaveTheRest.submit, url("end_handover", *ids)),
        ]
        return [] if handover.is_settled else found

    def panels(self) -> list[Panel]:
        moves = self.target.moves.values_list("successor_id", "state").annotate(Count("id"))
        counts = {(user_id, how): count for user_id, how, count in moves}
        people = dict.fromkeys(user_id for user_id, _state in counts)
        names = identity.known_to(self.request.rights, people)
        columns = {
            _("Moved"): [State.MOVED, State.KEPT, State.RETURNED],
            _("Still to move"): [State.PLANNED, State.SENT],
            _("Refused"): [State.FAILED],
            _("Given back"): [State.RETURNED],
        }
        rows = [
            [names[id_], *(sum(counts.get((id_, s), 0) for s in each) for each in columns.values())]
            for id_ in people
        ]
        return [Panel(_("Successors"), [_("Name"), *columns], rows)] * bool(rows)

    def act(self, successor_ids: list[UUID]) -> Any:
        operations.name_successors(**self.ids, successor_ids=successor_ids)
        return _("PIN is handing the clients over.")


class _Step(_HandoverPage):
    step: Callable[..., Handover]

    def obstacle(self) -> Any:
        return _("This handover has already ended.") if self.target.is_settled else None

    def back_url(self) -> str:
        return url("client_handover", self.target.company_id, self.target.id)

    def act(self) -> Any:
        type(self).step(**self.ids)
        return _("Done.")


class Stop(_Step):
    submit, step = _("Stop the handover"), operations.stop


class Resume(_Step):
    submit, step = _("Resume the handover"), operations.resume


class LeaveTheRest(_Step):
    submit, step = _("Leave the rest"), operations.leave_the_rest

    def intro(self) -> list[Any]:
        return [_("PIN moves nothing more. Whatever has not moved stays where it is.")]
