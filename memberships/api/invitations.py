from collections.abc import Sequence
from typing import Any
from uuid import UUID

from rest_framework import parsers, serializers
from rest_framework.response import Response

from memberships import errors, queries
from memberships.access import MANAGE_OFFICE, MANAGE_USERS, VIEW_OFFICE
from memberships.api.base import ApiViewSet, Data, endpoint
from memberships.api.fields import Input, Output, Phone, Text
from memberships.api.pages import Paged, page_of, paginate
from memberships.api.shapes import CarriedCard, Invitation, office_ids_field
from memberships.importing import invitation_file as lists
from memberships.operations import invite
from memberships.spreadsheets.choices import DATE_ORDERS, Choices
from memberships.vocabulary import AGENCY_ROLES, DeliveryStatus, InvitationStatus


class NewInvitation(Input):
    phone = Phone()
    full_name = Text(max_length=200, allow_blank=True, required=False)
    role = serializers.ChoiceField(
        list(map(str, AGENCY_ROLES)), required=False, help_text="Default: agent."
    )
    card = CarriedCard(required=False, help_text="For the card that an acceptance opens.")
    office_ids = office_ids_field()


class InvitationFilter(Paged):
    status = serializers.ChoiceField(InvitationStatus.values, required=False)


class SentInvitation(Invitation):
    delivery = serializers.ChoiceField(DeliveryStatus.values, allow_null=True, help_text="Its SMS.")


class Spreadsheet(Input):
    file = serializers.FileField(allow_empty_file=True)
    sheet = serializers.CharField(required=False, trim_whitespace=False, help_text="Its name.")
    header_row = serializers.IntegerField(required=False, min_value=0, help_text="0 for none.")
    columns = serializers.ListField(
        child=Text(max_length=30), required=False, help_text="Each like `B=phone` or `C=skip`."
    )
    date_order = serializers.ChoiceField(list(DATE_ORDERS), required=False)
    meanings = serializers.ListField(
        child=Text(max_length=300), required=False, help_text="Each like `On leave=Active`."
    )
    hidden_rows = serializers.BooleanField(default=False, help_text="Read hidden rows too.")
    invite_again = serializers.BooleanField(
        default=False, help_text="Even those who declined, were revoked or have left."
    )


class Upload(Spreadsheet):
    dry_run = serializers.BooleanField(default=False, help_text="Check the rows; send nothing.")


class ImportedRow(Output):
    row = serializers.IntegerField(help_text="As the spreadsheet numbers it.")
    phone = serializers.CharField(allow_null=True)
    full_name = serializers.CharField()
    error = serializers.CharField(allow_null=True)
    already_invited = serializers.BooleanField()


class PassedOver(Output):
    row = serializers.IntegerField()
    why = serializers.CharField()


class Imported(Output):
    rows = ImportedRow(many=True)
    passed_over = PassedOver(many=True, required=False, help_text="Totals, titles and remarks.")
    new_offices = serializers.ListField(child=serializers.CharField(), required=False)
    unused_columns = serializers.ListField(child=serializers.CharField(), required=False)


_NOT_ADMITTED = [errors.CompanySuspended, errors.TypeMismatch]


def sent_response(invitation: Any, status: int = 200) -> Response:
    queries.add_deliveries([invitation])
    return Response(SentInvitation(invitation).data, status)


class InvitationsViewSet(ApiViewSet):
    @endpoint({200: page_of(SentInvitation)}, needs=VIEW_OFFICE, query=InvitationFilter)
    def sent(self, company_id: UUID, query: Data) -> Response:
        """The agency's invitations, newest first."""
        found = queries.invitations(self.rights, status=query.get("status", ""))
        return paginate(
            self.request,
            query,
            found,
            SentInvitation,
            by="-created_at",
            prepare=queries.add_deliveries,
        )

    @endpoint(
        {201: SentInvitation, 200: SentInvitation},
        needs=MANAGE_OFFICE,
        body=NewInvitation,
        refusals=[errors.AlreadyInAgency, *_NOT_ADMITTED],
    )
    def invite(self, company_id: UUID, body: Data) -> Response:
        """Invite a phone number (201), or get its pending invitation (200)."""
        invited = invite.invite(actor=self.actor, company_id=company_id, **body)
        return sent_response(invited.invitation, 201 if invited.is_new else 200)

    @endpoint({200: SentInvitation}, needs=MANAGE_OFFICE, refusals=[errors.InvitationNotPending])
    def revoke(self, **ids: UUID) -> Response:
        """Revoke an invitation."""
        return sent_response(invite.revoke_invitation(actor=self.actor, **ids))

    @endpoint(
        {200: SentInvitation},
        needs=MANAGE_OFFICE,
        refusals=[errors.InvitationNotPending, errors.TooManyRequests, *_NOT_ADMITTED],
    )
    def resend(self, **ids: UUID) -> Response:
        """Send an invitation again, and restart its lifetime."""
        return sent_response(invite.resend_invitation(actor=self.actor, **ids))


class InvitationImportViewSet(ApiViewSet):
    parser_classes: Sequence[type[parsers.BaseParser]] = (parsers.MultiPartParser,)
    max_body_bytes = lists.LIMITS.file_bytes + 64 * 1024

    @endpoint({200: Imported}, needs=MANAGE_USERS, body=Upload, refusals=_NOT_ADMITTED)
    def upload(self, company_id: UUID, body: Data) -> Response:
        """Invite everyone in a spreadsheet.

        Good rows are invited and bad ones reported. A repeat invites nobody twice.
        """
        options = dict(body)
        step = lists.preview if options.pop("dry_run") else lists.send
        listed = lists.read(options.pop("file"), Choices.from_options(**options), company_id)
        step(actor=self.actor, company_id=company_id, listed=listed)
        answer = {
            "rows": listed.invitees,
            "passed_over": [{"row": row, "why": why} for row, why in listed.table.passed_over],
            "unused_columns": listed.table.unused,
        }
        named = {"new_offices": listed.new_offices} if listed.new_offices else {}
        return Response(Imported(answer | named).data)
