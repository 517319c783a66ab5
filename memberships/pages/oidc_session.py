"""What a site's session keeps of a sign-in at the OIDC issuer. Each site has its own."""

from django.conf import settings
from django.http import HttpRequest
from django.urls import reverse
from django.utils.http import urlencode

from memberships import sealing
from memberships.models import User


def sign_in_url(request: HttpRequest, site: str) -> str | None:
    if not settings.PIN_OIDC_CLIENT_ID:
        return None
    here = request.GET.get("next", "") or (request.path if site == "me" else "")
    return f"{reverse('oidc_sign_in')}?{urlencode({'site': site, 'next': here})}"


def remember(request: HttpRequest, site: str, user: User, sign_out_url: str) -> None:
    kept = [str(user.id), user.has_outside_factor, sealing.seal(sign_out_url)]
    request.session[f"outside_{site}"] = kept


def vouch(request: HttpRequest, site: str, user: User) -> None:
    user_id, has_factor, _url = request.session.get(f"outside_{site}", [None] * 3)
    user.has_outside_factor = user_id == str(user.id) and has_factor


def forget(request: HttpRequest, site: str) -> str | None:
    """Returns where the issuer ends its own session, if this one began there."""
    kept = request.session.pop(f"outside_{site}", None)
    return kept and sealing.unseal(kept[2])
