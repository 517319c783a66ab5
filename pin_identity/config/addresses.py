"""Converts the addresses that an operator types to the form that browsers and servers use."""

from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import environ
import idna
from django.core.exceptions import ImproperlyConfigured


def ascii_host(host: str) -> str:
    """Return a host name in the ASCII form that a browser sends, keeping any leading dot.

    For example, `кадры.рф` becomes `xn--80aimv0f.xn--p1ai`.
    """
    if host.isascii():
        return host
    try:
        return "." * host.startswith(".") + idna.encode(host.lstrip("."), uts46=True).decode()
    except idna.IDNAError as error:
        raise ImproperlyConfigured(f"{host} is not a host's name: {error}") from None


def origin(setting: str, url: str) -> str:
    """Return a URL's scheme, host and any port. Refuse one that has anything more."""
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


def as_browsers_send(origin: str) -> str:
    """Return an origin as it stands in the Origin header: in lower case, with no default port."""
    return origin.lower().removesuffix(":443" if origin.startswith("https:") else ":80")


def mail_settings(url: str) -> dict[str, Any]:
    """Return Django's e-mail settings for a URL.

    `smtps` means TLS from the first byte, as in RFC 8314, except on ports 25 and 587.
    django-environ would always read it as STARTTLS.
    """
    if url.startswith("smtps://") and urlsplit(url).port not in (25, 587):
        url = url.replace("smtps", "smtp+ssl", 1)
    found = environ.Env.email_url_config(url)
    usual_port = 465 if found.get("EMAIL_USE_SSL") else 587 if found.get("EMAIL_USE_TLS") else 25
    if found["EMAIL_BACKEND"] == environ.Env.EMAIL_SCHEMES["smtp"]:
        found["EMAIL_BACKEND"] = "memberships.ports.mail.SmtpBackend"
    return {**found, "EMAIL_PORT": found["EMAIL_PORT"] or usual_port}


def database_settings(url: str) -> dict[str, Any]:
    """Return Django's database settings for a URL, or refuse it without quoting it.

    An unescaped `/` or `?` in a password ends the host part, and django-environ would quote the
    rest in its error.
    """
    with suppress(ValueError):
        found = environ.Env.db_url_config(url)
        if found and "@" not in (found["NAME"] or url.partition("?")[2]):
            return found | _ports(url) if "," in found["HOST"] else found
    raise ImproperlyConfigured(
        "DATABASE_URL must be like postgres://user:password@host:5432/name. Percent-encode a "
        "password that has a / or a ?, or leave it out and set PGPASSWORD."
    )


def _ports(url: str) -> dict[str, str]:
    """Return the `PORT` setting for a URL with several hosts, with one port for each.

    A default port is left empty. django-environ would drop the empty ones.
    """
    hosts = urlsplit(url).netloc.rpartition("@")[2].split(",")
    ports = [str(urlsplit(f"//{host}").port or "") for host in hosts]
    return {"PORT": ",".join(ports) if any(ports) else ""}
