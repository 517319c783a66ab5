"""Where a request comes from, for the limits that count by address."""

import ipaddress
from collections.abc import Mapping
from dataclasses import dataclass

from django.conf import settings
from django.http import HttpRequest
from django.utils.translation import get_language
from python_ipware import IpWare

_SUBSCRIBER_BITS = 56
"""A provider gives one subscriber a whole /56 of IPv6."""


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
    return address_in(request.META)


def address_in(meta: Mapping[str, str]) -> str:
    """Return the client's IP address, or for IPv6 the first address of its subscriber's network.

    Only the hops that our own proxies added to X-Forwarded-For are trusted.
    """
    proxies = settings.PIN_TRUSTED_PROXIES
    sources = ("HTTP_X_FORWARDED_FOR", "REMOTE_ADDR") if proxies else ("REMOTE_ADDR",)
    given = {name: meta.get(name, "") for name in sources}
    # The library counts the proxies in the header, where the nearest one does not appear.
    finder = IpWare(precedence=sources, proxy_count=max(proxies - 1, 0))
    address, _is_trusted = finder.get_client_ip(given)
    if address is None:  # It came through fewer proxies than there are.
        address, _is_trusted = IpWare(precedence=sources, leftmost=False).get_client_ip(given)
    if isinstance(address, ipaddress.IPv6Address):
        address = ipaddress.ip_network((address, _SUBSCRIBER_BITS), strict=False)[0]
    return str(address or "0.0.0.0")
