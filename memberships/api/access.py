import logging
from dataclasses import replace
from uuid import UUID

from django.http import HttpResponse
from django.utils.translation import gettext as _
from rest_framework import serializers
from rest_framework.response import Response

from memberships import access, queries
from memberships.api.base import ApiViewSet, Data, endpoint
from memberships.api.fields import Id, Input, Output, Text
from memberships.auth.permissions import READER
from memberships.errors import PermissionDenied, Refusal, ValidationFailed
from memberships.models import Office

logger = logging.getLogger(__name__)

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


class AgencyAccess(Output):
    company_id = serializers.UUIDField()
    roles = serializers.ListField(child=serializers.CharField())
    permissions = serializers.ListField(child=serializers.CharField())
    office_ids = serializers.ListField(child=serializers.UUIDField(), help_text="For office_head.")
    requires_second_factor = serializers.BooleanField(
        help_text="A manager's role there counts only in a sign-in that had one."
    )


class UserAccess(Output):
    agencies = AgencyAccess(many=True)


class AccessViewSet(ApiViewSet):
    @endpoint({200: UserAccess}, needs=READER)
    def of_user(self, user_id: UUID) -> Response:
        """A user's roles and permissions in each agency, as they count now."""
        user = queries.user(user_id)
        at_best = replace(access.Caller.of(user), has_second_factor=True)
        agencies = [
            {
                "company_id": company_id,
                "roles": sorted(held.roles),
                "permissions": sorted(
                    p for p in held.permissions(at_best) if held.passes_check(at_best, p)
                ),
                "office_ids": held.office_ids,
                "requires_second_factor": held.needs_second_factor,
            }
            for company_id, held in access.holdings_of(user.id).items()
        ]
        return Response(UserAccess({"agencies": agencies}).data)

    @endpoint({204: None}, query=Question)
    def check(self, query: Data) -> Response:
        """Whether the caller holds a permission now, for a reverse proxy's auth subrequest.

        Whatever is unknown or malformed is 403. A 204 names the caller in the header X-User-Id
        and, with a companyId, their roles there in X-Roles and any office of theirs in X-Office-Id.
        """
        company_id, office_id = query.get("company_id"), query.get("office_id")
        if not access.is_known(permission := query["permission"]):
            logger.warning("The permission %r is unknown: PIN_PERMISSIONS lacks it.", permission)
            message = _("The permission “%s” is unknown. PIN_PERMISSIONS does not declare it.")
            raise PermissionDenied(message % permission, unknownPermission=permission)
        held = access.holding_of(self.actor.id, company_id)
        if not held.passes_check(self.actor, permission, office_id):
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
