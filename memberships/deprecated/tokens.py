"""Deprecated: see `memberships.auth`."""

from memberships import access
from memberships.auth.authentication import identify
from memberships.auth.credentials import SERVICE_PREFIX, digest
from memberships.auth.principals import Service
from memberships.auth.tokens import AnyToken, issue, revoke, revoke_all, rotate
from memberships.models import ServiceCredential, User

__all__ = [
    "SERVICE_PREFIX",
    "AnyToken",
    "digest",
    "holder",
    "issue",
    "require_reader",
    "revoke",
    "revoke_all",
    "rotate",
]


def holder(authorization: str) -> User | ServiceCredential:
    caller = identify(authorization)
    return caller.credential if isinstance(caller, Service) else caller.actor


def require_reader(caller: User | ServiceCredential) -> None:
    if isinstance(caller, User):
        access.require_operator(caller)
