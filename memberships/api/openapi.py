"""Turns what `endpoint` declares into OpenAPI, with an example of every error code."""

from collections.abc import Mapping, Sequence
from typing import Any

from drf_spectacular.openapi import AutoSchema
from drf_spectacular.utils import OpenApiExample, OpenApiParameter, OpenApiResponse, extend_schema
from rest_framework import serializers

from memberships import errors
from memberships.api import idempotency, problems
from memberships.api.fields import Input, Nothing, Output
from memberships.auth.permissions import ANYONE
from memberships.errors import Refusal


class LiveProcess(Output):
    id = serializers.UUIDField()
    kind = serializers.CharField()
    title = serializers.CharField()


class Problem(Output):
    type = serializers.CharField()
    title = serializers.CharField()
    status = serializers.IntegerField()
    detail = serializers.CharField()
    code = serializers.CharField(help_text="Stable. The texts follow Accept-Language.")
    errors = serializers.DictField(  # type: ignore[assignment]
        child=serializers.ListField(child=serializers.CharField()), required=False
    )
    processes = LiveProcess(many=True, required=False)
    choices = serializers.ListField(child=serializers.UUIDField(), required=False)
    allowed_at = serializers.DateTimeField(required=False)
    unknown_permission = serializers.CharField(required=False)
    retry_after = serializers.IntegerField(required=False, help_text="In seconds.")


def describe(
    handler: Any,
    returns: Mapping[int, Any],
    needs: str,
    body: type[Input],
    query: type[Input],
    refusals: Sequence[type[Refusal]],
    if_match: bool,
    is_stored: bool,
) -> Any:
    parameters: list[Any] = [] if query is Nothing else [query]
    if if_match:
        about = "A membership's ETag. If it is stale, the answer is 409."
        parameters.append(OpenApiParameter("If-Match", str, "header", description=about))
    summary, _, description = (handler.__doc__ or "").partition("\n")
    handler = extend_schema(
        summary=summary.rstrip("."),
        description=f"{' '.join(description.split())}\n\nNeeds: {needs}.".strip(),
        request=None if body is Nothing else body,
        parameters=parameters,
        responses=dict(returns),
        auth=[{}] if needs == ANYONE else [{"bearer": []}],  # type: ignore[list-item]
    )(handler)

    class Schema(handler.kwargs["schema"]):  # type: ignore[name-defined]
        """Adds the parts that depend on the HTTP method, which only the routes know."""

        @property
        def is_idempotent(self) -> bool:
            return self.method == "POST" and is_stored

        def get_override_parameters(self) -> list[Any]:
            key = OpenApiParameter(
                idempotency.HEADER, str, "header", pattern=idempotency.KEY_PATTERN
            )
            return [*super().get_override_parameters(), *([key] if self.is_idempotent else [])]

        def get_response_serializers(self) -> dict[Any, Any]:
            possible = [
                *refusals,
                errors.ValidationFailed,
                errors.Unavailable,
                errors.InternalError,
            ]
            if needs != ANYONE:
                possible += [errors.NotAuthenticated, errors.PermissionDenied, errors.NotFound]
            if self.method != "GET":
                possible += [
                    errors.RequestTimeout,
                    errors.TooLarge,
                    errors.UnsupportedMediaType,
                    errors.ConcurrencyConflict,
                ]
            if needs == ANYONE or self.method != "GET":
                possible.append(errors.TooManyRequests)
            if self.is_idempotent:
                possible += [errors.IdempotencyKeyInFlight, errors.IdempotencyKeyReused]
            return {**returns, **_problem_responses([*possible, errors.MethodNotAllowed])}

    handler.kwargs["schema"] = Schema
    return handler


class RouteSchema(AutoSchema):
    """Names each operation after its handler, and groups them by viewset."""

    def get_tags(self) -> list[str]:
        return [type(self.view).__name__.removesuffix("ViewSet")]

    def get_operation_id(self) -> str:
        return f"{self.get_tags()[0]}_{self.view.action}"  # type: ignore[attr-defined]

    def _is_list_view(self, serializer: Any = None) -> bool:
        return False  # Each list declares its own page.


def _problem_responses(refusals: Sequence[type[Refusal]]) -> dict[tuple[int, str], Any]:
    responses = {}
    for status in sorted({refusal.status for refusal in refusals}):
        these = [refusal for refusal in dict.fromkeys(refusals) if refusal.status == status]
        responses[status, problems.CONTENT_TYPE] = OpenApiResponse(
            Problem,
            description=", ".join(refusal.code for refusal in these),
            examples=[
                OpenApiExample(
                    refusal.code, problems.describe(refusal()), media_type=problems.CONTENT_TYPE
                )
                for refusal in these
            ],
        )
    return responses


def close_request_bodies(result: dict[str, Any], **kwargs: Any) -> dict[str, Any]:
    """Mark request bodies as allowing no unknown field, a rule that the generator cannot see."""
    for name, schema in result["components"]["schemas"].items():
        if name.endswith("Request"):
            schema["additionalProperties"] = False
    return result
