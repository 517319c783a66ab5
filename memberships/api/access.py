import logging
from dataclasses import replace
from typing import Any, NoReturn
from urllib.parse import quote
from uuid import UUID

import msgspec
from django.conf import settings
from django.http import HttpResponse
from django.utils.translation import gettext as _
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers
from rest_framework.response import Response

from memberships import access, queries
from memberships.api.base import ApiViewSet, Data, endpoint
from memberships.api.fields import ExternalId, Id, Input, Output, Text
from memberships.auth.permissions import READER
from memberships.errors import PermissionDenied, Refusal, ValidationFailed
from memberships.models import Company, Office, User

logger = logging.getLogger(__name__)

CHECK_PATH, FORWARD_PATH = "/api/v1/access/check", "/api/v1/access/forward"
CHECKING_PATHS = (CHECK_PATH, FORWARD_PATH)
MOST_CHECKS = 10_000


class _InAgency(Input):
    permission = Text(max_length=100)
    company_id = Id(required=False, help_text="Omit it to ask about the platform at large.")
    company_external_id = ExternalId(required=False, help_text="In place of companyId.")


class Question(_InAgency):
    office_id = Id(required=False, help_text="Of that agency. Its head holds `identity.users.*`.")

    def validate(self, attrs: Data) -> Data:
        if attrs.keys() >= {"company_id", "company_external_id"}:
            raise serializers.ValidationError(_one_agency())
        return attrs


def _one_agency() -> str:
    return _("Give companyId or companyExternalId, and not both.")


def _unknown(permission: str) -> str:
    return _("The permission “%s” is unknown. PIN_PERMISSIONS does not declare it.") % permission


def headers_of_yes(
    caller: access.Caller, user: User, held: access.Holding, place: queries.Place | None
) -> dict[str, str]:
    """Return the headers of an allowed access check.

    They name an agency only if the caller may work there.
    """
    roles = sorted(held.counting_for(caller)) if held.in_agency else []
    company_id, external_id, office_id = place if place and roles else (None, None, None)
    return {
        "X-User-Id": str(caller.id),
        "X-User-External-Id": quote(user.external_id or "", safe=""),
        "X-Company-Id": str(company_id or ""),
        "X-Company-External-Id": quote(external_id or "", safe=""),
        "X-Office-Id": str(office_id or ""),
        "X-Roles": ",".join(roles),
        "Cache-Control": "no-store",
    }


class OneCheck(_InAgency):
    user_id = Id(required=False)
    user_external_id = ExternalId(required=False, help_text="In place of userId.")


@extend_schema_field(OneCheck(many=True))
class _Checks(serializers.Field):
    """A list of access checks, parsed by msgspec.

    A serializer for each of thousands of checks would take most of a second.
    """

    def to_internal_value(self, data: Any) -> list[access.Check]:
        if not isinstance(data, list) or len(data) > MOST_CHECKS:
            raise serializers.ValidationError(_("Give a list of at most %d checks.") % MOST_CHECKS)
        checks = []
        for number, given in enumerate(data):
            try:
                checks.append(self._read(given))
            except msgspec.ValidationError as error:
                raise serializers.ValidationError({str(number): [str(error)[:300]]}) from None
        return checks

    def _read(self, given: Any) -> access.Check:
        for name in ("userExternalId", "companyExternalId") if isinstance(given, dict) else ():
            if given.get(name) is not None:
                given[name] = ExternalId.read(given[name]) or self._refuse(
                    f"{name}: {ExternalId.fault()}"
                )
        check = msgspec.convert(given, access.Check)
        if bool(check.user_id) == bool(check.user_external_id):
            self._refuse(_("Give userId or userExternalId, and not both."))
        if check.company_id and check.company_external_id:
            self._refuse(_one_agency())
        if not access.is_known(check.permission):
            self._refuse(_unknown(check.permission[:100]))
        return check

    def _refuse(self, message: str) -> NoReturn:
        raise msgspec.ValidationError(message)


