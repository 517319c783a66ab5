"""Bodies and answers that several groups of routes share."""

from functools import cache
from typing import Any

from django.db.models import Exists, OuterRef
from django.utils.translation import gettext as _
from rest_framework import serializers
from rest_framework.response import Response

from memberships import access, models, queries
from memberships.api.fields import Day, Email, Id, Input, Metadata, Note, Output, Text
from memberships.models.card import Trait, card_fields
from memberships.operations.handover import Handover
from memberships.vocabulary import (
    AGENCY_ROLES,
    MAX_NOTE_LENGTH,
    MAX_REASON_LENGTH,
    ExitGround,
    InvitationStatus,
    LeaveReason,
    MembershipStatus,
    Role,
    Scope,
    UserType,
    as_leave_reason,
)

MAX_HANDOVER_ITEMS = 5000
MAX_SUCCESSORS = 1000
FOR_MANAGER = {"for_manager": True}
"""The serializer's context that adds a card's note."""


def office_ids_field() -> serializers.ListField:
    return serializers.ListField(
        child=Id(), max_length=1000, required=False, help_text="For office_head, at least one."
    )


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
        several = tuple(attrs.pop("successor_agent_user_ids", None) or ())
        handover = Handover(attrs.pop("successor_agent_user_id", None), dict(pairs), several)
        return {**attrs, "handover": handover}


class Successors(HandoverList):
    successor_agent_user_id = Id(
        required=False, allow_null=True, help_text="Takes whatever `handover` does not name."
    )
    successor_agent_user_ids = serializers.ListField(
        child=Id(),
        max_length=MAX_SUCCESSORS,
        required=False,
        allow_null=True,
        help_text="In place of one successor: these take equal shares, whatever each holds.",
    )


class WhyLeft(Input):
    left_because = Text(
        max_length=MAX_REASON_LENGTH,
        allow_blank=True,
        required=False,
        help_text="One of the agency's `exitReasons`. Other words are kept as they are.",
    )
    do_not_rehire = serializers.BooleanField(required=False, help_text="Only the agency sees it.")


class Reason(serializers.ChoiceField):
    """The reason for a card's exit, as a `LeaveReason`. An exit by agreement is `SelfLeave`."""

    def __init__(self, **options: Any) -> None:
        super().__init__(LeaveReason.values, allow_null=True, **options)

    def to_representation(self, value: str) -> Any:
        return as_leave_reason(value)


class CarriedCard(Input):
    full_name = Text(
        max_length=200, allow_blank=True, required=False, help_text="Empty: follow the profile."
    )
    office = Text(
        max_length=100,
        allow_blank=True,
        required=False,
        help_text="Its name. A new one makes the office.",
    )
    note = Note(allow_blank=True, required=False)
    started_on = Day(allow_null=True, required=False)
    email = Email(allow_blank=True, required=False)
    metadata = Metadata(required=False, help_text="For the agency's own programs. Up to 4 kB.")

    def implied_fields(self) -> dict[str, serializers.Field]:
        return {
            name: Text(
                max_length=models.Card.field(name).max_length or MAX_NOTE_LENGTH,
                allow_blank=True,
                required=False,
            )
            for name in card_fields(Trait.DESCRIBES)
        }


class Card(Output):
    id = serializers.UUIDField()
    account_name = serializers.CharField(
        source="other_name", help_text="Empty unless a working agent's own name is another."
    )
    phone = serializers.CharField()
    office = serializers.CharField(source="office_name")
    office_id = serializers.UUIDField(allow_null=True)
    note = serializers.CharField(required=False, help_text="Only in a manager's answers.")
    started_on = serializers.DateField(allow_null=True)
    ended_on = serializers.DateField(allow_null=True, help_text="The last day worked.")
    end_reason = Reason()
    by_agreement = serializers.BooleanField(help_text="A manager made an exit that both wanted.")
    entered_by_mistake = serializers.BooleanField(source="is_mistake")
    withdrawn = serializers.BooleanField(source="is_withdrawn", help_text="Its exit was undone.")

    def implied_fields(self) -> dict[str, serializers.Field]:
        return {name: serializers.CharField() for name in card_fields(Trait.DESCRIBES)}

    def to_representation(self, instance: models.Card) -> dict[str, Any]:
        shown = super().to_representation(instance)
        shown["byAgreement"] |= instance.end_reason == ExitGround.AGREED
        if not self.context.get("for_manager"):
            del shown["note"]
        return shown


class Pause(Output):
    since = serializers.DateTimeField()
    until = serializers.DateTimeField(allow_null=True)

    def get_attribute(self, instance: Any) -> dict[str, Any] | None:
        if instance.paused_since is None:
            return None
        return {"since": instance.paused_since, "until": instance.paused_until}


