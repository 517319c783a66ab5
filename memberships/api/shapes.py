"""Bodies and answers that several groups of routes share."""

from typing import Any

from django.utils.translation import gettext as _
from rest_framework import serializers
from rest_framework.response import Response

from memberships import models, queries
from memberships.api.fields import Id, Input, Output
from memberships.operations.handover import Handover
from memberships.vocabulary import (
    AGENCY_ROLES,
    InvitationStatus,
    LeaveReason,
    MembershipStatus,
    Role,
    Scope,
    UserType,
)

MAX_HANDOVER_ITEMS = 5000


class HandoverItem(Input):
    process_id = Id()
    agent_user_id = Id()


class HandoverList(Input):
    handover = serializers.ListField(child=HandoverItem(), required=False, allow_null=True)

    def to_internal_value(self, data: Any) -> Any:
        items = data.get("handover") if isinstance(data, dict) else None
        if isinstance(items, list) and len(items) > MAX_HANDOVER_ITEMS:
            message = _("A list has at most %(limit)d items.") % {"limit": MAX_HANDOVER_ITEMS}
            raise serializers.ValidationError({"handover": [message]})
        return super().to_internal_value(data)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        pairs = {
            (item["process_id"], item["agent_user_id"]) for item in attrs.get("handover") or ()
        }
        if len(dict(pairs)) < len(pairs):
            raise serializers.ValidationError({"handover": [_("A process has two successors.")]})
        handover = Handover(attrs.pop("successor_agent_user_id", None), dict(pairs))
        return {**attrs, "handover": handover}


class Successors(HandoverList):
    successor_agent_user_id = Id(
        required=False, allow_null=True, help_text="Takes whatever `handover` does not name."
    )


class ScheduledTermination(Output):
    effective_at = serializers.DateTimeField()
    blocked_at = serializers.DateTimeField(allow_null=True)

    def get_attribute(self, instance: queries.MembershipRow) -> dict[str, Any] | None:
        if instance.terminates_at is None:
            return None
        return {"effective_at": instance.terminates_at, "blocked_at": instance.held_up_at}


class Membership(Output):
    id = serializers.UUIDField()
    agent_user_id = serializers.UUIDField()
    company_id = serializers.UUIDField()
    status = serializers.ChoiceField(MembershipStatus.values)
    joined_at = serializers.DateTimeField()
    left_at = serializers.DateTimeField(allow_null=True)
    leave_reason = serializers.ChoiceField(LeaveReason.values, allow_null=True)
    invitation_id = serializers.UUIDField(allow_null=True)
    version = serializers.IntegerField()
    etag = serializers.CharField(help_text="For If-Match.")
    agent_full_name = serializers.CharField(source="agent_user.full_name")
    agent_phone = serializers.CharField(source="agent_user.phone")
    company_name = serializers.CharField(source="company.name")
    scheduled_termination = ScheduledTermination(allow_null=True)

    def to_representation(self, instance: models.Membership) -> dict[str, Any]:
        return super().to_representation(queries.as_row(instance))


def membership_response(membership: models.Membership, status: int = 200) -> Response:
    return Response(Membership(membership).data, status, headers={"ETag": membership.etag})


class Invitation(Output):
    id = serializers.UUIDField()
    company_id = serializers.UUIDField()
    phone = serializers.CharField()
    full_name = serializers.CharField()
    role = serializers.ChoiceField([role.value for role in AGENCY_ROLES])
    status = serializers.ChoiceField(InvitationStatus.values, source="current_status")
    created_at = serializers.DateTimeField()
    expires_at = serializers.DateTimeField()


class HeldRole(Output):
    role = serializers.ChoiceField(Role.values)
    scope = serializers.ChoiceField(Scope.values)
    company_id = serializers.UUIDField(allow_null=True)


class Profile(Output):
    id = serializers.UUIDField()
    phone = serializers.CharField()
    full_name = serializers.CharField()
    email = serializers.CharField()
    language = serializers.CharField()
    type = serializers.ChoiceField(UserType.values)
    status = serializers.CharField()
    company_id = serializers.UUIDField(allow_null=True, help_text="The selected agency.")
    independent = serializers.BooleanField(help_text="An agent with no Active membership.")
    roles = HeldRole(many=True)

    def to_representation(self, instance: models.User) -> dict[str, Any]:
        roles = list(instance.roles.order_by("id"))
        independent = any((held.role, held.scope) == (Role.AGENT, Scope.PLATFORM) for held in roles)
        return super().to_representation(
            {**vars(instance), "roles": roles, "independent": independent}
        )
