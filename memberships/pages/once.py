"""A form acts once: a second press or a resend waits for the first, and shows its outcome."""

from collections.abc import Callable
from datetime import timedelta
from functools import wraps
from typing import Any
from urllib.parse import urlsplit

from django.contrib import messages
from django.contrib.auth import REDIRECT_FIELD_NAME
from django.db.models.functions import Now
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils.crypto import salted_hmac

from memberships.models import FormOutcome
from memberships.operations.atomic import operation
from outbox import db

FIELD = "once"
"""The hidden input that the template tag `form_tokens` writes."""
LIFETIME = timedelta(hours=24)

View = Callable[..., HttpResponse]


def acts_once(view: View) -> View:
    """A view that has acted answers with a redirect. Any other answer is not kept.

    It goes outside the check of rights, since the first press may have taken them away.
    """

    @wraps(view)
    def once(request: HttpRequest, **ids: Any) -> HttpResponse:
        if request.method != "POST" or not request.POST.get(FIELD):
            return view(request, **ids)
        key = _key(request)
        with operation():
            # By the address, so that two people's forms are also compared and done in turn.
            db.lock(f"form.{request.path}")
            earlier = list(messages.get_messages(request))
            if first := FormOutcome.objects.filter(key=key).first():
                return _tell(request, first.messages, HttpResponseRedirect(first.location))
            response = view(request, **ids)
            if isinstance(response, HttpResponseRedirect) and not _asks_to_sign_in(response):
                said = list(messages.get_messages(request))[len(earlier) :]
                outcome = FormOutcome.objects.create(
                    key=key,
                    location=response.url,
                    messages=[(message.level, str(message)) for message in said],
                    expires_at=Now() + LIFETIME,
                )
                _tell(request, outcome.messages, response)
        return response

    return once


def _asks_to_sign_in(response: HttpResponseRedirect) -> bool:
    return f"{REDIRECT_FIELD_NAME}=" in urlsplit(response.url).query


def _tell(request: HttpRequest, said: list[Any], response: HttpResponse) -> HttpResponse:
    for level, text in said:
        messages.add_message(request, level, text)
    return response


def _key(request: HttpRequest) -> str:
    """Of the token and all that came with it. It is keyed, since a form may hold a password."""
    fields = sorted(item for item in request.POST.lists() if item[0] != "csrfmiddlewaretoken")
    files = [(file.name, file.size) for _name, given in request.FILES.lists() for file in given]
    return salted_hmac(FIELD, repr([request.path, fields, files]), algorithm="sha256").hexdigest()
