"""`PIN_ROUTES`: which permission a request to one of the platform's services needs.

A proxy sends PIN the request's method and address, and the service then reads that address by its
own rules. So an address that two programs could read differently is refused.
"""

import re
import unicodedata
from functools import cache
from typing import Any, NamedTuple
from urllib.parse import unquote, unquote_to_bytes
from uuid import UUID

import msgspec
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.signals import setting_changed
from django.dispatch import receiver
from django.utils.translation import gettext as _

from memberships.access.rights import is_known, needs_agency
from memberships.errors import PermissionDenied

_BY_ID, _BY_EXTERNAL_ID = "{companyId}", "{companyExternalId}"
_PLAIN_PATH = re.compile(r"(?:/[\w-]+)*/?", re.ASCII)
_BAD_ESCAPE = re.compile(r"%(?![0-9a-fA-F]{2})")
_MOST_DECODINGS = 3
_OWN_HEADER = "x.(?:roles|office.id|(?:user|company)(?:.external)?.id)"
_MISLEADING_HEADER = re.compile(
    rf"^(?:(?![a-z-]*$){_OWN_HEADER}|x.http.method(?:.override)?|x.method.override)$",
    re.IGNORECASE | re.MULTILINE,
)
UUID_PATTERN = "[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"


class Question(NamedTuple):
    """What a check asks about its caller. It names an agency by at most one of its ids."""

    permission: str
    company_id: UUID | None = None
    company_external_id: str | None = None

    @property
    def is_in_agency(self) -> bool:
        return bool(self.company_id or self.company_external_id)


class _Declared(msgspec.Struct, forbid_unknown_fields=True):
    path: str
    permission: str
    methods: list[str] | None = None


class _Route:
    def __init__(self, declared: _Declared) -> None:
        self.permission, self.segments = declared.permission, _segments(declared.path)
        methods = {method.upper() for method in declared.methods or ()}
        self.methods = methods | {"HEAD"} if "GET" in methods else methods
        places = list(enumerate(self.segments))
        self.agency_at = next((at for at, s in places if s in (_BY_ID, _BY_EXTERNAL_ID)), None)
        self.words = [(at, word) for at, word in places if at != self.agency_at]
        self._loose_words = [(at, f"{_loosely(word)}.") for at, word in self.words]

    def takes(self, segments: list[str]) -> bool:
        return all(segments[at] == word for at, word in self.words)

    def may_take(self, method: str, loose: list[str]) -> bool:
        """Return whether a lenient server might match the request to this route.

        Some servers read `listings.json` as `listings`, so an extension is ignored.
        """
        if len(loose) < len(self.segments) or (self.methods and method not in self.methods):
            return False
        return all(f"{loose[at]}.".startswith(word) for at, word in self._loose_words)

    def question(self, segments: list[str]) -> Question:
        if self.agency_at is None:
            return Question(self.permission)
        named = segments[self.agency_at]
        if self.segments[self.agency_at] == _BY_EXTERNAL_ID:
            return Question(self.permission, company_external_id=named)
        if not re.fullmatch(UUID_PATTERN, named):
            raise PermissionDenied
        return Question(self.permission, UUID(named))


def has_misleading_header(names: str) -> bool:
    """Return whether any of these header names, given one to a line, could mislead a service.

    A service might mistake one, such as `X_User_Id`, for a header that PIN sets, or read the
    request's method from it.
    """
    return bool(_MISLEADING_HEADER.search(names))


