"""Showing a new secret on its page until its owner has saved it, or for a few minutes.

The secret is kept in the session, encrypted, since a form's stored outcome must not hold it.
"""

import time
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

from django.db.models import TextChoices
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext_lazy as _

from memberships.lib import encryption
from memberships.pages.addresses import post_only, way_back

MINUTES = 10
_KEY = "secrets"


class Kind(TextChoices):
    KEY = "key", _("The new key")
    WEBHOOK = "webhook", _("The webhook's secret")
    RECOVERY = "recovery", _("Recovery codes")


@dataclass(frozen=True)
class Secret:
    id: str
    kind: Kind
    name: str
    text: str


def keep(
    request: HttpRequest, address: str, kind: Kind, text: str, *, name: str = "", of: object = ""
) -> None:
    """Store a secret in the session, to be shown on the page at `address`.

    It replaces any earlier secret for that page, which is no longer valid. A new API key replaces
    nothing.
    """
    kept = {"address": address, "kind": kind.value, "name": name, "of": str(of)}
    others = [each for each in _live(request) if kind == Kind.KEY or each["address"] != address]
    own = {
        "id": uuid4().hex,
        "sealed": encryption.encrypt(text),
        "until": time.time() + 60 * MINUTES,
    }
    request.session[_KEY] = [kept | own, *others]


def drop(request: HttpRequest, kind: Kind, *, of: object = "") -> None:
    """Forget a secret whose key or second factor has been removed."""
    dead = (kind.value, str(of))
    request.session[_KEY] = [each for each in _live(request) if (each["kind"], each["of"]) != dead]


def on_this_page(request: HttpRequest) -> list[Secret]:
    return [
        Secret(
            each["id"], Kind(each["kind"]), each["name"], encryption.decrypt(each["sealed"]) or ""
        )
        for each in _live(request)
        if each["address"] == request.path
    ]


@post_only
def saved(request: HttpRequest) -> HttpResponse:
    request.session[_KEY] = [
        each for each in _live(request) if each["id"] != request.POST.get("id")
    ]
    return redirect(way_back(request) or "admin:index")


def _live(request: HttpRequest) -> list[dict[str, Any]]:
    kept = request.session.get(_KEY, [])
    if len(live := [each for each in kept if each["until"] > time.time()]) < len(kept):
        request.session[_KEY] = live
    return live
