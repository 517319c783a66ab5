"""One bounded HTTP call to an address that a user chose."""

import http.client
import ipaddress
import socket
import ssl
import threading
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from urllib.parse import SplitResult, quote, urlsplit

from django.conf import settings
from django.utils.translation import gettext as _
from urllib3 import Retry
from urllib3.exceptions import InvalidHeader

from memberships.errors import ValidationFailed

SECONDS = 15
_RETRY_AFTER = Retry(retry_after_max=24 * 3600)
_NAT64 = ipaddress.ip_network("64:ff9b::/96")


class PrivateAddressError(OSError):
    pass


@dataclass(frozen=True)
class Answer:
    status: int
    retry_after: timedelta | None
    body: bytes
    location: str = ""


def check_address(address: str, *, is_operators: bool = False, field: str = "url") -> None:
    """Raise `ValidationFailed` unless the URL is one that PIN may call.

    A host name is not resolved here. `send` checks what it resolves to at each call.
    """
    try:
        parts = urlsplit(address)
        host, _port = parts.hostname or "", parts.port
        if not (parts.scheme in ("http", "https") and host.encode("idna")) or " " in address:
            raise ValueError(address)
    except ValueError:
        raise ValidationFailed.on(field, _("This is not a web address.")) from None
    if parts.username or parts.password:
        raise ValidationFailed.on(field, _("Leave the name and password out of the address."))
    is_safe = parts.scheme == "https" and "." in host.rstrip(".")
    with suppress(ValueError):
        is_safe = parts.scheme == "https" and is_public(host)
    if not (is_safe or _may_be_private(parts, is_operators=is_operators)):
        raise ValidationFailed.on(field, _("Give a public address that begins with https://."))


def _may_be_private(url: SplitResult, *, is_operators: bool) -> bool:
    return is_operators or url.hostname in [
        host.lower() for host in settings.PIN_WEBHOOK_PRIVATE_HOSTS
    ]


def is_public(address: str) -> bool:
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):
        inner = ipaddress.IPv4Address(ip.packed[-4:]) if ip in _NAT64 else None
        ip = inner or ip.ipv4_mapped or ip.sixtofour or ip
    return ip.is_global and not (ip.is_multicast or ip.is_reserved)


def send(
    method: str,
    address: str,
    body: bytes | None,
    headers: dict[str, str],
    *,
    is_operators: bool = False,
    most_bytes: int = 0,
    seconds: float | None = None,
) -> Answer:
    """Make one HTTP request, or raise `PrivateAddressError` if the address is not allowed.

    It follows no redirect, and reads only the first `most_bytes` of the response's body.
    """
    url = urlsplit(address)
    host, port = url.hostname or "", url.port or (443 if url.scheme == "https" else 80)
    found = [str(each[4][0]) for each in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]
    is_safe = url.scheme == "https" and all(map(is_public, found))
    if not (is_safe or _may_be_private(url, is_operators=is_operators)):
        raise PrivateAddressError("It is a private address, or plain HTTP.")
    with ExitStack() as stack:
        line = stack.enter_context(_connect(found, port))  # the very address that was checked
        # A time-out is for each read, so an answer that trickles in would outlast it.
        is_late = threading.Event()
        line.settimeout(seconds or SECONDS)
        deadline = threading.Timer(
            seconds or SECONDS, _cut, [stack.enter_context(line.dup()), is_late]
        )
        deadline.start()
        stack.callback(deadline.cancel)
        if url.scheme == "https":
            line = stack.enter_context(_tls().wrap_socket(line, server_hostname=host))
        connection = http.client.HTTPConnection(host, port)
        connection.sock, connection.default_port = line, 443 if url.scheme == "https" else 80
        target = (url.path or "/") + (f"?{url.query}" if url.query else "")
        connection.request(method, quote(target, "%/?=&:+,;@!$'()*~"), body, headers)
        response = stack.enter_context(connection.getresponse())
        content = response.read(most_bytes)
        if most_bytes and is_late.is_set():
            raise TimeoutError
        wait = _wait_asked(response.getheader("Retry-After", ""))
        return Answer(response.status, wait, content, response.getheader("Location", ""))


def _wait_asked(retry_after: str) -> timedelta | None:
    """Parse a Retry-After header, which is a number of seconds or a date."""
    try:
        seconds = _RETRY_AFTER.parse_retry_after(retry_after)
    except (InvalidHeader, ValueError, OverflowError):
        return None
    return timedelta(seconds=seconds)


def _connect(addresses: list[str], port: int) -> socket.socket:
    """Connect to the first address, or else the last. As a rule they differ in IP version."""
    if len(addresses) > 1:
        with suppress(OSError):
            return socket.create_connection((addresses[0], port), SECONDS)
    return socket.create_connection((addresses[-1], port), SECONDS)


def _cut(line: socket.socket, is_late: threading.Event) -> None:
    is_late.set()
    with suppress(OSError):
        line.shutdown(socket.SHUT_RDWR)


@cache
def _tls() -> ssl.SSLContext:
    return ssl.create_default_context()
