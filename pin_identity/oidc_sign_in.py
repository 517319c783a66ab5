"""Signing in to either site at the OIDC issuer: the code flow, with PKCE."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any
from uuid import UUID

from django import forms
from django.conf import settings
from django.contrib import auth, messages
from django.core import signing
from django.http import Http404, HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.utils.crypto import constant_time_compare
from django.utils.http import (
    urlencode,
)
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from memberships import access, limits
from memberships.auth import clients, issuer, logout, oidc, second_factor
from memberships.auth.backends import SESSION_BACKEND
from memberships.errors import Refusal, Unavailable
from memberships.lib import encryption
from memberships.models import User
from memberships.pages import language, oidc_session, once
from memberships.pages.addresses import if_page
from memberships.pages.fields import OtpField
from memberships.portal import session
from memberships.portal.pages import frame
from pin_identity.middleware.anonymous_limits import unlimited

logger = logging.getLogger(__name__)

_ENTRANCES = {"admin": "admin:login", "me": "me:home"}
_HALFWAY, _HALFWAY_SECONDS = "oidc_halfway", 600


@dataclass(frozen=True)
class Going:
    """Where one tab's sign-in leads. It travels in that tab's addresses, not in the session."""

    site: str
    wanted: str

    @classmethod
    def named_in(cls, query: Mapping[str, Any]) -> "Going":
        site = "admin" if query.get("site") == "admin" else "me"
        return cls(site, if_page(query.get("next", "")) or f"/{site}/")

    def query(self, **more: str) -> str:
        return urlencode({"site": self.site, "next": self.wanted, **more})

    def entrance(self) -> str:
        return f"{reverse(_ENTRANCES[self.site])}?{urlencode({'next': self.wanted})}"


class OtpForm(forms.Form):
    step, submit = "otp", gettext_lazy("Continue")
    otp = OtpField()
    proof = forms.CharField(widget=forms.HiddenInput, required=False)
    """Proof of the sign-in at the issuer.

    The form carries it, since the first tap of a double tap replaces the session.
    """


@never_cache
def start(request: HttpRequest) -> HttpResponse:
    return _send_to_issuer(request, Going.named_in(request.GET))


def _send_to_issuer(request: HttpRequest, going: Going, **asking: str) -> HttpResponse:
    client = _issuers_client()
    limits.count(limits.ISSUER_SIGN_INS_PER_CLIENT, clients.client_address(request))
    state = encryption.encrypt(going.query(**asking))  # It is stored, and may name a join link.
    try:
        asking |= {"state": state, "scope": issuer.configured().scopes()}
        return client.authorize_redirect(request, _absolute("oidc_callback"), **asking)
    except Exception as error:  # The library's errors have no common base.
        return _failed(request, going, error)


@never_cache
def callback(request: HttpRequest) -> HttpResponse:
    client, state = _issuers_client(), _read(request.GET.get("state", ""))
    going = Going.named_in(state)
    try:
        token = client.authorize_access_token(request)
        claims, leaving = token["userinfo"], client.server_metadata.get("end_session_endpoint")
    except Exception as error:
        return _failed(request, going, error)
    try:
        user = oidc.person_of(claims, token["access_token"])
    except Refusal as refusal:
        if isinstance(refusal, oidc.SignInAgain) and "prompt" not in state:
            return _send_to_issuer(request, going, prompt="login", max_age="0")
        return _back(request, going, str(refusal))
    query = {  # With no ID token, which would stay in the browser's history and in logs.
        "client_id": settings.PIN_OIDC_CLIENT_ID,
        "post_logout_redirect_uri": _absolute(_ENTRANCES[going.site]),
    }
    sign_out_url = f"{leaving}{'&' if '?' in leaving else '?'}{urlencode(query)}" if leaving else ""
    has_factor, sign_in_id = oidc.has_second_factor(claims), oidc.sign_in_of(claims)
    if user.has_second_factor and not has_factor:
        proof = [str(user.id), user.get_session_auth_hash(), encryption.encrypt(sign_out_url)]
        proof += [str(sign_in_id)] if sign_in_id else []
        request.session[_HALFWAY] = signing.dumps(proof, salt=_HALFWAY)
        return redirect(f"{reverse('oidc_second_factor')}?{going.query()}")
    return _enter(request, going, user, has_factor, sign_out_url, sign_in_id)


@never_cache
def ask_second_factor(request: HttpRequest) -> HttpResponse:
    going = Going.named_in(request.GET)
    proof = str(request.POST.get("proof") or request.session.get(_HALFWAY))
    try:
        user_id, state, encrypted, *named = signing.loads(
            proof, salt=_HALFWAY, max_age=_HALFWAY_SECONDS
        )
        oidc.check_not_ended(sign_in_id := next(map(UUID, named), None))
    except (signing.BadSignature, oidc.Refused):
        return redirect(going.entrance())
    user = User.objects.filter(id=user_id).first()
    if not (user and constant_time_compare(state, user.get_session_auth_hash())):
        return redirect(going.entrance())
    form = OtpForm(request.POST or None, initial={"proof": proof})
    if form.is_valid():
        try:
            second_factor.check(user, form.cleaned_data["otp"], request.POST.get(once.FIELD, ""))
            return _enter(
                request, going, user, False, encryption.decrypt(encrypted) or "", sign_in_id
            )
        except Refusal as refusal:
            form.add_error(None, str(refusal))
    context = {**frame(None), "title": _("Second factor"), "form": form}
    return render(request, "portal/sign_in.html", context)


def _enter(
    request: HttpRequest,
    going: Going,
    user: User,
    has_factor: bool,
    sign_out_url: str,
    sign_in_id: UUID | None,
) -> HttpResponse:
    request.session.pop(_HALFWAY, None)
    if going.site == "me":
        session.sign_in(request, user)
    elif user.is_superuser or access.managed_companies(user).exists():
        auth.login(request, user, SESSION_BACKEND)
    else:
        return _back(request, going, _("The back-office is for an agency's managers only."))
    oidc_session.remember(request, going.site, user, has_factor, sign_out_url, sign_in_id)
    return language.follow_saved(request, redirect(going.wanted), user)


@unlimited
@csrf_exempt
@never_cache
@require_POST
def backchannel_logout(request: HttpRequest) -> HttpResponse:
    """End a sign-in at the request of the issuer's server.

    The signed logout token is the request's only authentication.
    """
    if not settings.PIN_OIDC_ISSUER:
        raise Http404
    logout.receive(request.POST.get("logout_token", ""))
    return HttpResponse()


def _read(state: str) -> Mapping[str, Any]:
    """Decrypt the `state` parameter into the query that it carries.

    Authlib checks that the state is this browser's. `Going` still validates where it leads.
    """
    return QueryDict(encryption.decrypt(state) if state.isascii() else None)


def _failed(request: HttpRequest, going: Going, error: Exception) -> HttpResponse:
    logger.warning("A sign-in at the issuer failed: %s: %.300s", type(error).__name__, error)
    if isinstance(error, Unavailable | OSError):
        outage = error if isinstance(error, Unavailable) else issuer.unavailable()
        return _back(request, going, str(outage))
    return _back(request, going, _("The sign-in did not go through. Try again."))


def _back(request: HttpRequest, going: Going, message: str) -> HttpResponse:
    messages.error(request, message)
    return redirect(going.entrance())


def _absolute(name: str) -> str:
    return settings.PIN_PUBLIC_URL + reverse(name)


def _issuers_client() -> Any:
    if not settings.PIN_OIDC_CLIENT_ID:
        raise Http404
    return _client(settings.PIN_OIDC_ISSUER)


@cache
def _client(url: str) -> Any:
    # Only a web process needs it.
    from authlib.integrations.django_client import DjangoOAuth2App, OAuth

    class App(DjangoOAuth2App):
        def parse_id_token(self, token: Any, nonce: Any, *args: Any, **kwargs: Any) -> Any:
            """Verify the ID token with the same keys as the API uses.

            Authlib would keep trusting a key that has been withdrawn.
            """
            return oidc.verify_id_token(token["id_token"], nonce)

    return OAuth().register(
        "platform",
        client_cls=App,
        client_id=settings.PIN_OIDC_CLIENT_ID,
        client_secret=settings.PIN_OIDC_CLIENT_SECRET or None,
        issuer=url,
        server_metadata_url=issuer.configured().discovery,
        client_kwargs={
            "scope": "openid",
            "code_challenge_method": "S256",
            "default_timeout": issuer.SECONDS,
            "verify": issuer.certificates(),
        },
    )


urlpatterns = [
    path("sign-in", start, name="oidc_sign_in"),
    path("callback", callback, name="oidc_callback"),
    path("second-factor", ask_second_factor, name="oidc_second_factor"),
    path("backchannel-logout", backchannel_logout),
]
