"""A secret on its way from the form that made it to the page that shows it, one time."""

from typing import Any

from django.http import HttpRequest
from django.utils.html import format_html

from memberships import sealing
from memberships.backoffice.components import Panel

_KEY = "shown_once"


def keep(request: HttpRequest, address: str, *secrets: str) -> None:
    """In the session, sealed: a form's stored outcome must not hold it."""
    request.session[_KEY] = [address, sealing.seal("\n".join(secrets))]


def panels(request: HttpRequest, title: Any, advice: Any) -> list[Panel]:
    if request.session.get(_KEY, [None])[0] != request.path:
        return []
    secrets = (sealing.unseal(request.session.pop(_KEY)[1]) or "").splitlines()
    return [Panel(title, [advice], [[format_html("<code>{}</code>", each)] for each in secrets])]
