from uuid import UUID

from django.http import HttpResponse
from rest_framework.response import Response

from memberships import access, queries
from memberships.api.base import ApiViewSet, Data, endpoint
from memberships.api.fields import Id, Input, Text
from memberships.errors import PermissionDenied, Refusal, ValidationFailed
from memberships.models import Office

CHECK_PATH = "/api/v1/access/check"


class Question(Input):
    permission = Text(max_length=100)
    company_id = Id(required=False, help_text="Omit it to ask about the platform at large.")
    office_id = Id(required=False, help_text="Of that agency. Its head holds `identity.users.*`.")


def headers_of_yes(
    caller: access.Caller, held: access.Holding, office_id: UUID | None
) -> dict[str, str]:
    headers = {"X-User-Id": str(caller.id), "Cache-Control": "no-store"}
    if held.in_agency:
        headers["X-Roles"] = ",".join(sorted(held.counting_for(caller)))
    if office_id:
        headers["X-Office-Id"] = str(office_id)
    return headers


class AccessViewSet(ApiViewSet):
    @endpoint({204: None}, query=Question)
    def check(self, query: Data) -> Response:
        """Whether the caller holds a permission now, for a reverse proxy's auth subrequest.

        Whatever is unknown or malformed is 403. A 204 names the caller in the header X-User-Id
        and, with a companyId, their roles there in X-Roles and any office of theirs in X-Office-Id.
        """
        company_id, office_id = query.get("company_id"), query.get("office_id")
        held = access.holding_of(self.actor.id, company_id)
        if not held.passes_check(self.actor, query["permission"], office_id):
            raise PermissionDenied
        if office_id and not Office.objects.filter(id=office_id, company=company_id).exists():
            raise PermissionDenied
        posted_to = queries.office_of(self.actor.id, company_id) if company_id else None
        return Response(status=204, headers=headers_of_yes(self.actor, held, posted_to))

    def refuse(self, refusal: Refusal) -> HttpResponse:
        # A proxy turns any answer but 2xx, 401 and 403 into a 500.
        if isinstance(refusal, ValidationFailed):
            refusal = PermissionDenied(str(refusal), **refusal.fields)
        return super().refuse(refusal)
