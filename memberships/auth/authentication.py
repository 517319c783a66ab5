from rest_framework.authentication import BaseAuthentication
from rest_framework.request import Request

from memberships.auth import agency_keys, credentials, oidc, tokens
from memberships.auth.principals import AgencyProgram, Person, Principal, Service
from memberships.errors import NotAuthenticated
from memberships.models import User


def identify(authorization: str, find: tokens.FindUser = tokens.find_user) -> Principal:
    """Whose Authorization header this is. It raises `NotAuthenticated` if it is nobody's."""
    scheme, _space, bearer = authorization.strip().partition(" ")
    if scheme.lower() != "bearer":
        raise NotAuthenticated
    if bearer.startswith(credentials.SERVICE_PREFIX):
        return Service(credentials.find(bearer))
    if bearer.startswith(agency_keys.PREFIX):
        return AgencyProgram(agency_keys.find(bearer))
    if oidc.has_issued(bearer):
        return Person(oidc.owner(bearer))
    return Person(tokens.owner(bearer, find))


class BearerAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[User | None, Principal] | None:
        if "Authorization" not in request.headers:
            return None
        caller = identify(request.headers["Authorization"])
        return caller.user if isinstance(caller, Person) else None, caller
