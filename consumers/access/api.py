from typing import Any
from uuid import UUID

from rest_framework.response import Response

from consumers.access.models import EffectiveRights
from memberships import access
from memberships.api.base import ApiViewSet, Data, endpoint, route
from memberships.api.fields import Id, Input, Text
from memberships.errors import PermissionDenied, ValidationFailed
from memberships.vocabulary import MANAGER_ROLES


class Question(Input):
    permission = Text(max_length=100)
    company_id = Id(required=False, help_text="Omit it to ask about the platform at large.")


def allows(user: access.Actor, permission: str, company_id: UUID | None) -> bool:
    """Roles come from events. Whether they are withheld is read live, as it turns on the clock."""
    if (rights := EffectiveRights.objects.filter(user_id=user.id).first()) is None:
        return False
    if company_id and str(company_id) in rights.withheld_in:
        return permission in access.permissions(user, company_id)
    is_held = rights.allows(permission, company_id)
    is_manager = any(
        role in MANAGER_ROLES for role, held_in in rights.roles if held_in == str(company_id)
    )
    if is_held and company_id and is_manager and user.is_single_factor:
        return permission in access.permissions(user, company_id)
    return is_held and not (company_id and access.is_withheld(user.id, company_id))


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
