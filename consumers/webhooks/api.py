from uuid import UUID

from rest_framework import serializers
from rest_framework.response import Response

from consumers.webhooks import operations
from memberships.access import MANAGE_MANAGERS
from memberships.api.base import ApiViewSet, Data, endpoint, route
from memberships.api.fields import Input, Output, Text
from memberships.api.pages import Paged, page_of, paginate
from memberships.api.shapes import NewSecret
from memberships.auth.permissions import SOURCE
from memberships.errors import RestoreUnconfirmed


class NewWebhook(Input):
    name = Text(max_length=100, required=False, allow_blank=True, help_text="For its pages.")
    url = Text(max_length=2000)
    topics = serializers.ListField(child=Text(max_length=100), max_length=50, source="wanted")


class Webhook(Output):
    id = serializers.UUIDField()
    name = serializers.CharField()
    url = serializers.CharField()
    topics = serializers.ListField(child=serializers.CharField())
    works = serializers.BooleanField(help_text="False while it is stopped or switched off.")
    created_at = serializers.DateTimeField()


class WebhooksViewSet(ApiViewSet):
    @endpoint({200: page_of(Webhook)}, needs=SOURCE, query=Paged)
    def of_platform(self, query: Data) -> Response:
        """List the platform's webhooks."""
        return self._list(None, query)

    @endpoint({201: NewSecret}, needs=SOURCE, body=NewWebhook)
    def add_to_platform(self, body: Data) -> Response:
        """Add a webhook that gets every event of these topics, from now on."""
        return self._add(None, body)

    @endpoint({204: None}, needs=SOURCE)
    def delete_from_platform(self, endpoint_id: UUID) -> Response:
        """Delete a webhook of the platform."""
        operations.delete(actor=self.actor, company_id=None, endpoint_id=endpoint_id)
        return Response(status=204)

    @endpoint({200: page_of(Webhook)}, needs=MANAGE_MANAGERS, query=Paged)
    def of_agency(self, company_id: UUID, query: Data) -> Response:
        """List an agency's webhooks."""
        return self._list(company_id, query)

    @endpoint(
        {201: NewSecret}, needs=MANAGE_MANAGERS, body=NewWebhook, refusals=[RestoreUnconfirmed]
    )
    def add_to_agency(self, company_id: UUID, body: Data) -> Response:
        """Add a webhook that gets the events about this agency, from now on."""
        return self._add(company_id, body)

    @endpoint({204: None}, needs=MANAGE_MANAGERS)
    def delete_from_agency(self, company_id: UUID, endpoint_id: UUID) -> Response:
        """Delete a webhook of an agency."""
        operations.delete(actor=self.actor, company_id=company_id, endpoint_id=endpoint_id)
        return Response(status=204)

    def _list(self, company_id: UUID | None, query: Data) -> Response:
        found = operations.endpoints(self.actor, company_id)
        return paginate(self.request, query, found, Webhook, by="created_at")

    def _add(self, company_id: UUID | None, body: Data) -> Response:
        added, secret = operations.add(actor=self.actor, company_id=company_id, **body)
        return Response(NewSecret({"id": added.id, "secret": secret}).data, 201)


_AGENCY = "v1/companies/<id:company_id>/webhooks"
urlpatterns = [
    route("v1/webhooks", WebhooksViewSet, get="of_platform", post="add_to_platform"),
    route("v1/webhooks/<id:endpoint_id>", WebhooksViewSet, delete="delete_from_platform"),
    route(_AGENCY, WebhooksViewSet, get="of_agency", post="add_to_agency"),
    route(f"{_AGENCY}/<id:endpoint_id>", WebhooksViewSet, delete="delete_from_agency"),
]
