"""Parses a request to `/access/check` or `/access/forward` into a `Question`.

A result of None leaves the request to the ordinary view.
"""

import re
from functools import lru_cache
from urllib.parse import parse_qsl
from uuid import UUID

from memberships import access
from memberships.access import Question
from memberships.api.fields import ExternalId
from memberships.errors import Refusal
from pin_identity.front.http import Scope

_METHOD, _URI = b"x-forwarded-method", b"x-forwarded-uri"
_LONGEST_QUERY = 1024


def of_check(query: bytes) -> Question | None:
    return _parsed(query) if len(query) <= _LONGEST_QUERY else None


@lru_cache(maxsize=10_000)
def _parsed(query: bytes) -> Question | None:
    try:
        pairs = parse_qsl(query.decode(), keep_blank_values=True, errors="strict")
    except ValueError:
        return None
    given = dict(pairs)
    permission = given.pop("permission", "")
    if len(pairs) != len(given) + 1 or not access.is_known(permission):
        return None
    match list(given.items()):
        case []:
            return Question(permission)
        case [("companyId", id_)] if re.fullmatch(access.UUID_PATTERN, id_):
            return Question(permission, UUID(id_))
        case [("companyExternalId", id_)] if ExternalId.read(id_):
            return Question(permission, company_external_id=id_)
    return None


def of_forward(headers: dict[bytes, bytes]) -> Question | None:
    method, uri = headers.get(_METHOD, b""), headers.get(_URI, b"")
    try:
        return access.question_for(method.decode("latin-1"), uri.decode("latin-1"))
    except Refusal:
        return None


def without_doubtful_uri(scope: Scope, headers: dict[bytes, bytes]) -> Scope:
    """Remove `X-Forwarded-Uri` if it is repeated, or if any header could mislead a service.

    The view then refuses the request for having no address. It could not see by itself that the
    header came twice, or see a header with an underscore in its name.
    """
    is_repeated = len(headers) < len(scope["headers"]) and (
        sum(name == _URI for name, _value in scope["headers"]) > 1
    )
    if not (is_repeated or access.has_misleading_header(b"\n".join(headers).decode("latin-1"))):
        return scope
    headers.pop(_URI, None)
    return {**scope, "headers": [each for each in scope["headers"] if each[0] != _URI]}
