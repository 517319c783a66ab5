"""Limits that hold across all web processes, since they are counted in the database."""

import ipaddress
import math
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from django.conf import settings
from django.db import transaction
from django.http import HttpRequest
from django.utils.crypto import salted_hmac
from django.utils.translation import get_language
from django.utils.translation import gettext as _
from python_ipware import IpWare

from memberships.errors import TooManyRequests
from memberships.models import RateWindow
from outbox import db, waits


@dataclass(frozen=True)
class Limit:
    name: str
    per_hour: int


CODES_PER_PHONE = Limit("codes per phone", 5)
CODES_PER_CLIENT = Limit("codes per client", settings.PIN_CODES_PER_CLIENT)
GUESSES_PER_CLIENT = Limit("guesses per client", 5 * settings.PIN_CODES_PER_CLIENT)
EMAIL_LINKS_PER_USER = Limit("e-mail links per user", 5)
RESENDS_PER_INVITATION = Limit("resends per invitation", 5)


def count(limit: Limit, who: str) -> None:
    """Count one use, and refuse it if the hour since the first has seen too many."""
    key, now = salted_hmac(limit.name, who, algorithm="sha256").hexdigest(), db.now()
    with transaction.atomic():
        windows = RateWindow.objects.select_for_update()
        take = partial(windows.get_or_create, key=key, defaults={"hits": 0, "expires_at": now})
        window, _is_new = waits.for_lock(take)
        if window.expires_at <= now:
            window.hits, window.expires_at = 0, now + timedelta(hours=1)
        window.hits += 1
        window.save()
    if window.hits > limit.per_hour:
        seconds = math.ceil((window.expires_at - now).total_seconds())
        message = _("Too many attempts. Try again in %(minutes)d min.")
        raise TooManyRequests(message % {"minutes": math.ceil(seconds / 60)}, retryAfter=seconds)


@dataclass(frozen=True)
class Client:
    """Someone who has yet to sign in."""

    address: str
    language: str


def client_of(request: HttpRequest) -> Client:
    has_chosen = "Accept-Language" in request.headers or "django_language" in request.COOKIES
    language = get_language() if has_chosen else settings.PIN_DEFAULT_LANGUAGE
    return Client(client_address(request), language)


def client_address(request: HttpRequest) -> str:
    """Only the hops that our own proxies added to X-Forwarded-For can be believed."""
    proxies = settings.PIN_TRUSTED_PROXIES
    sources = ("HTTP_X_FORWARDED_FOR", "REMOTE_ADDR") if proxies else ("REMOTE_ADDR",)
    # The library counts the proxies in the header, where the nearest one does not appear.
    finder = IpWare(precedence=sources, proxy_count=max(proxies - 1, 0))
    address, _is_trusted = finder.get_client_ip(request.META)
    if address is None:  # It came through fewer proxies than there are.
        address, _is_trusted = IpWare(precedence=sources, leftmost=False).get_client_ip(
            request.META
        )
    if isinstance(address, ipaddress.IPv6Address):  # One subscriber has a whole /64.
        address = ipaddress.ip_network((address, 64), strict=False)[0]
    return str(address or "0.0.0.0")
