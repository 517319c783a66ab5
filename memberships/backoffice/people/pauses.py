"""Pausing a person's access, changing the pause, and resuming it."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from memberships import queries
from memberships.backoffice.base.components import Link, beside, link, url
from memberships.backoffice.base.dates import DayOrMomentField
from memberships.backoffice.base.forms import Form, NoteField
from memberships.backoffice.base.person import PersonPage
from memberships.backoffice.exits import doors
from memberships.backoffice.exits.handover import as_successors
from memberships.backoffice.people.agent import since_when, why_out_of_reach
from memberships.errors import MembershipNotActive
from memberships.lib import zones
from memberships.lib.formats import moment
from memberships.operations import pause
from memberships.vocabulary import MANAGER_ROLES


class PauseForm(Form):
    until = DayOrMomentField(
        help_text=_(
            "With a date alone, access comes back as that day begins. Leave it empty to pause "
            "until you resume."
        )
    )
    note = NoteField(label=_("Note for the audit log"), required=False)

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.fields["until"].label = _("Until (%s)") % zones.city(
            str(timezone.get_current_timezone())
        )


class PauseAccess(PersonPage):
    title, submit, is_dangerous = _("Pausing access"), _("Pause access"), True
    form_class = PauseForm

    def obstacle(self) -> Any:
        if not self.is_here:
            return MembershipNotActive.title
        if self.pause:
            change = link(
                _("Change the pause"), url("change_pause", self.request.agency.id, self.user_id)
            )
            return beside([since_when(self.pause), change])
        return why_out_of_reach(self.request.rights, self.user_id)

    def intro(self) -> list[Any]:
        return [
            _("They lose access to the agency at once, and are told by SMS."),
            _(
                "They stay on the team. Their live work stays theirs, and is listed for "
                "reassignment."
            ),
        ]

    def warnings(self, chosen: Mapping[str, Any]) -> Iterator[Any]:
        yield from as_successors(self.request.rights, {self.user_id: self.name})
        if self.user_id == self.request.user.id:
            yield _("This is you. Only another head can give you your access back.")
        sent = queries.among_sent(self.request.rights, queries.open_invitations()).filter(
            role__in=MANAGER_ROLES
        )
        if count := sent.filter(created_by_user_id=self.user_id).count():
            yield _("The invitations to be a manager that they sent are revoked (%d).") % count

    def act(self, until: datetime | None, note: str) -> Any:
        pause.pause_access(
            actor=self.request.caller,
            company_id=self.request.agency.id,
            user_id=self.user_id,
            until=until,
            note=note,
        )
        return _("The access of %s is paused.") % self.name


class CutOff(PersonPage):
    title, submit, is_dangerous = _("Cutting off"), _("Cut off now"), True

    def obstacle(self) -> Any:
        if not self.is_here:
            return MembershipNotActive.title
        if self.pause and self.pause.is_cut_off:
            return since_when(self.pause)
        return why_out_of_reach(self.request.rights, self.user_id)

    def intro(self) -> list[Any]:
        theirs = Q(agent_user=self.user_id) | Q(manager=self.user_id)
        cards = queries.plain_cards(self.request.rights).filter(theirs, listed_until=None)
        return [
            _("PIN shuts them out of the agency at once, and sends them nothing."),
            *doors.left_to_people(self.request.agency.id, cards),
            _("Afterwards, terminate them or resume their access."),
        ]

    def warnings(self, chosen: Mapping[str, Any]) -> Iterator[Any]:
        if self.user_id == self.request.user.id:
            yield _("This is you. Only another head can give you your access back.")

    def act(self) -> Any:
        ids = {"company_id": self.request.agency.id, "user_id": self.user_id}
        pause.pause_access(actor=self.request.caller, **ids, cut_off=True, until=None, note=None)
        return _("%s is cut off.") % self.name


class ChangePause(PersonPage):
    title, submit = _("Changing a pause"), _("Save")
    form_class, edits = PauseForm, True

    def obstacle(self) -> Any:
        if self.pause is None:
            return _("Their access is not paused.")
        return why_out_of_reach(self.request.rights, self.user_id, would_go=False)

    def revision(self) -> object:
        return self.pause and self.pause.id

    def intro(self) -> list[Any]:
        assert self.pause
        return [since_when(self.pause), _("They are told of a new end by SMS.")]

    def get_initial(self) -> dict[str, Any]:
        assert self.pause
        return {"until": self.pause.until, "note": self.pause.note}

    def act(self, until: datetime | None, note: str) -> Any:
        pause.pause_access(
            actor=self.request.caller,
            company_id=self.request.agency.id,
            user_id=self.user_id,
            until=until,
            note=note,
        )
        if until:
            return _("The pause now ends on %s.") % moment(until)
        return _("The pause now lasts until you resume their access.")


class ResumeAccess(PersonPage):
    title, submit = _("Resuming access"), _("Resume access")

    def obstacle(self) -> Any:
        return (
            why_out_of_reach(self.request.rights, self.user_id, would_go=False)
            if self.pause
            else _("Their access is not paused.")
        )

    def facts(self) -> dict[Any, object]:
        assert self.pause
        return {
            _("Paused since"): moment(self.pause.since),
            _("Until"): moment(self.pause.until),
            _("Note"): self.pause.note,
        }

    def revision(self) -> object:
        return self.pause and self.pause.id

    def buttons(self) -> list[Link]:
        return [
            Link(_("Change the pause"), url("change_pause", self.request.agency.id, self.user_id))
        ]

    def intro(self) -> list[Any]:
        if self.pause and self.pause.is_cut_off:
            return [_("They get their access back at once. Any closed account is to be reopened.")]
        return [_("They get their access back at once, and are told by SMS.")]

    def act(self) -> Any:
        pause.resume_access(
            actor=self.request.caller, company_id=self.request.agency.id, user_id=self.user_id
        )
        return _("%s has access again.") % self.name
