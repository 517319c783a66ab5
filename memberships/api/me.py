from uuid import UUID

from django.conf import settings
from drf_spectacular.utils import PolymorphicProxySerializer
from rest_framework import serializers
from rest_framework.response import Response

from memberships import errors, models, queries
from memberships.api.base import ApiViewSet, Data, endpoint
from memberships.api.fields import Id, Input, Moment, Text
from memberships.api.pages import Paged, page_of, paginate
from memberships.api.shapes import (
    HandoverList,
    Invitation,
    Membership,
    Profile,
    Successors,
    membership_response,
)
from memberships.operations import accounts, invite, join, leave
from memberships.operations.select_agency import select_agency
from memberships.vocabulary import MAX_REASON_LENGTH


class ProfileChange(Input):
    full_name = Text(max_length=200, required=False)
    email = serializers.EmailField(max_length=254, required=False, allow_blank=True)
    language = serializers.ChoiceField([code for code, _ in settings.LANGUAGES], required=False)


class BecomeAgent(Input):
    invitation_id = Id(required=False, allow_null=True)
    company_id = Id(required=False, allow_null=True, help_text="An agency with open enrolment.")


class OwnAgency(Input):
    company_id = Id(required=False, allow_null=True, help_text="Default: the selected agency.")


class Leave(OwnAgency, Successors):
    left_because = Text(
        max_length=MAX_REASON_LENGTH,
        allow_blank=True,
        required=False,
        help_text="One of the agency's reasons. The refusal of any other lists them.",
    )
    effective_at = Moment(required=False, allow_null=True, help_text="Default: now.")


class Selection(Input):
    company_id = Id()


class NewAgent(Profile):
    membership = Membership(allow_null=True)


class ReceivedInvitation(Invitation):
    company_name = serializers.CharField(source="company.name")


_ACCEPTED = PolymorphicProxySerializer("Accepted", [Membership, Invitation], None)
_NOT_ADMITTED = [
    errors.AlreadyInAgency,
    errors.CompanySuspended,
    errors.InvitationNotPending,
    errors.RestoreUnconfirmed,
    errors.TypeMismatch,
]
_HELD_BACK = [
    errors.MembershipNotActive,
    errors.HasActiveProcesses,
    errors.LastAgencyHead,
    errors.InvalidMembershipState,
]


class MeViewSet(ApiViewSet):
    @endpoint({200: Profile})
    def profile(self) -> Response:
        """The caller, with their roles."""
        return Response(Profile(self.account).data)

    @endpoint({200: Profile}, body=ProfileChange)
    def change_profile(self, body: Data) -> Response:
        """Change the caller's name, e-mail or language."""
        return Response(Profile(accounts.change_profile(actor=self.actor, **body)).data)

    @endpoint({200: page_of(Membership)}, query=Paged)
    def memberships(self, query: Data) -> Response:
        """The caller's memberships, past ones too, newest first."""
        own = queries.memberships().filter(agent_user=self.account)
        return paginate(self.request, query, own, Membership, by="-joined_at")

    @endpoint({200: page_of(ReceivedInvitation)}, query=Paged)
    def invitations(self, query: Data) -> Response:
        """Open invitations to the caller's phone."""
        received = queries.invitations_to(self.account)
        return paginate(self.request, query, received, ReceivedInvitation, by="-created_at")

    @endpoint({200: _ACCEPTED}, refusals=_NOT_ADMITTED)
    def accept(self, invitation_id: UUID) -> Response:
        """Accept an invitation.

        An invitation to be a manager gives a role and no membership, and answers with itself.
        """
        outcome = join.accept_invitation(actor=self.actor, invitation_id=invitation_id)
        if isinstance(outcome, models.Membership):
            return membership_response(outcome)
        return Response(Invitation(outcome).data)

    @endpoint({200: Invitation}, refusals=[errors.InvitationNotPending])
    def decline(self, invitation_id: UUID) -> Response:
        """Decline an invitation."""
        declined = invite.decline_invitation(actor=self.actor, invitation_id=invitation_id)
        return Response(Invitation(declined).data)

    @endpoint({200: NewAgent}, body=BecomeAgent, refusals=_NOT_ADMITTED)
    def become_agent(self, body: Data) -> Response:
        """Become an agent: independent, by invitation, or in an agency with open enrolment."""
        user, membership = join.become_agent(actor=self.actor, **body)
        joined = Membership(membership).data if membership else None
        return Response({**Profile(user).data, "membership": joined})

    @endpoint({200: Profile}, body=HandoverList, refusals=_HELD_BACK)
    def become_investor(self, body: Data) -> Response:
        """Leave every agency and become an investor, or do nothing if any exit is blocked."""
        return Response(Profile(leave.become_investor(actor=self.actor, **body)).data)

    @endpoint(
        {200: Membership, 202: Membership},
        body=Leave,
        refusals=[*_HELD_BACK, errors.ResignationAlreadyGiven],
        if_match=True,
    )
    def leave(self, body: Data) -> Response:
        """Leave one agency now, handing over any live work (200), or give notice (202)."""
        membership = leave.leave_agency(actor=self.actor, etags=self.etags, **body)
        return membership_response(membership, 200 if membership.left_at else 202)

    @endpoint({204: None}, query=OwnAgency, refusals=[errors.MembershipNotActive], if_match=True)
    def withdraw_notice(self, query: Data) -> Response:
        """Withdraw the caller's notice before it takes effect."""
        leave.withdraw_notice(actor=self.actor, etags=self.etags, **query)
        return Response(status=204)

    @endpoint({200: Profile}, body=Selection, refusals=[errors.MembershipNotActive])
    def select_agency(self, body: Data) -> Response:
        """Select the agency that new work belongs to."""
        return Response(Profile(select_agency(actor=self.actor, **body)).data)
