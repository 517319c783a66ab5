from typing import Any
from uuid import UUID

from rest_framework import serializers
from rest_framework.response import Response

from memberships import errors, queries
from memberships.access import MANAGE_OFFICE, MANAGE_USERS, VIEW_OFFICE
from memberships.api.base import ApiViewSet, Data, endpoint
from memberships.api.fields import Id, Input, Output, Text
from memberships.api.pages import Paged, page_of, paginate
from memberships.api.shapes import FOR_MANAGER, Membership, membership_response
from memberships.operations import cards, offices


class Office(Output):
    id = serializers.UUIDField()
    name = serializers.CharField()
    closed = serializers.BooleanField(source="is_closed")


class NewOffice(Input):
    name = Text(max_length=100)
    closed = serializers.BooleanField(source="is_closed", required=False)


class OfficeChange(NewOffice):
    name = Text(max_length=100, required=False)


class Transfer(Input):
    office_id = Id(allow_null=True, help_text="Null takes the agent out of their office.")


class OfficesViewSet(ApiViewSet):
    @endpoint({200: page_of(Office)}, needs=VIEW_OFFICE, query=Paged)
    def offices(self, company_id: UUID, query: Data) -> Response:
        """The agency's offices, by name. The head of an office gets their own."""
        return paginate(self.request, query, queries.offices(self.rights), Office, by="key")

    @endpoint({201: Office}, needs=MANAGE_USERS, body=NewOffice)
    def add(self, company_id: UUID, body: Data) -> Response:
        """Add an office."""
        return Response(
            Office(offices.add_office(actor=self.actor, company_id=company_id, **body)).data, 201
        )

    @endpoint({200: Office}, needs=MANAGE_USERS, body=OfficeChange)
    def change(self, body: Data, **ids: Any) -> Response:
        """Rename an office, close an empty one, or reopen one."""
        return Response(Office(offices.change_office(actor=self.actor, **ids, **body)).data)

    @endpoint(
        {200: Membership}, needs=MANAGE_OFFICE, body=Transfer, refusals=[errors.MembershipNotActive]
    )
    def transfer(self, body: Data, **ids: UUID) -> Response:
        """Move an agent to another office, from now."""
        card = cards.transfer(actor=self.actor, **ids, **body)
        moved = queries.one(queries.memberships().filter(card=card))
        return membership_response(moved, context=FOR_MANAGER)
