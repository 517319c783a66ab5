from django.http import HttpResponse
from rest_framework.response import Response

from memberships import access
from memberships.api.base import ApiViewSet, Data, endpoint
from memberships.api.fields import Id, Input, Text
from memberships.errors import PermissionDenied, Refusal, ValidationFailed


class Question(Input):
    permission = Text(max_length=100)
    company_id = Id(required=False, help_text="Omit it to ask about the platform at large.")


class AccessViewSet(ApiViewSet):
    @endpoint({204: None}, query=Question)
    def check(self, query: Data) -> Response:
        """Whether the caller holds a permission now, for a reverse proxy's auth subrequest.

        Whatever is unknown or malformed is 403. A 204 names the caller in the header X-User-Id.
        """
        if not access.passes_check(self.actor, query["permission"], query.get("company_id")):
            raise PermissionDenied
        return Response(status=204, headers={"X-User-Id": str(self.actor.id)})

    def refuse(self, refusal: Refusal) -> HttpResponse:
        # A proxy turns any answer but 2xx, 401 and 403 into a 500.
        if isinstance(refusal, ValidationFailed):
            refusal = PermissionDenied(str(refusal), **refusal.fields)
        return super().refuse(refusal)
