from typing import Any

from rest_framework.response import Response

from consumers.access.rule import allows
from memberships.api.base import ApiViewSet, Data, endpoint, route
from memberships.api.fields import Id, Input, Text
from memberships.errors import PermissionDenied, ValidationFailed


class Question(Input):
    permission = Text(max_length=100)
    company_id = Id(required=False, help_text="Omit it to ask about the platform at large.")


class AccessViewSet(ApiViewSet):
    @endpoint({204: None}, query=Question)
    def check(self, query: Data) -> Response:
        """Whether the caller holds a permission, for a reverse proxy's auth subrequest.

        It answers from events, so it may lag. Whatever is unknown or malformed is 403. A 204
        names the caller in the header X-User-Id.
        """
        if not allows(self.actor, query["permission"], query.get("company_id")):
            raise PermissionDenied
        return Response(status=204, headers={"X-User-Id": str(self.actor.id)})

    def refuse(self, refusal: Any) -> Any:
        # A proxy turns any answer but 2xx, 401 and 403 into a 500.
        if isinstance(refusal, ValidationFailed):
            refusal = PermissionDenied(str(refusal), **refusal.fields)
        return super().refuse(refusal)


urlpatterns = [route("v1/access/check", AccessViewSet, get="check")]
