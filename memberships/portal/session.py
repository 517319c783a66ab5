"""Who is signed in to the portal. It is not Django's sign-in, so it never opens the back-office."""

from django.http import HttpRequest
from django.utils.crypto import constant_time_compare

from memberships.auth.sessions import PORTAL_USER
from memberships.models import User
from memberships.pages import oidc_session

_HASH = "me_hash"
PHONE = "join_phone"
"""The session key for the number that a sign-in code has been sent to."""
NEW_PHONE = "new_phone"
"""The session key for the number that the signed-in person is changing to."""


def person(request: HttpRequest) -> User | None:
    user = (
        User.objects.filter(id=request.session[PORTAL_USER]).first()
        if PORTAL_USER in request.session
        else None
    )
    if (
        user
        and user.is_active
        and constant_time_compare(request.session[_HASH], user.get_session_auth_hash())
    ):
        return user
    return None


def sign_in(request: HttpRequest, user: User) -> None:
    request.session.cycle_key()
    sign_out(request)  # An earlier sign-in may have ended and left its keys in the session.
    oidc_session.forget(request, "me")
    renew(request, user)


def renew(request: HttpRequest, user: User) -> None:
    """Keep this sign-in through a change that ends the user's others."""
    request.session.update({PORTAL_USER: str(user.id), _HASH: user.get_session_auth_hash()})


def sign_out(request: HttpRequest) -> None:
    for key in (PORTAL_USER, _HASH, PHONE, NEW_PHONE):
        request.session.pop(key, None)
