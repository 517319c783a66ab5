"""What all routes share: who is asking, parsing, safe retries, and the published schema."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from functools import partial, wraps
from typing import IO, Any

import msgspec
from django.http import HttpResponse, QueryDict
from django.urls import URLPattern, converters, path, register_converter
from django.utils.translation import gettext as _
from rest_framework import negotiation, parsers, renderers, viewsets
from rest_framework.exceptions import ParseError
from rest_framework.request import Request

from memberships import errors, limits
from memberships.access import Caller, Rights
from memberships.api import idempotency, openapi, problems
from memberships.api.fields import Input, Nothing
from memberships.auth.authentication import BearerAuthentication
from memberships.auth.permissions import ANYONE, USER, WITHOUT_ACCOUNT, Nobody, needing
from memberships.counters import count_conflict
from memberships.models import User

MAX_BODY_BYTES = 1024 * 1024

Data = dict[str, Any]
Handler = Callable[..., HttpResponse]


class _AnyCaseUuid(converters.UUIDConverter):
    regex = converters.UUIDConverter.regex.replace("a-f", "a-fA-F")


register_converter(_AnyCaseUuid, "id")


class _JsonParser(parsers.BaseParser):
    media_type = "application/json"
    _decoder = msgspec.json.Decoder(float_hook=Decimal)

    def parse(self, stream: IO[bytes], media_type: Any = None, parser_context: Any = None) -> Any:
        try:
            return self._decoder.decode(stream.read())
        except (ValueError, ArithmeticError, msgspec.DecodeError) as error:
            raise ParseError(_("The body is not valid JSON: %s") % error) from None
        except RecursionError:
            raise ParseError(_("The body is nested too deeply.")) from None


class _AlwaysJson(negotiation.DefaultContentNegotiation):
    def select_renderer(self, request: Any, renderers: Any, format_suffix: Any = None) -> Any:
        return renderers[0], renderers[0].media_type


class ApiViewSet(viewsets.ViewSet):
    authentication_classes = (BearerAuthentication,)
    permission_classes = (Nobody,)
    parser_classes: Sequence[type[parsers.BaseParser]] = (_JsonParser,)
    renderer_classes = (renderers.JSONRenderer,)
    content_negotiation_class = _AlwaysJson
    metadata_class = None
    max_body_bytes = MAX_BODY_BYTES

    rights: Rights
    """The caller's rights in the path's agency. Set only if the route needs a permission there."""

    @property
    def actor(self) -> Caller:
        assert isinstance(self.request.auth, Caller)
        return self.request.auth

    @property
    def account(self) -> User:
        """The caller's account, as it was when the request began."""
        assert isinstance(self.request.user, User)
        return self.request.user

    def perform_authentication(self, request: Request) -> None:
        """Defer authentication to the permission check, so an old token never blocks a sign-in."""

    def get_permissions(self) -> Sequence[Any]:
        if self.request.method is None or self.request.method.lower() not in self.action_map:
            return []  # There is no handler, and DRF answers 405.
        permission = getattr(getattr(self, self.action), "permission", None)
        return [permission] if permission else super().get_permissions()

    def handle_exception(self, exc: Exception) -> Any:
        if (refusal := problems.as_refusal(exc)) is None:
            raise exc
        return self.refuse(refusal)

    def refuse(self, refusal: errors.Refusal) -> HttpResponse:
        count_conflict(refusal)
        return problems.render(refusal)

    def read_body(self, shape: type[Input]) -> Data:
        length = self.request.META.get("CONTENT_LENGTH") or "0"
        if length.isdecimal() and int(length) > self.max_body_bytes:
            message = _("A body here may have at most %(limit)d bytes.")
            raise errors.TooLarge(message % {"limit": self.max_body_bytes})
        return _parse(shape, self.request.data if self.request.stream else {})

    @property
    def etags(self) -> list[str] | None:
        """The ETags in If-Match, or None if the header is absent or `*`.

        The `W/` prefix is dropped, since a proxy that compresses a response marks its ETag as weak.
        """
        header = self.request.headers.get("If-Match", "*").strip()
        tags = (tag.strip().removeprefix("W/").strip('"') for tag in header.split(","))
        return None if header == "*" else [f'"{tag}"' for tag in tags]


def endpoint(
    returns: Mapping[int, Any],
    *,
    needs: str = USER,
    body: type[Input] = Nothing,
    query: type[Input] = Nothing,
    refusals: Sequence[type[errors.Refusal]] = (),
    if_match: bool = False,
    only_reads: bool = False,
) -> Callable[[Handler], Handler]:
    """Declare a route once, for its checks and for its OpenAPI entry.

    `needs` is a kind of caller, or a permission in the path's company. The handler is given the
    path's ids, and the validated `body` and `query` if it names them. `only_reads` is for a POST
    that changes nothing.
    """

    def decorate(handler: Handler) -> Handler:
        is_stored = not (only_reads or needs in WITHOUT_ACCOUNT)
        wanted = inspect.signature(handler).parameters

        @wraps(handler)
        def handle(self: ApiViewSet, request: Request, **ids: Any) -> HttpResponse:
            parsed = {"query": _parse(query, _given_once(query, request.query_params))}
            if request.method not in ("GET", "HEAD"):
                parsed["body"] = self.read_body(body)
            call = partial(handler, self, **ids, **{n: parsed[n] for n in parsed if n in wanted})
            if request.method == "POST" and is_stored:
                if needs == USER and idempotency.HEADER in request.headers:
                    limits.count(limits.OUTCOMES_PER_USER, self.actor.id)
                return idempotency.once(request, self.actor, parsed, call)
            return call()

        handle.needs, handle.permission = needs, needing(needs, only_reads)  # type: ignore[attr-defined]
        return openapi.describe(handle, returns, needs, body, query, refusals, if_match, is_stored)

    return decorate


def route(pattern: str, viewset: type[ApiViewSet], **handlers: Any) -> URLPattern:
    """Return a URL pattern. `handlers` maps each HTTP method to the name of a viewset method."""
    view: Any = viewset.as_view(handlers)
    kinds = {getattr(viewset, name).needs for name in handlers.values()}
    view.needs = ANYONE if ANYONE in kinds else " or ".join(sorted(kinds))
    return path(pattern, view)


def _given_once(shape: type[Input], given: QueryDict) -> Data:
    """Return the query parameters, and refuse a repeated one unless `shape` takes it as a list.

    Django would silently keep only the last value.
    """
    found: Data = given.dict()
    for name, values in given.lists():
        if name in shape.repeatable:
            found[name] = values
        elif len(values) > 1:
            raise errors.ValidationFailed.on(name[:100], _("Give this parameter only once."))
    return found


def _parse(shape: type[Input], data: Any) -> Data:
    if shape is Nothing and data == {}:
        return {}
    serializer = shape(data=data)
    serializer.is_valid(raise_exception=True)
    return serializer.validated_data
