"""A form acts once: a second press or a resend waits for the first, and shows its outcome.

Each form has a token of its own, and only that is locked, so nobody waits for another's form.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from functools import partial, wraps
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import REDIRECT_FIELD_NAME
from django.db.models.functions import Now
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext as _

from memberships import identifiers
from memberships.auth.sessions import SessionStore
from memberships.errors import Refusal, Unavailable
from memberships.lib import encryption, phones
from memberships.models import FormOutcome
from memberships.operations.shared.atomic import operation
from memberships.pages.addresses import this_page, way_back
from memberships.pages.form_page import named_ids
from outbox import db, waits

FIELD = "once"
"""The hidden input that the template tag `form_tokens` writes."""
LIFETIME = timedelta(hours=24)
DOUBLE_PRESS = timedelta(seconds=30)
_ASK_AGAIN_SECONDS = 0.05

View = Callable[..., HttpResponse]
Act = Callable[[], HttpResponse]


def acts_once(view: View) -> View:
    """Make a view act once for each form, and replay its redirect and messages on a repeat.

    A view that has acted must answer with a redirect, since no other response is stored. Apply this
    outside the check of rights, since the first press may have taken them away.
    """
    claims_token = getattr(getattr(view, "view_class", None), "claims_token", False)
    press = _claim_then_act if claims_token else _act_in_transaction

    @wraps(view)
    def once(request: HttpRequest, **ids: Any) -> HttpResponse:
        if request.method != "POST":
            return view(request, **ids)
        try:
            return press(request, partial(view, request, **ids))
        except Refusal as refusal:
            context = {"message": str(refusal), "way_on": this_page(request)}
            return render(request, "pin/failure.html", context, status=refusal.status)

    return once


@operation()
def _act_in_transaction(request: HttpRequest, act: Act) -> HttpResponse:
    """Act under the token's lock, and store the outcome in the same transaction as the change."""
    if (key := _key(request)) is None:
        return act()
    db.lock(f"form.{key}")
    if first := FormOutcome.objects.filter(key=key).first():
        return _repeat(request, first)
    return _act_and_keep(request, act, key)


def _claim_then_act(request: HttpRequest, act: Act) -> HttpResponse:
    """Record a claim on the token, and then act with no transaction open.

    If the process dies meanwhile, the claim stays.
    """
    if (key := _key(request)) is None:
        return act()
    while True:
        claim = _kept_of(request) | {"is_running": True, "location": "", "messages": []}
        first, is_claimed = FormOutcome.objects.get_or_create(key=key, defaults=claim)
        if is_claimed:
            break
        if not first.is_running:
            return _repeat(request, first)
        _wait_for_first_press(key)
    try:
        return _act_and_keep(request, act, key)
    finally:
        FormOutcome.objects.filter(key=key, is_running=True).delete()


def _wait_for_first_press(key: str) -> None:
    running = FormOutcome.objects.filter(key=key, is_running=True)
    give_up_at = time.monotonic() + settings.PIN_LOCK_WAIT_SECONDS
    with suppress(waits.NoPlaceError), waits.place_behind_another():
        while running.exists() and time.monotonic() < give_up_at:
            time.sleep(_ASK_AGAIN_SECONDS)
    if running.exists():
        raise Unavailable(_("Your first press is still being carried out. Check its result soon."))


def _act_and_keep(request: HttpRequest, act: Act, key: str) -> HttpResponse:
    earlier, session_key = list(messages.get_messages(request)), request.session.session_key
    response = act()
    if not isinstance(response, HttpResponseRedirect) or _asks_to_sign_in(response):
        return response
    said = list(messages.get_messages(request))[len(earlier) :]
    outcome = FormOutcome(
        key=key,
        # The `back` URL may hold a search for a person, so it is not stored. A repeat resends it.
        location="" if response.url == way_back(request) else response.url,
        messages=[(message.level, str(message)) for message in said],
        **_kept_of(request),
    )
    _keep_session(request, outcome, session_key)
    outcome.save()
    _tell(request, outcome)
    return response


def _keep_session(request: HttpRequest, outcome: FormOutcome, old_key: str | None) -> None:
    """Save the session now, and store its key in the outcome if the key has changed.

    On a double press the browser drops the first response, so the second must be able to restore
    the session that the first left.
    """
    session = request.session
    if session.modified and session.session_key:
        session.save()
        if session.session_key != old_key:
            outcome.sealed_session = encryption.encrypt(session.session_key)


def _kept_of(request: HttpRequest) -> dict[str, Any]:
    """Return an outcome's `about` and `expires_at`.

    `about` comes from the request, since the messages can name only people whom the form named.
    """
    phone = phones.normalise_or_none(request.POST.get("phone", ""))
    about = identifiers.found_in(" ".join(map(str, [*named_ids(request), phone])))
    return {"about": about, "expires_at": Now() + LIFETIME}


def _repeat(request: HttpRequest, first: FormOutcome) -> HttpResponse:
    if first.sealed_session and first.expires_at - LIFETIME + DOUBLE_PRESS > db.now():
        request.session = SessionStore(encryption.decrypt(first.sealed_session))
        request.session.modified = bool(request.session.keys())  # so that its cookie is sent
    list(messages.get_messages(request))  # Discard the first press's messages, if they arrived.
    _tell(request, first)
    return HttpResponseRedirect(first.location or way_back(request) or request.path)


def _tell(request: HttpRequest, outcome: FormOutcome) -> None:
    for level, text in outcome.messages:
        messages.add_message(request, level, text)


def _asks_to_sign_in(response: HttpResponseRedirect) -> bool:
    return f"{REDIRECT_FIELD_NAME}=" in urlsplit(response.url).query


def _key(request: HttpRequest) -> str | None:
    """Return a digest of the token and everything posted with it, or None if there is no token.

    It is an HMAC, since a form may hold a password.
    """
    if not request.POST.get(FIELD):
        return None
    fields = sorted(item for item in request.POST.lists() if item[0] != "csrfmiddlewaretoken")
    files = [(file.name, file.size) for _name, given in request.FILES.lists() for file in given]
    return salted_hmac(FIELD, repr([request.path, fields, files]), algorithm="sha256").hexdigest()
