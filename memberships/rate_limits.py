"""Limits that hold across all web processes, since they are counted in the database."""

import ipaddress
from dataclasses import dataclass

from django.conf import settings
from django.http import HttpRequest
from django.utils.crypto import salted_hmac
from django.utils.translation import get_language

from memberships.errors import TooManyRequests
from outbox import db


@dataclass(frozen=True)
class Limit:
    name: str
    per_hour: int


CODES_PER_PHONE = Limit("codes per phone", 5)
CODES_PER_CLIENT = Limit("codes per client", settings.PIN_CODES_PER_CLIENT)
GUESSES_PER_CLIENT = Limit("guesses per client", 5 * settings.PIN_CODES_PER_CLIENT)
RESENDS_PER_INVITATION = Limit("resends per invitation", 5)


def count(limit: Limit, who: str) -> None:
    """Count one use, and refuse it if the hour since the first has seen too many."""
    [(hits, seconds_left)] = db.query(
        """
        INSERT INTO rate_windows AS old (key, hits, expires_at)
        VALUES (%s, 1, now() + interval '1 hour')
        ON CONFLICT (key) DO UPDATE SET
            hits = CASE WHEN old.expires_at > now() THEN old.hits + 1 ELSE 1 END,
            expires_at = CASE WHEN old.expires_at > now() THEN old.expires_at
                ELSE excluded.expires_at END
        RETURNING hits, ceil(extract(epoch FROM expires_at - now()))::integer
        """,
        [salted_hmac(limit.name, who, algorithm="sha256").hexdigest()],
    )
    if hits > limit.per_hour:
        raise TooManyRequests(retryAfter=seconds_left)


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
    forwarded = request.headers.get("X-Forwarded-For", "").split(",")
    hops = [*filter(None, map(str.strip, forwarded)), request.META.get("REMOTE_ADDR", "")]
    try:
        address = ipaddress.ip_address(hops[max(0, len(hops) - 1 - settings.PIN_TRUSTED_PROXIES)])
    except ValueError:
        return "0.0.0.0"
    if isinstance(address, ipaddress.IPv6Address):  # One subscriber has a whole /64.
        return str(address.ipv4_mapped or ipaddress.ip_network((address, 64), strict=False)[0])
    return str(address)