class ScheduledTermination(Output):
    effective_at = serializers.DateTimeField()
    blocked_at = serializers.DateTimeField(allow_null=True)
    by_agreement = serializers.BooleanField()

    def get_attribute(self, instance: queries.MembershipRow) -> dict[str, Any] | None:
        if instance.terminates_at is None:
            return None
        return {
            "effective_at": instance.terminates_at,
            "blocked_at": instance.held_up_at,
            "by_agreement": instance.is_agreed,
        }


class Resignation(Output):
    effective_at = serializers.DateTimeField()

    def get_attribute(self, instance: queries.MembershipRow) -> dict[str, Any] | None:
        return {"effective_at": instance.resigns_at} if instance.resigns_at else None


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
    agent_full_name = serializers.CharField(source="card.full_name")
    agent_phone = serializers.CharField(source="card.phone")
    company_name = serializers.CharField(source="company.name")
    scheduled_termination = ScheduledTermination(allow_null=True)
    resignation = Resignation(allow_null=True)
    card = Card()
    pause = Pause(allow_null=True)

    def to_representation(self, instance: models.Membership) -> dict[str, Any]:
        return super().to_representation(queries.as_row(instance))


def membership_response(
    membership: models.Membership, status: int = 200, *, context: dict[str, Any] | None = None
) -> Response:
    body = _membership_shape(for_manager=context == FOR_MANAGER).to_representation(membership)
    return Response(body, status, headers={"ETag": membership.etag})


@cache
def _membership_shape(*, for_manager: bool) -> Membership:
    """Return a cached serializer, since building its fields takes longer than using them."""
    return Membership(context={"for_manager": for_manager})


class Invitation(Output):
    id = serializers.UUIDField()
    company_id = serializers.UUIDField()
    phone = serializers.CharField()
    full_name = serializers.CharField()
    role = serializers.ChoiceField(list(map(str, AGENCY_ROLES)))
    status = serializers.ChoiceField(InvitationStatus.values, source="current_status")
    created_at = serializers.DateTimeField()
    expires_at = serializers.DateTimeField()
    office_id = serializers.UUIDField(allow_null=True, help_text="The agent's.")
    office_ids = serializers.ListField(child=serializers.UUIDField(), help_text="For office_head.")
    reinstates_membership_id = serializers.UUIDField(source="reinstates_id", allow_null=True)


class HeldRole(Output):
    role = serializers.ChoiceField(Role.values)
    scope = serializers.ChoiceField(Scope.values)
    office_ids = serializers.ListField(child=serializers.UUIDField(), help_text="For office_head.")
    company_id = serializers.UUIDField(allow_null=True)


class Profile(Output):
    id = serializers.UUIDField()
    phone = serializers.CharField()
    full_name = serializers.CharField()
    email = serializers.CharField()
    email_confirmed = serializers.BooleanField(
        help_text="False until the link sent to a typed address is followed. Send it no news."
    )
    language = serializers.CharField()
    type = serializers.ChoiceField(UserType.values)
    status = serializers.CharField()
    company_id = serializers.UUIDField(allow_null=True, help_text="The selected agency.")
    independent = serializers.BooleanField(help_text="An agent with no Active membership.")
    roles = HeldRole(many=True)
    withheld_in = serializers.ListField(
        child=serializers.UUIDField(), help_text="Agencies where `roles` do not count for now."
    )
    erased = serializers.BooleanField()
    external_id = serializers.CharField(
        required=False, allow_null=True, help_text="Only under /users: the platform's own id."
    )
    subject = serializers.CharField(
        required=False, allow_null=True, help_text="Only under /users: the OIDC issuer's `sub`."
    )

    def to_representation(self, instance: models.User) -> dict[str, Any]:
        shown = super().to_representation(vars(instance) | self.derived(instance))
        if self.context.get("shows_own_ids"):
            links = models.OidcLink.objects.filter(user=instance)
            shown["subject"] = links.values_list("subject", flat=True).first()
        else:
            del shown["externalId"], shown["subject"]
        return shown

    def derived(self, user: models.User) -> dict[str, Any]:
        is_withheld = Exists(access.withheld_roles().filter(pk=OuterRef("pk")))
        roles = list(user.roles.annotate(is_withheld=is_withheld).order_by("id"))
        independent = any((held.role, held.scope) == (Role.AGENT, Scope.PLATFORM) for held in roles)
        return {
            "roles": roles,
            "independent": independent,
            "withheld_in": sorted({str(held.company_id) for held in roles if held.is_withheld}),
            "erased": user.erased_at is not None,
        }


class NewSecret(Output):
    id = serializers.UUIDField()
    secret = serializers.CharField(help_text="Shown once. A replayed answer has an empty one.")
