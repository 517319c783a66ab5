from typing import Any
from uuid import UUID

from django.contrib.auth.password_validation import validate_password
from django.utils.translation import gettext as _
from rest_framework import serializers
from rest_framework.response import Response

from memberships import errors, models, queries
from memberships.access import MANAGE_USERS, require_person
from memberships.api.base import ApiViewSet, Data, endpoint
from memberships.api.fields import ExternalId, Id, Input, Output, Phone, Text
from memberships.api.pages import MAX_LIMIT, Paged, page_of, paginate
from memberships.api.shapes import Membership, Profile
from memberships.auth.permissions import OPERATOR, READER, SOURCE
from memberships.lib import positions, reasons, zones
from memberships.operations import accounts, companies, mirror
from memberships.operations.closing import close_company
from memberships.operations.items import MOST_USUAL
from memberships.operations.take_number import take_number
from memberships.vocabulary import (
    MAX_ITEM_LENGTH,
    MAX_REASON_LENGTH,
    CompanyStatus,
    CompanyType,
    UserType,
)


def _known_zone(name: str) -> None:
    if name not in zones.known():
        raise serializers.ValidationError(_("Name an IANA time zone, like Europe/Moscow."))


class _FromTheSource(Input):
    email = serializers.EmailField(
        max_length=254, required=False, allow_blank=True, help_text="It counts as confirmed."
    )
    external_id = ExternalId(required=False, allow_null=True, help_text="Your own id.")
    subject = ExternalId(required=False, allow_null=True, help_text="Your OIDC issuer's `sub`.")


class UserChanges(_FromTheSource):
    phone = Phone(required=False)
    full_name = Text(max_length=200, allow_blank=True, required=False)


_WITH_OWN_IDS = {"shows_own_ids": True}


def _user(user: models.User) -> Data:
    return Profile(user, context=_WITH_OWN_IDS).data


class NewUser(_FromTheSource):
    id = Id(required=False, source="user_id", help_text="Your own. Default: a new one.")
    phone = Phone()
    full_name = Text(max_length=200, allow_blank=True)
    type = serializers.ChoiceField(UserType.values, source="user_type")
    password = Text(
        max_length=256, trim_whitespace=False, required=False, validators=[validate_password]
    )


class WholeUser(UserChanges):
    external_id = None  # type: ignore[assignment]
    type = serializers.ChoiceField(
        UserType.values,
        source="user_type",
        default=UserType.INVESTOR.value,
        help_text="Only for a new user. Joining an agency makes an Agent.",
    )


class NewCompany(Input):
    id = Id(required=False, source="company_id", help_text="Your own. Default: a new one.")
    external_id = ExternalId(required=False, allow_null=True, help_text="Your own id.")
    name = Text(max_length=200)
    type = serializers.ChoiceField(CompanyType.values, source="company_type")
    head_user_id = Id()
    time_zone = Text(required=False, validators=[_known_zone], help_text="Default: Europe/Moscow.")
    open_enrollment = serializers.BooleanField(required=False)


class CompanyChanges(Input):
    external_id = ExternalId(required=False, allow_null=True, help_text="Your own id.")
    name = Text(max_length=200, required=False)
    time_zone = Text(required=False, validators=[_known_zone])
    open_enrollment = serializers.BooleanField(required=False)
    requires_second_factor = serializers.BooleanField(required=False)
    managers_choose_successors = serializers.BooleanField(required=False)
    hides_work = serializers.BooleanField(required=False)
    usual_items = serializers.ListField(
        child=Text(max_length=MAX_ITEM_LENGTH),
        max_length=MOST_USUAL,
        required=False,
        help_text="The things that each new card starts with.",
    )
    agent_positions = serializers.ListField(
        child=Text(max_length=positions.LONGEST),
        max_length=positions.MOST,
        required=False,
        help_text="Whom an import takes for agents. If it is empty, that is guessed.",
    )
    exit_reasons = serializers.ListField(
        child=Text(max_length=MAX_REASON_LENGTH),
        max_length=reasons.MOST,
        required=False,
        help_text="The reasons for leaving that the pages offer.",
    )


class NewPhone(Input):
    phone = Phone()
    take_from_empty_account = serializers.BooleanField(
        required=False, help_text="If an account with no history has the number, erase that one."
    )


class CompanyFilter(Paged):
    external_id = serializers.ListField(child=ExternalId(), max_length=MAX_LIMIT, required=False)
    repeatable = ("externalId",)


class UserFilter(CompanyFilter):
    phone = Phone(required=False)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if not _looked_up(attrs):
            raise serializers.ValidationError({"phone": [_("Give a phone or an externalId.")]})
        return attrs


def _looked_up(query: Data) -> Data:
    lookups = {"phone": "phone", "external_id": "external_id__in"}
    return {lookups[name]: query[name] for name in query.keys() & lookups}


class Company(Output):
    id = serializers.UUIDField()
    external_id = serializers.CharField(allow_null=True)
    name = serializers.CharField()
    type = serializers.ChoiceField(CompanyType.values)
    status = serializers.ChoiceField(CompanyStatus.values)
    time_zone = serializers.CharField()
    open_enrollment = serializers.BooleanField()
    requires_second_factor = serializers.BooleanField()
    managers_choose_successors = serializers.BooleanField()
    hides_work = serializers.BooleanField()
    usual_items = serializers.ListField(child=serializers.CharField())
    agent_positions = serializers.ListField(child=serializers.CharField())
    exit_reasons = serializers.ListField(child=serializers.CharField())
    closed_at = serializers.DateTimeField(allow_null=True)


