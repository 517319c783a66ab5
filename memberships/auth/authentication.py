from contextlib import suppress
from dataclasses import replace

from django.db.models.expressions import RawSQL
from django.http import HttpRequest
from rest_framework.authentication import BaseAuthentication
from rest_framework.request import Request

from memberships.access import PLATFORM_READER, Caller, KeyKind
from memberships.auth import agency_keys, credentials, oidc, tokens
from memberships.errors import NotAuthenticated
from memberships.events import receipts
from memberships.models import User


def bearer_in(authorization: str) -> str:
    scheme, _space, bearer = authorization.strip().partition(" ")
    if scheme.lower() != "bearer":
        raise NotAuthenticated
    return bearer


def identify(authorization: str, *conditions: RawSQL) -> tuple[User | None, Caller]:
    """Return the user and the caller for an Authorization header, or raise `NotAuthenticated`."""
    bearer = bearer_in(authorization)
    if bearer.startswith(credentials.SERVICE_PREFIX):
        credential = credentials.find(bearer, *conditions)
        if credential.only_metrics:
            return None, replace(PLATFORM_READER, key=KeyKind.METRICS)
        caller = Caller.of(credential.actor) if credential.actor else PLATFORM_READER
        caller = replace(caller, is_source=credential.is_source)
        if credential.confirms:
            caller = replace(caller, confirms_as=receipts.service_key(credential.id))
        return credential.actor, caller
    if bearer.startswith(agency_keys.PREFIX):
        key = agency_keys.find(bearer, *conditions)
        return key.actor, replace(Caller.of(key.actor), can_write=key.can_write)
    if oidc.is_from_outside(bearer):
        if conditions:  # A token's first use writes rows before any query could check them.
            raise NotAuthenticated
        return oidc.owner(bearer)
    user = tokens.owner(bearer, *conditions)
    return user, Caller.of(user)


def identify_early(request: HttpRequest, condition: RawSQL) -> bool:
    """Try to authenticate an API request with a query that also checks `condition`.

    Return whether both passed. The identity is kept on the request for `BearerAuthentication`.
    """
    if not request.path.startswith("/api/v1/"):
        return False
    with suppress(NotAuthenticated):
        identity = identify(request.META.get("HTTP_AUTHORIZATION", ""), condition)
        request.identity = identity  # type: ignore[attr-defined]
    return hasattr(request, "identity")


class BearerAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[User | None, Caller] | None:
        header = request.META.get("HTTP_AUTHORIZATION")
        return None if header is None else getattr(request, "identity", None) or identify(header)
