"""Warnings, for any form, about input that is valid but is probably a mistake."""

import time
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from typing import Any

from django.http import HttpRequest
from django.utils import timezone
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext as _

from memberships.lib.formats import day

_FAR = timedelta(days=366)
_KEY, _REMEMBERED, _FOR_SECONDS = "added", 10, 3600
_TOKENS = ("csrfmiddlewaretoken", "once", "shown")


def far_dates(form: Any) -> Iterator[str]:
    for name, value in getattr(form, "cleaned_data", {}).items():
        chosen = timezone.localdate(value) if isinstance(value, datetime) else value
        is_far = isinstance(chosen, date) and chosen > timezone.localdate() + _FAR
        if is_far and name in form.changed_data:
            yield _("%s is more than a year ahead. Check the year.") % day(chosen)


def remember(request: HttpRequest) -> None:
    """Keep a digest of the posted values in the session, for `repeated` to recognise.

    After Back a form has a new token, so only its values show that it has already been sent.
    """
    earlier = request.session.get(_KEY, [])[-_REMEMBERED:]
    request.session[_KEY] = [*earlier, (_digest(request), time.time() + _FOR_SECONDS)]


def repeated(request: HttpRequest) -> list[str]:
    lately = {digest for digest, until in request.session.get(_KEY, []) if until > time.time()}
    if request.method == "POST" and _digest(request) in lately:
        return [_("You have just done this very thing. Press again only if you want it twice.")]
    return []


def _digest(request: HttpRequest) -> str:
    typed = sorted(item for item in request.POST.lists() if item[0] not in _TOKENS)
    return salted_hmac(_KEY, repr([request.path, typed]), algorithm="sha256").hexdigest()
