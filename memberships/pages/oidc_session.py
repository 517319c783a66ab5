"""What a site's session keeps of a sign-in at the OIDC issuer. Each site has its own."""

from uuid import UUID

from django.conf import settings
from django.http import HttpRequest
from django.urls import reverse
from django.utils.http import urlencode
from django.utils.translation import gettext as _

from memberships.access import Caller
from memberships.auth import oidc
from memberships.lib import encryption
from memberships.models import User

_KEYS = {"admin": "outside_admin", "me": "outside_me"}  # Stored sessions have these names.


def sign_in_url(request: HttpRequest, site: str) -> str | None:
    if not settings.PIN_OIDC_CLIENT_ID:
        return None
    here = request.GET.get("next", "") or (request.path if site == "me" else "")
    return f"{reverse('oidc_sign_in')}?{urlencode({'site': site, 'next': here})}"


def remember(
    request: HttpRequest,
    site: str,
    user: User,
    has_factor: bool,
    sign_out_url: str,
    sign_in_id: UUID | None,
) -> None:
    """Record in the session that this sign-in came through the issuer.

    A back-channel logout finds the session by `sign_in_id`.
    """
    request.session[_KEYS[site]] = [str(user.id), has_factor, encryption.encrypt(sign_out_url)]
    request.session[f"{_KEYS[site]}_sign_in"] = str(sign_in_id or "")


def caller(request: HttpRequest, site: str, user: User) -> Caller:
    """Return the user as a caller, with the issuer's second factor if their sign-in had it."""
    user_id, has_factor, _url = request.session.get(_KEYS[site], [None] * 3)
    return Caller.of(user, with_issuers_factor=user_id == str(user.id) and has_factor)


def forget(request: HttpRequest, site: str) -> str | None:
    """Remove the issuer's sign-in from the session, and return its sign-out URL, if any."""
    request.session.pop(f"{_KEYS[site]}_sign_in", None)
    kept = request.session.pop(_KEYS[site], None)
    return kept and encryption.decrypt(kept[2])


def lasting_sessions(user: User) -> list[str]:
    """Return a warning if some of the user's sign-ins cannot be ended from here."""
    if not settings.PIN_OIDC_ISSUER or oidc.can_end_sessions(user):
        return []
    return [sign_out_there_too()]


def sign_out_there_too() -> str:
    return _(
        "An app that is signed in with the platform's account can stay signed in. End its session "
        "in that account's settings."
    )


def before_signing_out(user: User) -> list[str]:
    if lasting := lasting_sessions(user):
        return [_("You will be signed out of this site on every device, here too."), *lasting]
    return [_("You will be signed out on every device and in every app, here too.")]


def after_signing_out(user: User) -> str:
    if lasting := lasting_sessions(user):
        return " ".join([_("You are signed out of this site."), *lasting])
    return _("You are signed out everywhere.")
