"""The route for reporting deals. It is the only CRM route that is served while the CRM is off."""

from uuid import UUID

from rest_framework import serializers
from rest_framework.response import Response

from consumers.crm.api import Closing
from consumers.crm.errors import CrmIsBundled, DealNotCovered, DealReportedOtherwise
from consumers.crm.reported import report_deal
from memberships.api.base import ApiViewSet, Data, endpoint, route
from memberships.api.fields import ExternalId, Id, Moment, Output
from memberships.auth.permissions import OPERATOR


class ClosedDeal(Closing):
    id = ExternalId(source="external_id", help_text="Your own, unique in the agency.")
    executor_user_id = Id(source="executor_id")
    closed_at = Moment()


class ReportedDeal(Output):
    id = serializers.CharField(source="external_id")
    deal_id = serializers.UUIDField(source="pk", help_text="Of its event and its commission.")
    membership_id = serializers.UUIDField(
        allow_null=True, help_text="Null if none covers a lost deal, or a manager's."
    )


class ClosedDealsViewSet(ApiViewSet):
    @endpoint(
        {202: ReportedDeal},
        needs=OPERATOR,
        body=ClosedDeal,
        refusals=[CrmIsBundled, DealNotCovered, DealReportedOtherwise],
    )
    def report(self, company_id: UUID, body: Data) -> Response:
        """Report a deal that your own CRM has closed. It is safe to repeat."""
        deal = report_deal(actor=self.actor, company_id=company_id, **body)
        return Response(ReportedDeal(deal).data, 202)


urlpatterns = [
    route("v1/companies/<id:company_id>/closed-deals", ClosedDealsViewSet, post="report")
]