class Checks(Input):
    checks = _Checks()


class Answers(Output):
    results = serializers.ListField(child=serializers.BooleanField())


class AgencyAccess(Output):
    company_id = serializers.UUIDField()
    company_external_id = serializers.CharField(allow_null=True)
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
        return _access_of(queries.user(user_id))

    @endpoint({200: UserAccess})
    def own(self) -> Response:
        """The caller's own roles and permissions in each agency, as they count now."""
        return _access_of(self.account)

    @endpoint({204: None}, query=Question)
    def check(self, query: Data) -> Response:
        """Whether the caller holds a permission now, for a reverse proxy's auth subrequest.

        It answers any method alike. Whatever is unknown or malformed is 403. A 204 has the headers
        X-User-Id, X-User-External-Id, X-Company-Id, X-Company-External-Id, X-Office-Id and X-Roles.
        """
        office_id = query.pop("office_id", None)
        if not access.is_known(permission := query["permission"]):
            logger.warning("The permission %r is unknown: PIN_PERMISSIONS lacks it.", permission)
            raise PermissionDenied(_unknown(permission), unknownPermission=permission)
        return self._answer(access.Question(**query), office_id)

    @endpoint({204: None})
    def forward(self) -> Response:
        """Check access for the request that X-Forwarded-Method and X-Forwarded-Uri describe.

        It answers as /access/check does. PIN_ROUTES says which permission the request needs, and a
        request that matches none of its routes is 403.
        """
        if access.has_misleading_header("\n".join(self.request.headers)):
            raise access.ambiguous()
        told = (self.request.headers.get(f"X-Forwarded-{name}", "") for name in ("Method", "Uri"))
        return self._answer(access.question_for(*told))

    def _answer(self, asked: access.Question, office_id: UUID | None = None) -> Response:
        place, held = queries.place_of(self.actor.id, asked), access.Holding((), in_agency=True)
        company_id = place.company_id if place else None
        if place or not asked.is_in_agency:
            held = access.holding_of(self.actor.id, company_id)
        if not held.passes_check(self.actor, asked.permission, office_id):
            raise PermissionDenied
        if office_id and not Office.objects.filter(id=office_id, company=company_id).exists():
            raise PermissionDenied
        return Response(status=204, headers=headers_of_yes(self.actor, self.account, held, place))

    def refuse(self, refusal: Refusal) -> HttpResponse:
        # A proxy turns any answer but 2xx, 401 and 403 into a 500.
        if isinstance(refusal, ValidationFailed) and self.action == "check":
            refusal = PermissionDenied(str(refusal), **refusal.fields)
        return super().refuse(refusal)


def _access_of(user: User) -> Response:
    at_best = replace(access.Caller.of(user), has_second_factor=True)
    holdings = access.holdings_of(user.id)
    external_ids = dict(Company.objects.filter(id__in=holdings).values_list("id", "external_id"))
    agencies = [
        {
            "company_id": company_id,
            "company_external_id": external_ids[company_id],
            "roles": sorted(held.roles),
            "permissions": sorted(
                p for p in held.permissions(at_best) if held.passes_check(at_best, p)
            ),
            "office_ids": held.office_ids,
            "requires_second_factor": held.needs_second_factor,
        }
        for company_id, held in holdings.items()
    ]
    return Response(UserAccess({"agencies": agencies}).data)


class BulkAccessViewSet(ApiViewSet):
    max_body_bytes = settings.MAX_BODY_BYTES

    @endpoint({200: Answers}, needs=READER, body=Checks, only_reads=True)
    def checks(self, body: Data) -> Response:
        """Up to 10,000 checks, answered in their order and from one moment.

        An unknown user or agency gives false. A manager's role counts as it would in a sign-in
        with a second factor.
        """
        return Response({"results": access.check_all(body["checks"])})
