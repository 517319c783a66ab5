"""Cards, pauses, reinstatement, and the work that was handed over."""

from typing import Any
from uuid import UUID

from rest_framework import serializers
from rest_framework.response import Response

from memberships import errors, queries
from memberships.access import MANAGE_OFFICE, VIEW_OFFICE, Rights
from memberships.api.base import ApiViewSet, Data, endpoint
from memberships.api.fields import Day, Input, Moment, Note, Output
from memberships.api.invitations import SentInvitation, sent_response
from memberships.api.pages import Paged, page_of, paginate
from memberships.api.shapes import (
    FOR_MANAGER,
    CarriedCard,
    Membership,
    WhyLeft,
    membership_response,
)
from memberships.operations import cards, pause
from memberships.operations.reinstate import reinstate
from memberships.vocabulary import LeaveReason, MembershipStatus


class CardChange(CarriedCard, WhyLeft):
    ended_on = Day(allow_null=True, required=False, help_text="The last day worked.")
    end_reason = serializers.ChoiceField(LeaveReason.values, allow_null=True, required=False)
    entered_by_mistake = serializers.BooleanField(source="is_mistake", required=False)

    def validate_endReason(self, value: str | None) -> str:
        return value or ""


class NewPause(Input):
    until = Moment(required=False, allow_null=True, help_text="Default: until it is resumed.")
    note = Note(allow_blank=True, required=False)
    cut_off = serializers.BooleanField(
        default=False,
        help_text="Also have their accounts in other systems closed, and send them nothing.",
    )


class HandedWork(Output):
    process_id = serializers.UUIDField()
    kind = serializers.CharField()
    title = serializers.CharField()
    membership_id = serializers.UUIDField(allow_null=True, help_text="The one that ended.")
    agent_user_id = serializers.UUIDField(source="leaver_id")
    successor_agent_user_id = serializers.UUIDField(source="successor_id")
    at = serializers.DateTimeField()
    given_back_at = serializers.DateTimeField(allow_null=True)
    fallback = serializers.BooleanField(source="is_fallback", help_text="Nobody was named for it.")


_MEMBERSHIP_OR_NONE: dict[int, Any] = {200: Membership, 204: None}


def _active_membership(rights: Rights, user_id: UUID) -> Response:
    active = queries.roster(rights, status=MembershipStatus.ACTIVE).filter(agent_user=user_id)
    if membership := active.first():
        return membership_response(membership, context=FOR_MANAGER)
    return Response(status=204)


class WorkingLifeViewSet(ApiViewSet):  # Generated clients know this name from the OpenAPI document.
    @endpoint({200: Membership}, needs=MANAGE_OFFICE, body=CardChange)
    def change_card(self, company_id: UUID, membership_id: UUID, body: Data) -> Response:
        """Correct what the agency knows about a period of work."""
        found = queries.roster(self.rights).filter(id=membership_id)
        card_id = queries.one(found).card.id
        cards.change_card(actor=self.actor, company_id=company_id, card_id=card_id, **body)
        changed = queries.one(queries.memberships().filter(id=membership_id))
        return membership_response(changed, context=FOR_MANAGER)

    @endpoint(
        _MEMBERSHIP_OR_NONE,
        needs=MANAGE_OFFICE,
        body=NewPause,
        refusals=[errors.MembershipNotActive, errors.LastAgencyHead],
    )
    def pause(self, company_id: UUID, agent_user_id: UUID, body: Data) -> Response:
        """Stop a person's access to the agency, and end nothing.

        Pausing again sets another end. The answer is 204 for a manager who has no membership.
        """
        pause.pause_access(
            actor=self.actor,
            company_id=company_id,
            user_id=agent_user_id,
            until=body.get("until"),
            note=body.get("note") or None,
            cut_off=body["cut_off"],
        )
        return _active_membership(self.rights, agent_user_id)

    @endpoint(_MEMBERSHIP_OR_NONE, needs=MANAGE_OFFICE, refusals=[errors.MembershipNotActive])
    def resume(self, company_id: UUID, agent_user_id: UUID) -> Response:
        """Give a paused person their access back."""
        pause.resume_access(actor=self.actor, company_id=company_id, user_id=agent_user_id)
        return _active_membership(self.rights, agent_user_id)

    @endpoint(
        {201: SentInvitation},
        needs=MANAGE_OFFICE,
        refusals=[errors.AlreadyInAgency, errors.CompanySuspended],
    )
    def reinstate(self, company_id: UUID, agent_user_id: UUID) -> Response:
        """Invite back someone who was terminated within 30 days.

        Accepting gives them back the work that is still live and still with its successor.
        """
        invitation = reinstate(actor=self.actor, company_id=company_id, agent_user_id=agent_user_id)
        return sent_response(invitation, 201)

    @endpoint({200: page_of(HandedWork)}, needs=VIEW_OFFICE, query=Paged)
    def handed_work(self, company_id: UUID, agent_user_id: UUID, query: Data) -> Response:
        """Who took which work at each of a person's exits, newest first."""
        handed = queries.handed_work(self.rights, agent_user_id)
        return paginate(self.request, query, handed, HandedWork, by="-at")
