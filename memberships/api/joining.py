from functools import partial
from typing import Any
from uuid import UUID

from rest_framework import serializers
from rest_framework.response import Response

from memberships import errors, queries
from memberships.access import MANAGE_OFFICE, VIEW_OFFICE
from memberships.api.base import ApiViewSet, Data, endpoint
from memberships.api.fields import Id, Input, Output, Text
from memberships.api.pages import Paged, page_of, paginate
from memberships.api.shapes import FOR_MANAGER, CarriedCard, Membership, Reason, membership_response
from memberships.operations import join_links, join_requests
from memberships.vocabulary import RequestStatus


class NewJoinLink(Input):
    office_id = Id(required=False, allow_null=True, help_text="Default: the whole agency.")


class JoinLink(Output):
    id = serializers.UUIDField()
    token = serializers.CharField()
    url = serializers.URLField()
    office_id = serializers.UUIDField(allow_null=True)
    created_at = serializers.DateTimeField()


class Asking(Input):
    token = Text(max_length=100, help_text="A join link's.")


class Approval(Input):
    card = CarriedCard(required=False, help_text="For the card that the approval opens.")
    card_id = Id(required=False, help_text="An open card with no account, which is theirs.")


class JoinRequestFilter(Paged):
    status = serializers.ChoiceField(RequestStatus.values, required=False)


class _JoinRequest(Output):
    id = serializers.UUIDField()
    company_id = serializers.UUIDField()
    office_id = serializers.UUIDField(allow_null=True)
    status = serializers.ChoiceField(RequestStatus.values, source="current_status")
    created_at = serializers.DateTimeField()
    expires_at = serializers.DateTimeField()


class OwnJoinRequest(_JoinRequest):
    company_name = serializers.CharField(source="company.name")


class PastPeriod(Output):
    since = serializers.DateTimeField(allow_null=True, help_text="Null for a former manager.")
    until = serializers.DateTimeField()
    reason = Reason()
    was_paused = serializers.BooleanField(help_text="When it ended.")
    was_to_be_terminated = serializers.BooleanField(
        help_text="They left by choice, and a termination had been scheduled for later."
    )


class ReceivedJoinRequest(_JoinRequest):
    user_id = serializers.UUIDField()
    full_name = serializers.CharField()
    phone = serializers.CharField()
    history = PastPeriod(many=True, help_text="In this agency, latest first.")


_NOT_ADMITTED = [errors.AlreadyInAgency, errors.CompanySuspended, errors.TypeMismatch]


class JoinLinksViewSet(ApiViewSet):
    @endpoint({200: page_of(JoinLink)}, needs=VIEW_OFFICE, query=Paged)
    def links(self, company_id: UUID, query: Data) -> Response:
        """The agency's join links, newest first."""
        found = queries.join_links(self.rights)
        return paginate(self.request, query, found, JoinLink, by="-created_at")

    @endpoint(
        {201: JoinLink},
        needs=MANAGE_OFFICE,
        body=NewJoinLink,
        refusals=[errors.CompanySuspended, errors.TypeMismatch],
    )
    def make(self, company_id: UUID, body: Data) -> Response:
        """Make a link by which anyone can ask to join."""
        link = join_links.make_link(actor=self.actor, company_id=company_id, **body)
        return Response(JoinLink(link).data, 201)

    @endpoint({204: None}, needs=MANAGE_OFFICE)
    def revoke(self, **ids: UUID) -> Response:
        """Revoke a join link. The requests that came by it stand."""
        join_links.revoke_link(actor=self.actor, **ids)
        return Response(status=204)


class JoinRequestsViewSet(ApiViewSet):
    @endpoint({200: page_of(OwnJoinRequest)}, query=Paged)
    def own(self, query: Data) -> Response:
        """The caller's requests to join, newest first."""
        found = self.account.join_requests.select_related("company")
        return paginate(self.request, query, found, OwnJoinRequest, by="-created_at")

    @endpoint(
        {201: OwnJoinRequest, 200: OwnJoinRequest},
        body=Asking,
        refusals=[
            *_NOT_ADMITTED,
            errors.AskedTooSoon,
            errors.TooManyOpenRequests,
            errors.RestoreUnconfirmed,
            errors.TooManyRequests,
        ],
    )
    def ask(self, body: Data) -> Response:
        """Ask to join an agency (201), or get the caller's open request to it (200)."""
        asked = join_requests.ask_to_join(actor=self.actor, **body)
        return Response(OwnJoinRequest(asked.request).data, 201 if asked.is_new else 200)

    @endpoint({204: None}, refusals=[errors.RequestNotPending])
    def withdraw(self, request_id: UUID) -> Response:
        """Withdraw a request."""
        join_requests.withdraw_request(actor=self.actor, request_id=request_id)
        return Response(status=204)

    @endpoint({200: page_of(ReceivedJoinRequest)}, needs=VIEW_OFFICE, query=JoinRequestFilter)
    def received(self, company_id: UUID, query: Data) -> Response:
        """The requests to join the agency, newest first."""
        found = queries.join_requests(self.rights, status=query.get("status", ""))
        prepare = partial(queries.add_history, self.rights)
        return paginate(
            self.request, query, found, ReceivedJoinRequest, by="-created_at", prepare=prepare
        )

    @endpoint(
        {200: Membership},
        needs=MANAGE_OFFICE,
        body=Approval,
        refusals=[errors.RequestNotPending, *_NOT_ADMITTED],
    )
    def approve(self, body: Data, **ids: Any) -> Response:
        """Approve a request. The membership opens at once."""
        membership = join_requests.approve_request(actor=self.actor, **ids, **body)
        return membership_response(membership, context=FOR_MANAGER)

    @endpoint({200: ReceivedJoinRequest}, needs=MANAGE_OFFICE, refusals=[errors.RequestNotPending])
    def decline(self, **ids: UUID) -> Response:
        """Decline a request. Its author can ask again after 30 days."""
        declined = join_requests.decline_request(actor=self.actor, **ids)
        queries.add_history(self.rights, [declined])
        return Response(ReceivedJoinRequest(declined).data)
