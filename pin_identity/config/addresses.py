"""Addresses as an operator types them, in the form that browsers and servers use."""

from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import environ
import idna
from django.core.exceptions import ImproperlyConfigured


def ascii_host(host: str) -> str:
    """A browser sends `кадры.рф` as `xn--80aimv0f.xn--p1ai`. A leading dot stays."""
    if host.isascii():
        return host
    try:
        return "." * host.startswith(".") + idna.encode(host.lstrip("."), uts46=True).decode()
    except idna.IDNAError as error:
        raise ImproperlyConfigured(f"{host} is not a host's name: {error}") from None


def origin(setting: str, url: str) -> str:
    """The scheme, the host and any port."""
    try:
        parts = urlsplit(url.strip().rstrip("/"))
        host, port = parts.hostname, f":{parts.port}" if parts.port else ""
    except ValueError:
        host = None
    if not host or parts.scheme not in ("http", "https") or parts.username:
        raise ImproperlyConfigured(f"{setting} must be an address such as https://pin.example.")
    if parts.path or parts.query or parts.fragment:
        raise ImproperlyConfigured(f"{setting} cannot have a path: give it a host of its own.")
    return f"{parts.scheme}://{parts.netloc if host.isascii() else ascii_host(host) + port}"


def mail_settings(url: str) -> dict[str, Any]:
    """`smtps` is TLS from the first byte, as RFC 8314 has it. The library reads it as STARTTLS."""
    if url.startswith("smtps://") and urlsplit(url).port not in (25, 587):
        url = url.replace("smtps", "smtp+ssl", 1)
    found = environ.Env.email_url_config(url)
    usual_port = 465 if found.get("EMAIL_USE_SSL") else 587 if found.get("EMAIL_USE_TLS") else 25
    if found["EMAIL_BACKEND"] == environ.Env.EMAIL_SCHEMES["smtp"]:
        found["EMAIL_BACKEND"] = "memberships.ports.mail.SmtpBackend"
    return {**found, "EMAIL_PORT": found["EMAIL_PORT"] or usual_port}


def database_settings(url: str) -> dict[str, Any]:
    """A `/` or a `?` in a password ends the host's part, and the library would quote the rest."""
    with suppress(ValueError):
        found = environ.Env.db_url_config(url)
        if found and "@" not in (found["NAME"] or url.partition("?")[2]):
            return found | _ports(url) if "," in found["HOST"] else found
    raise ImproperlyConfigured(
        "DATABASE_URL must be like postgres://user:password@host:5432/name. Percent-encode a "
        "password that has a / or a ?, or leave it out and set PGPASSWORD."
    )


def _ports(url: str) -> dict[str, str]:
    """One for each host, empty for the default. The library would drop those that are empty."""
    hosts = urlsplit(url).netloc.rpartition("@")[2].split(",")
    ports = [str(urlsplit(f"//{host}").port or "") for host in hosts]
    return {"PORT": ",".join(ports) if any(ports) else ""}
