from django.http import HttpResponse
from rest_framework.response import Response

from memberships import access
from memberships.api.base import ApiViewSet, Data, endpoint
from memberships.api.fields import Id, Input, Text
from memberships.errors import PermissionDenied, Refusal, ValidationFailed

CHECK_PATH = "/api/v1/access/check"


class Question(Input):
    permission = Text(max_length=100)
    company_id = Id(required=False, help_text="Omit it to ask about the platform at large.")


def headers_of_yes(caller: access.Caller, held: access.Holding) -> dict[str, str]:
    headers = {"X-User-Id": str(caller.id), "Cache-Control": "no-store"}
    if held.in_agency:
        headers["X-Roles"] = ",".join(sorted(held.counting_for(caller)))
    return headers


class AccessViewSet(ApiViewSet):
    @endpoint({204: None}, query=Question)
    def check(self, query: Data) -> Response:
        """Whether the caller holds a permission now, for a reverse proxy's auth subrequest.

        Whatever is unknown or malformed is 403. A 204 names the caller in the header X-User-Id
        and, with a companyId, their roles there in X-Roles.
        """
        held = access.holding_of(self.actor.id, query.get("company_id"))
        if not held.passes_check(self.actor, query["permission"]):
            raise PermissionDenied
        return Response(status=204, headers=headers_of_yes(self.actor, held))

    def refuse(self, refusal: Refusal) -> HttpResponse:
        # A proxy turns any answer but 2xx, 401 and 403 into a 500.
        if isinstance(refusal, ValidationFailed):
            refusal = PermissionDenied(str(refusal), **refusal.fields)
        return super().refuse(refusal)
