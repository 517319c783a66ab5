"""Every error as an RFC 9457 problem."""

from collections.abc import Iterator
from typing import Any

import msgspec
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _
from django.views.decorators.csrf import csrf_exempt
from rest_framework import exceptions

from memberships import errors
from memberships.errors import Refusal

CONTENT_TYPE = "application/problem+json"
_RETRY_SECONDS = 5


def describe(refusal: Refusal) -> dict[str, Any]:
    return {
        "type": f"urn:pin:problem:{refusal.code}",
        "title": str(refusal.title),
        "status": refusal.status,
        "detail": str(refusal),
        "code": refusal.code,
        **refusal.fields,
    }


def render(refusal: Refusal) -> HttpResponse:
    body = msgspec.json.encode(describe(refusal))
    response = HttpResponse(body, CONTENT_TYPE, refusal.status, headers=retry_after(refusal))
    if refusal.status == 401:
        response["WWW-Authenticate"] = refusal.challenge
    return response


def retry_after(refusal: Refusal) -> dict[str, str]:
    if "retryAfter" in refusal.fields or refusal.status == 503:
        return {"Retry-After": str(refusal.fields.get("retryAfter", _RETRY_SECONDS))}
    return {}


def as_refusal(error: Exception) -> Refusal | None:
    """Return the refusal that matches an exception, or None if it is a server error."""
    match error:
        case Refusal():
            return error
        case exceptions.ValidationError():
            fields = dict(_by_field(error.detail, ""))
            detail = " ".join(f"{name}: {' '.join(texts)}" for name, texts in fields.items())
            return errors.ValidationFailed(detail, errors=fields)
        case exceptions.NotAuthenticated():
            return errors.NotAuthenticated()
        case exceptions.PermissionDenied():
            return errors.PermissionDenied()
        case exceptions.ParseError():
            return errors.ValidationFailed.on("body", str(error.detail))
        case exceptions.MethodNotAllowed():
            return errors.MethodNotAllowed()
        case exceptions.UnsupportedMediaType():
            return errors.UnsupportedMediaType(str(error.detail))
    return None


@csrf_exempt
def no_such_route(request: HttpRequest) -> HttpResponse:
    message = _("There is no such route. Ids in a path are UUIDs, and no path ends in a slash.")
    return render(errors.NotFound(message))


def _by_field(detail: Any, path: str) -> Iterator[tuple[str, list[str]]]:
    """Flatten nested errors, yielding each field's under a name such as `handover.0.processId`."""
    if isinstance(detail, list) and detail and isinstance(detail[0], str):
        yield path or "body", [str(text) for text in detail]
        return
    for name, inner in detail.items() if isinstance(detail, dict) else enumerate(detail):
        step = "" if name == "non_field_errors" else str(name)
        yield from _by_field(inner, ".".join(filter(None, [path, step])))
