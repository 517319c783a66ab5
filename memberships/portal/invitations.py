"""Answering an invitation, and what became of the last one."""

from collections.abc import Iterable
from typing import Any
from uuid import UUID

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext_lazy as _

from memberships import access, queries
from memberships.auth import passwords
from memberships.errors import Refusal
from memberships.models import Invitation, User
from memberships.operations import invite, join
from memberships.pages import returning_work
from memberships.pages.addresses import post_only
from memberships.portal.pages import ActionPage, PortalRequest, url
from memberships.vocabulary import InvitationStatus, Role

_FATES = {
    InvitationStatus.ACCEPTED: _("You have already accepted the invitation from %(agency)s."),
    InvitationStatus.DECLINED: _(
        "You declined the invitation from %(agency)s. To join after all, ask it for a new one."
    ),
    InvitationStatus.REVOKED: _(
        "%(agency)s has withdrawn its invitation. Ask its manager for a new one."
    ),
    InvitationStatus.EXPIRED: _(
        "The invitation from %(agency)s has expired. Ask its manager for a new one."
    ),
}


class AnswerForm(forms.Form):
    step = "answer"
    invitation = forms.UUIDField()
    answer = forms.ChoiceField(choices=[("accept", ""), ("decline", "")])


def fate_of_latest(person: User) -> str:
    """Return a message about the person's latest invitation, for someone who has none open."""
    if (latest := queries.latest_invitation(person)) and latest.current_status in _FATES:
        return _FATES[latest.current_status] % {"agency": latest.company}
    return str(
        _(
            "No invitation is waiting for this number. Check with your agency which number it "
            "invited."
        )
    )


def with_returning_work(received: Iterable[Any]) -> list[Any]:
    """Set `returning` on each invitation: for a reinstatement, a note of what work comes back."""
    found = list(received)
    for each in found:
        each.returning = each.reinstates and returning_work.beforehand(each.reinstates)
    return found


@post_only
def answer(request: PortalRequest) -> HttpResponse:
    if (form := AnswerForm(request.POST)).is_valid():
        try:
            return _answer(
                request, form.cleaned_data["invitation"], form.cleaned_data["answer"] == "accept"
            )
        except Refusal as refusal:
            messages.error(request, str(refusal))
    return redirect(url("home"))


def _received(person: User, invitation_id: UUID) -> Invitation:
    return queries.one(Invitation.objects.filter(queries.addressed_to(person), id=invitation_id))


class Decline(ActionPage):
    """The page that confirms declining an invitation.

    It asks first because the button is beside Accept, and only the agency can undo a decline.
    """

    title, submit, is_dangerous = _("Decline the invitation?"), _("Decline"), True

    def load(self, invitation_id: UUID) -> None:
        self.received = _received(self.request.person, invitation_id)

    def obstacle(self) -> Any:
        fate = _FATES.get(self.received.current_status)
        return fate and fate % {"agency": self.received.company}

    def intro(self) -> list[Any]:
        text = _("%s will be told. To join after all, you would need a new invitation.")
        return [text % self.received.company]

    def act(self) -> Any:
        invite.decline_invitation(actor=self.request.person, invitation_id=self.received.id)
        return _("You have declined the invitation.")


def _answer(request: PortalRequest, invitation_id: UUID, accepts: bool) -> HttpResponse:
    person = request.person
    received = _received(person, invitation_id)
    if not accepts:
        return redirect(url("decline", invitation_id))
    if received.role == Role.AGENT:
        join.become_agent(
            actor=person, invitation_id=invitation_id, policy_url=settings.PIN_PRIVACY_URL
        )
        messages.success(request, _("You have joined %(agency)s.") % {"agency": received.company})
        if received.reinstates and (returned := returning_work.afterwards(received.reinstates)):
            messages.info(request, returned)
    else:
        join.accept_invitation(
            actor=person, invitation_id=invitation_id, policy_url=settings.PIN_PRIVACY_URL
        )
        return redirect("admin:login" if person.has_usable_password() else url("set_password"))
    return redirect(url("home"))


def set_password(request: PortalRequest) -> HttpResponse:
    """Redirect a new manager to the link that sets their first password.

    This is a view of its own because a form's redirect is stored, and the link must not be.
    """
    person = request.person
    if person.has_usable_password() or not access.managed_companies(person).exists():
        return redirect("admin:login")
    return redirect(passwords.link_path(person))