class PlatformViewSet(ApiViewSet):
    @endpoint(
        {201: Profile, 200: Profile}, needs=OPERATOR, body=NewUser, refusals=[errors.UserErased]
    )
    def create_user(self, body: Data) -> Response:
        """Create a user (201), or get the one that has this externalId and these details (200).

        `email`, `externalId` and `subject` need a source key, or an operator who is a person.
        """
        user, is_new = mirror.add_user(actor=self.actor, **body)
        return Response(_user(user), 201 if is_new else 200)

    @endpoint({200: Profile}, needs=SOURCE, body=UserChanges, refusals=[errors.UserErased])
    def change_user(self, user_id: UUID, body: Data) -> Response:
        """Change a user's profile.

        If the phone or the subject changes, an alert goes to the number that they had before.
        """
        return Response(_user(mirror.change_user(actor=self.actor, user_id=user_id, **body)))

    @endpoint(
        {201: Profile, 200: Profile}, needs=SOURCE, body=WholeUser, refusals=[errors.UserErased]
    )
    def put_user(self, external_id: str, body: Data) -> Response:
        """Create the user who has this id of yours (201), or change their profile (200).

        A new user needs a phone. For one who exists, a field that is left out stays as it is.
        """
        if not ExternalId.read(external_id):
            raise errors.ValidationFailed.on("externalId", ExternalId.fault())
        user, is_new = mirror.put_user(actor=self.actor, external_id=external_id, **body)
        return Response(_user(user), 201 if is_new else 200)

    @endpoint({200: page_of(Membership)}, needs=READER, query=Paged)
    def memberships(self, user_id: UUID, query: Data) -> Response:
        """A user's memberships, past ones too, newest first."""
        theirs = queries.memberships().filter(agent_user=queries.user(user_id))
        return paginate(self.request, query, theirs, Membership, by="-joined_at")

    @endpoint({200: Profile}, needs=READER)
    def user(self, user_id: UUID) -> Response:
        """Look up a user."""
        return Response(_user(queries.user(user_id)))

    @endpoint({200: page_of(Profile)}, needs=READER, query=UserFilter)
    def users(self, query: Data) -> Response:
        """Look up a user by phone, or up to 200 users by repeating externalId."""
        found = models.User.objects.filter(**_looked_up(query))
        return paginate(self.request, query, found, Profile, by="created_at", context=_WITH_OWN_IDS)

    @endpoint({200: Profile}, needs=OPERATOR, refusals=[errors.LastAgencyHead])
    def block(self, user_id: UUID) -> Response:
        """Block a user. Their sign-ins end, and their memberships stay."""
        return Response(_user(accounts.block_user(actor=self.actor, user_id=user_id)))

    @endpoint({200: Profile}, needs=OPERATOR)
    def unblock(self, user_id: UUID) -> Response:
        """Unblock a user."""
        return Response(_user(accounts.unblock_user(actor=self.actor, user_id=user_id)))

    @endpoint({200: Profile}, needs=OPERATOR, body=NewPhone)
    def change_phone(self, user_id: UUID, body: Data) -> Response:
        """Change a user's phone, which signs them out. A source key uses PATCH /users/{id}."""
        require_person(self.actor)
        step = take_number if body.get("take_from_empty_account") else accounts.change_phone
        user = step(actor=self.actor, user_id=user_id, phone=body["phone"])
        return Response(_user(user))

    @endpoint({200: page_of(Company)}, needs=READER, query=CompanyFilter)
    def companies(self, query: Data) -> Response:
        """List the companies, oldest first."""
        found = models.Company.objects.filter(**_looked_up(query))
        return paginate(self.request, query, found, Company, by="created_at")

    @endpoint({200: Company}, needs=MANAGE_USERS, body=CompanyChanges)
    def change_company(self, company_id: UUID, body: Data) -> Response:
        """Rename a company, or change its settings.

        `name`, `agentPositions` and `requiresSecondFactor` need a head's rights, and no key can
        set the last. `externalId` needs a source key, or an operator who is a person.
        """
        company = mirror.change_company(actor=self.actor, company_id=company_id, **body)
        return Response(Company(company).data)

    @endpoint({201: Company, 200: Company}, needs=OPERATOR, body=NewCompany)
    def create_company(self, body: Data) -> Response:
        """Create a company with its first head (201), or get the same one again (200).

        The same one has this externalId and these details. `externalId` needs a source key, or an
        operator who is a person.
        """
        company, is_new = mirror.add_company(actor=self.actor, **body)
        return Response(Company(company).data, 201 if is_new else 200)

    @endpoint({200: Company}, needs=READER)
    def company(self, company_id: UUID) -> Response:
        """Look up a company."""
        return Response(Company(queries.company(company_id)).data)

    @endpoint({200: Company}, needs=OPERATOR)
    def suspend(self, company_id: UUID) -> Response:
        """Suspend a company. That stops joins; it ends no membership and blocks no exit."""
        company = companies.suspend_company(actor=self.actor, company_id=company_id)
        return Response(Company(company).data)

    @endpoint({200: Company}, needs=OPERATOR, refusals=[errors.CompanyNotSuspended])
    def close_company(self, company_id: UUID) -> Response:
        """Close a suspended company. A key cannot.

        Every membership ends by agreement, as does every role, invitation and key. Its webhooks
        hear of that, and are then deleted.
        """
        return Response(Company(close_company(actor=self.actor, company_id=company_id)).data)

    @endpoint({200: Company}, needs=OPERATOR, refusals=[errors.CompanyClosed])
    def reactivate(self, company_id: UUID) -> Response:
        """Reactivate a company."""
        company = companies.reactivate_company(actor=self.actor, company_id=company_id)
        return Response(Company(company).data)
