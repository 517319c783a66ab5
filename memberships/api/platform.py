from uuid import UUID
from zoneinfo import available_timezones

from django.contrib.auth.password_validation import validate_password
from django.utils.translation import gettext as _
from rest_framework import serializers
from rest_framework.response import Response

from memberships import queries
from memberships.api.base import OPERATOR, READER, ApiViewSet, Data, endpoint
from memberships.api.fields import Id, Input, Output, Phone, Text
from memberships.api.shapes import Profile
from memberships.operations import accounts, companies
from memberships.vocabulary import CompanyStatus, CompanyType, UserType


def _known_zone(name: str) -> None:
    if name not in available_timezones():
        raise serializers.ValidationError(_("Name an IANA time zone, like Europe/Moscow."))


class NewUser(Input):
    phone = Phone()
    full_name = Text(max_length=200, allow_blank=True)
    type = serializers.ChoiceField(UserType.values, source="user_type")
    password = Text(
        max_length=256, trim_whitespace=False, required=False, validators=[validate_password]
    )


class NewCompany(Input):
    name = Text(max_length=200)
    type = serializers.ChoiceField(CompanyType.values, source="company_type")
    head_user_id = Id()
    time_zone = Text(required=False, validators=[_known_zone], help_text="Default: Europe/Moscow.")
    open_enrollment = serializers.BooleanField(required=False)


class Company(Output):
    id = serializers.UUIDField()
    name = serializers.CharField()
    type = serializers.ChoiceField(CompanyType.values)
    status = serializers.ChoiceField(CompanyStatus.values)
    time_zone = serializers.CharField()
    open_enrollment = serializers.BooleanField()


class PlatformViewSet(ApiViewSet):
    @endpoint({201: Profile}, needs=OPERATOR, body=NewUser)
    def create_user(self, body: Data) -> Response:
        """Create a user."""
        return Response(Profile(accounts.create_user(actor=self.actor, **body)).data, 201)

    @endpoint({200: Profile}, needs=READER)
    def user(self, user_id: UUID) -> Response:
        """Look up a user."""
        return Response(Profile(queries.user(user_id)).data)

    @endpoint({201: Company}, needs=OPERATOR, body=NewCompany)
    def create_company(self, body: Data) -> Response:
        """Create a company with its first head."""
        return Response(Company(companies.create_company(actor=self.actor, **body)).data, 201)

    @endpoint({200: Company}, needs=READER)
    def company(self, company_id: UUID) -> Response:
        """Look up a company."""
        return Response(Company(queries.company(company_id)).data)

    @endpoint({200: Company}, needs=OPERATOR)
    def suspend(self, company_id: UUID) -> Response:
        """Suspend a company. That stops joins; it ends no membership and blocks no exit."""
        company = companies.suspend_company(actor=self.actor, company_id=company_id)
        return Response(Company(company).data)

    @endpoint({200: Company}, needs=OPERATOR)
    def reactivate(self, company_id: UUID) -> Response:
        """Reactivate a company."""
        company = companies.reactivate_company(actor=self.actor, company_id=company_id)
        return Response(Company(company).data)