def question_for(method: str, uri: str) -> Question:
    """Return the permission, and any agency, that `PIN_ROUTES` gives for a forwarded request.

    Raise `PermissionDenied` if the request is malformed or ambiguous, or matches no route. `uri` is
    a header's value, with one character for each byte.
    """
    (path, _mark, query), method = uri.partition("?"), method.upper()
    if not (path.startswith("/") and method.replace("-", "").isalpha()):
        raise PermissionDenied(_("Send X-Forwarded-Method and X-Forwarded-Uri, once each."))
    if method not in ("GET", "HEAD") and re.search(r"(?:^|[&;])[ +]*[_.]method\b", unquote(query)):
        raise ambiguous()  # Rails and Laravel would take that parameter for the method.
    if _PLAIN_PATH.fullmatch(path):
        exact, loose = _segments(path), _segments(path.lower())
    else:
        exact, loose = _read_both_ways(path)
    for route in _routes():
        if route.may_take(method, loose):
            if not route.takes(exact):
                raise ambiguous()
            return route.question(exact)
    raise PermissionDenied(_("No entry of PIN_ROUTES matches this request."))


def _read_both_ways(path: str) -> tuple[list[str], list[str]]:
    """Return a path's segments as the standard reads them, and as the most lenient server would."""
    if "#" in path or _BAD_ESCAPE.search(path):
        raise ambiguous()
    try:
        exact = [unquote_to_bytes(each.encode("latin-1")).decode() for each in _segments(path)]
    except UnicodeError:
        raise ambiguous() from None
    decoded, matched = list(map(_fully_decoded, exact)), _depth()
    for at, segment in enumerate(decoded):
        parts = re.split(r"[/\\]", segment)
        stems = list(map(_loosely, parts))
        has_dots = any(stem and not stem.strip(". ") for stem in stems)
        moves_the_rest = at < matched and (len(parts) > 1 or not stems[0])
        if has_dots or moves_the_rest or any(unicodedata.category(c) == "Cc" for c in segment):
            raise ambiguous()
    return exact, list(map(_loosely, decoded))


def _fully_decoded(segment: str) -> str:
    for _round in range(_MOST_DECODINGS):
        before, segment = segment, unquote(unicodedata.normalize("NFKC", segment))
        if segment == before:
            return segment
    raise ambiguous()


def _loosely(segment: str) -> str:
    """Strip a segment of what servers may ignore: case, outer spaces and parameters after `;`."""
    return re.split("[;?#]", segment)[0].strip().upper().casefold()


def _segments(path: str) -> list[str]:
    return path.removesuffix("/").split("/")[1:]


def ambiguous() -> PermissionDenied:
    return PermissionDenied(_("A service could read this request in more than one way."))


@cache
def _routes() -> list[_Route]:
    return list(map(_checked, _as_declared()))


def _depth() -> int:
    """How many of a path's segments any route looks at."""
    return max((len(route.segments) for route in _routes()), default=0)


@receiver(setting_changed)
def _forget_routes(**kwargs: Any) -> None:
    _routes.cache_clear()


def check_routes() -> None:
    """Validate `PIN_ROUTES`, at start-up."""
    _routes()


def _as_declared() -> list[_Declared]:
    try:
        return msgspec.json.decode(settings.PIN_ROUTES, type=list[_Declared])
    except msgspec.DecodeError as error:
        example = '[{"path": "/me", "permission": "identity.signed-in"}]'
        raise ImproperlyConfigured(f"PIN_ROUTES must be JSON like {example}: {error}") from None


def _checked(declared: _Declared) -> _Route:
    route, fault = _Route(declared), ""
    if not declared.path.startswith("/") or not all(word for _at, word in route.words):
        fault = "must begin with / and have no empty segment"
    elif any(re.search(r"[{}*%?]", word) for _at, word in route.words):
        fault = f"may have only plain words, and one {_BY_ID} or {_BY_EXTERNAL_ID}"
    elif declared.methods == [] or not all(m.replace("-", "").isalpha() for m in route.methods):
        fault = 'must have `methods` like ["GET", "POST"], or leave that out'
    elif not is_known(route.permission):
        fault = f"needs {route.permission}, which PIN_PERMISSIONS does not declare"
    elif route.agency_at is None and needs_agency(route.permission):
        fault = f"needs {route.permission}, which is held in an agency, and names none"
    if fault:
        raise ImproperlyConfigured(f"In PIN_ROUTES, the path {declared.path!r} {fault}.")
    return route
