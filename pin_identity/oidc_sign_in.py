"""Signing in to either site at the OIDC issuer: the code flow, with PKCE."""

import logging
from functools import cache
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import auth, messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.utils.crypto import constant_time_compare
from django.utils.http import url_has_allowed_host_and_scheme, urlencode
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.views.decorators.cache import never_cache

from memberships import access, limits, sealing
from memberships.auth import clients, oidc, second_factor
from memberships.errors import Refusal
from memberships.models import User
from memberships.pages import oidc_session, once
from memberships.pages.fields import OtpField
from memberships.portal import session
from memberships.portal.pages import frame

logger = logging.getLogger(__name__)

_ENTRANCES = {"admin": "admin:login", "me": "me:home"}
_GOING, _HALFWAY = "oidc_going", "oidc_halfway"


class OtpForm(forms.Form):
    step, submit = "otp", gettext_lazy("Continue")
    otp = OtpField()


@never_cache
def start(request: HttpRequest) -> HttpResponse:
    site, wanted = (
        "admin" if request.GET.get("site") == "admin" else "me",
        request.GET.get("next", ""),
    )
    if not (wanted.startswith("/") and url_has_allowed_host_and_scheme(wanted, None)):
        wanted = f"/{site}/"
    issuer = _issuer()
    limits.count(limits.ISSUER_SIGN_INS_PER_CLIENT, clients.client_address(request))
    request.session[_GOING] = [site, wanted]
    try:
        return issuer.authorize_redirect(request, _absolute("oidc_callback"))
    except OSError:
        return _back(request, str(oidc.unavailable()))


@never_cache
def callback(request: HttpRequest) -> HttpResponse:
    issuer, site = _issuer(), _going(request)[0]
    try:
        token = issuer.authorize_access_token(request, leeway=60)
        claims, leaving = token["userinfo"], issuer.server_metadata.get("end_session_endpoint")
    except OSError:
        return _back(request, str(oidc.unavailable()))
    except Exception as error:  # The library's errors have no common base.
        logger.warning("A sign-in at the issuer failed: %s", type(error).__name__)
        return _back(request, _("The sign-in did not go through. Try again."))
    try:
        user = oidc.person_of(claims)
    except Refusal as refusal:
        return _back(request, str(refusal))
    query = {
        "id_token_hint": token["id_token"],
        "post_logout_redirect_uri": _absolute(_ENTRANCES[site]),
    }
    sign_out_url = f"{leaving}?{urlencode(query)}" if leaving else ""
    has_factor = oidc.has_second_factor(claims)
    if user.has_second_factor and not has_factor:
        proof = [str(user.id), user.get_session_auth_hash(), sealing.seal(sign_out_url)]
        request.session[_HALFWAY] = proof
        return redirect("oidc_second_factor")
    return _enter(request, user, has_factor, sign_out_url)


@never_cache
def ask_second_factor(request: HttpRequest) -> HttpResponse:
    user_id, state, sealed = request.session.get(_HALFWAY, [None, "", ""])
    user = User.objects.filter(id=user_id).first()
    if not (user and constant_time_compare(state, user.get_session_auth_hash())):
        return redirect(_ENTRANCES[_going(request)[0]])
    form = OtpForm(request.POST or None)
    if form.is_valid():
        try:
            second_factor.check(user, form.cleaned_data["otp"], request.POST.get(once.FIELD, ""))
            return _enter(request, user, False, sealing.unseal(sealed) or "")
        except Refusal as refusal:
            form.add_error(None, str(refusal))
    context = {**frame(None), "title": _("Second factor"), "form": form}
    return render(request, "portal/sign_in.html", context)


def _enter(request: HttpRequest, user: User, has_factor: bool, sign_out_url: str) -> HttpResponse:
    site, wanted = _going(request)
    request.session.pop(_HALFWAY, None)
    if site == "me":
        session.sign_in(request, user)
    elif user.is_superuser or access.managed_companies(user).exists():
        auth.login(request, user, "django.contrib.auth.backends.ModelBackend")
    else:
        return _back(request, _("The back-office is for an agency's managers only."))
    oidc_session.remember(request, site, user, has_factor, sign_out_url)
    return redirect(wanted)


def _going(request: HttpRequest) -> list[str]:
    return request.session.get(_GOING, ["me", "/me/"])


def _back(request: HttpRequest, message: str) -> HttpResponse:
    messages.error(request, message)
    return redirect(_ENTRANCES[_going(request)[0]])


def _absolute(name: str) -> str:
    return settings.PIN_PUBLIC_URL + reverse(name)


def _issuer() -> Any:
    if not settings.PIN_OIDC_CLIENT_ID:
        raise Http404
    return _client(settings.PIN_OIDC_ISSUER)


@cache
def _client(url: str) -> Any:
    from authlib.integrations.django_client import OAuth  # Only a web process needs it.

    return OAuth().register(
        "platform",
        client_id=settings.PIN_OIDC_CLIENT_ID,
        client_secret=settings.PIN_OIDC_CLIENT_SECRET or None,
        server_metadata_url=oidc.issuer(url).discovery,
        client_kwargs={
            "scope": "openid profile phone",
            "code_challenge_method": "S256",
            "default_timeout": oidc.SECONDS,
        },
    )


urlpatterns = [
    path("sign-in", start, name="oidc_sign_in"),
    path("callback", callback, name="oidc_callback"),
    path("second-factor", ask_second_factor, name="oidc_second_factor"),
]
