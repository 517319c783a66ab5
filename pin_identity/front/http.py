"""The few ASGI helpers that the front needs."""

import io
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from django.core.handlers.asgi import ASGIRequest
from django.utils import translation

from memberships.auth import clients
from memberships.errors import Refusal
from pin_identity.middleware import failures

Scope = dict[str, Any]
Message = dict[str, Any]
Headers = list[tuple[bytes, bytes]]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]

FRAMING = (b"content-length", b"transfer-encoding")


def headers_of(scope: Scope) -> dict[bytes, bytes]:
    """Return the request's headers, joining the values of a repeated one as Django does."""
    found: dict[bytes, bytes] = {}
    for name, value in scope["headers"]:
        found[name] = found[name] + b"," + value if name in found else value
    return found


def address_of(scope: Scope) -> str:
    forwarded = headers_of(scope).get(b"x-forwarded-for", b"").decode("latin-1")
    peer, _port = scope.get("client") or ("", 0)
    return clients.address_in({"HTTP_X_FORWARDED_FOR": forwarded, "REMOTE_ADDR": peer})


def parent(headers: Mapping[bytes, bytes]) -> str:
    """Return the caller's W3C `traceparent` header, or an empty string."""
    return headers.get(b"traceparent", b"").decode("latin-1")


def without_body(scope: Scope, receive: Receive) -> tuple[Scope, Receive]:
    """Return the scope and `receive` of the same request with no body.

    A proxy may pass on a request's body, or only its length. An access check reads neither.
    """
    unread: list[Message] = [{"type": "http.request"}]

    async def receive_none() -> Message:
        if unread:
            return unread.pop()
        while (message := await receive())["type"] == "http.request":
            pass
        return message

    headers = [(name, value) for name, value in scope["headers"] if name not in FRAMING]
    return {**scope, "headers": headers}, receive_none


def encoded(headers: Mapping[str, str]) -> Headers:
    return [(name.lower().encode(), value.encode()) for name, value in headers.items()]


async def respond(send: Send, status: int, headers: Headers, body: bytes = b"") -> None:
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})


async def refuse(scope: Scope, send: Send, refusal: Refusal, trace_id: str) -> None:
    """Send a refusal in the same words as Django would, and in the caller's language."""
    # Django fails on some queries and content types, and neither matters to the answer.
    headers = [(name, value) for name, value in scope["headers"] if name != b"content-type"]
    request = ASGIRequest({**scope, "query_string": b"", "headers": headers}, io.BytesIO())
    with translation.override(translation.get_language_from_request(request)):
        response = failures.answer(request, refusal)
    more = {"Content-Length": str(len(response.content)), "X-Trace-Id": trace_id}
    await respond(
        send, response.status_code, encoded({**response.headers, **more}), response.content
    )
