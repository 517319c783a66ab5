"""Correcting a card, pausing and resuming, and reinstating."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any
from uuid import UUID

from django import forms
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from memberships import access, queries
from memberships.access import MANAGE_USERS
from memberships.backoffice.agent import why_not_theirs
from memberships.backoffice.forms import Form, MomentField, NoteField, PaperDateField, zone_name
from memberships.backoffice.handover import as_successor
from memberships.backoffice.pages import ActionPage
from memberships.backoffice.parts import Link, moment, url
from memberships.errors import AlreadyInAgency, CompanySuspended, MembershipNotActive, NotFound
from memberships.models import Pause, RoleAssignment
from memberships.operations import cards, pause, reinstate
from memberships.pages.fields import LineField
from memberships.vocabulary import MANAGER_ROLES, CompanyStatus, LeaveReason


class CardForm(Form):
    full_name = LineField(label=_("Name"), max_length=200, required=False)
    personnel_number = LineField(label=_("Personnel number"), max_length=50, required=False)
    office = LineField(label=_("Office"), max_length=100, required=False)
    note = NoteField(
        label=_("Note"),
        required=False,
        help_text=_("Managers see it, and the agent can download it with their data."),
    )
    started_on = PaperDateField(label=_("First day, on paper"))
    ended_on = PaperDateField(label=_("Last day worked, on paper"))
    end_reason = forms.ChoiceField(
        label=_("Reason, on paper"), required=False, choices=[("", "—"), *LeaveReason.choices]
    )
    is_mistake = forms.BooleanField(
        label=_("Entered by mistake"),
        required=False,
        help_text=_("It is then left out of the lists and the figures."),
    )


class EditCard(ActionPage):
    needs = MANAGE_USERS
    title: Any = _("Card")
    submit = _("Save")
    form_class, edits = CardForm, True

    def load(self, card_id: UUID) -> None:
        self.card = queries.one(queries.cards(self.request.agency.id).filter(id=card_id))
        self.title = f"{self.title}: {self.card}"

    def intro(self) -> list[Any]:
        if (period := self.card.membership) is None:
            return [_("This period is from your own files, and belongs to no account.")]
        access_lasted = {"since": moment(period.joined_at), "until": moment(period.left_at)}
        found: list[Any] = [
            _(
                "The dates on paper show in your lists, charts and exports. They change no access "
                "and no commission."
            ),
            _("Access began: %(since)s. Ended: %(until)s.") % access_lasted,
        ]
        if not period.left_at:
            found.append(
                _("A name that you change stays. Clear it to follow the agent's profile again.")
            )
        return found

    def buttons(self) -> list[Link]:
        if self.card.membership_id or access.MANAGE_MANAGERS not in self.request.rights:
            return []
        address = url("delete_card", self.card.company_id, self.card.id)
        return [Link(DeleteCard.submit, address, "danger", returns=False)]

    def get_initial(self) -> dict[str, Any]:
        return {name: getattr(self.card, name) for name in CardForm.base_fields}

    def get_form(self, form_class: Any = None) -> Any:
        form = super().get_form()
        if self.card.listed_until is None:
            for name in ("ended_on", "end_reason", "is_mistake"):
                del form.fields[name]
        return form

    def back_url(self) -> str:
        if self.card.agent_user_id:
            return url("agent", self.card.company_id, self.card.agent_user_id)
        return url("team", self.card.company_id)

    def act(self, **fields: Any) -> Any:
        changed: Any = {
            name: value for name, value in fields.items() if value != getattr(self.card, name)
        }
        cards.change_card(
            actor=self.request.user,
            company_id=self.card.company_id,
            card_id=self.card.id,
            **changed,
        )
        return _("The card is saved.")


class DeleteCard(ActionPage):
    needs = access.MANAGE_MANAGERS
    title: Any = _("Card")
    submit, is_dangerous = _("Delete this period"), True
    returns_to = "team"

    def load(self, card_id: UUID) -> None:
        self.card = queries.one(queries.cards(self.request.agency.id).filter(id=card_id))
        self.title = f"{self.title}: {self.card}"

    def obstacle(self) -> Any:
        if self.card.membership_id:
            return _("A membership is never deleted. Mark its card as entered by mistake.")
        return None

    def intro(self) -> list[Any]:
        return [_("It goes from your lists, charts and exports.")]

    def act(self) -> Any:
        ids: dict[str, Any] = {"company_id": self.card.company_id, "card_id": self.card.id}
        cards.delete_card(actor=self.request.user, **ids)
        return _("The period is deleted.")


class _PersonPage(ActionPage):
    needs = MANAGE_USERS

    def load(self, user_id: UUID) -> None:
        agency = self.request.agency
        self.ids: dict[str, Any] = {"company_id": agency.id, "user_id": user_id}
        self.is_agent = agency.cards.filter(agent_user=user_id).exists()
        self.is_here = RoleAssignment.objects.filter(**self.ids).exists()
        if not (self.is_agent or self.is_here):
            raise NotFound
        self.name = queries.known_as([(agency.id, user_id)])[agency.id, user_id]
        self.title = f"{self.title}: {self.name}"
        self.pause = Pause.objects.filter(access.lasting(), **self.ids).first()

    def back_url(self) -> str:
        return (
            url("agent", *self.ids.values())
            if self.is_agent
            else url("managers", self.request.agency.id)
        )


class PauseForm(Form):
    until = MomentField(required=False, help_text=_("Leave it empty to pause until you resume."))
    note = NoteField(label=_("Note for the audit log"), required=False)

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.fields["until"].label = _("Until (%s)") % zone_name(
            timezone.get_current_timezone_name()
        )


class PauseAccess(_PersonPage):
    title, submit, is_dangerous = _("Pausing access"), _("Pause access"), True
    form_class = PauseForm

    def obstacle(self) -> Any:
        if not self.is_here:
            return MembershipNotActive.title
        if self.pause:
            return _("Their access has been paused since %s.") % moment(self.pause.since)
        return why_not_theirs(self.request, self.ids["user_id"])

    def intro(self) -> list[Any]:
        return [
            _("They lose access to the agency at once, and are told by SMS, without your note."),
            _(
                "They stay on the team. Their live work stays theirs, and is listed for "
                "reassignment."
            ),
        ]

    def warnings(self, chosen: Mapping[str, Any]) -> Iterator[Any]:
        yield from as_successor(self.request.agency.id, self.ids["user_id"], self.name)
        if self.ids["user_id"] == self.request.user.id:
            yield _("This is you. Only another head can give you your access back.")
        sent = queries.open_invitations().filter(
            company=self.request.agency, role__in=MANAGER_ROLES
        )
        if count := sent.filter(created_by_user_id=self.ids["user_id"]).count():
            yield _("The invitations to be a manager that they sent are revoked (%d).") % count

    def act(self, until: datetime | None, note: str) -> Any:
        pause.pause_access(actor=self.request.user, **self.ids, until=until, note=note)
        return _("The access of %s is paused.") % self.name


class ResumeAccess(_PersonPage):
    title, submit = _("Resuming access"), _("Resume access")

    def obstacle(self) -> Any:
        return (
            why_not_theirs(self.request, self.ids["user_id"])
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

    def intro(self) -> list[Any]:
        return [_("They get their access back at once, and are told by SMS.")]

    def act(self) -> Any:
        pause.resume_access(actor=self.request.user, **self.ids)
        return _("%s has access again.") % self.name


class Reinstate(_PersonPage):
    title, submit = _("Reinstating"), _("Send the invitation")

    def load(self, user_id: UUID) -> None:
        super().load(user_id)
        self.ended = queries.latest_membership(**self.ids)

    def obstacle(self) -> Any:
        if self.ended.left_at is None:
            return AlreadyInAgency.title
        if self.request.agency.status != CompanyStatus.ACTIVE:
            return CompanySuspended.title
        return reinstate.obstacle(self.ended, timezone.now())

    def facts(self) -> dict[Any, object]:
        return {_("Terminated"): moment(self.ended.left_at)}

    def intro(self) -> list[Any]:
        return [
            _(
                "They get an SMS, and come back when they accept. The termination then no longer "
                "counts."
            ),
            _(
                "The work that they handed over comes back, if it is still live and with its "
                "successor."
            ),
            _("A manager's role does not come back."),
        ]

    def warnings(self, chosen: Mapping[str, Any]) -> Iterator[Any]:
        if (
            queries.open_invitations()
            .filter(company=self.request.agency, phone=self.ended.card.phone)
            .exists()
        ):
            yield _("This replaces the invitation that is awaiting their answer.")

    def act(self) -> Any:
        reinstate.reinstate(
            actor=self.request.user,
            company_id=self.request.agency.id,
            agent_user_id=self.ids["user_id"],
        )
        return _("%s is invited back.") % self.name
