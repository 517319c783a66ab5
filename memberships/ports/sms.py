"""Sends an SMS through the gateway that `PIN_SMS_URL` names."""

import logging
import random
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic, sleep
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.utils.translation import gettext as _

from memberships.errors import Unavailable
from memberships.ports import copies, sms_gateways
from outbox import waits

logger = logging.getLogger(__name__)

TO_LOG = "log"

_latest_seconds = deque([0.2], maxlen=1)
"""How long this process's latest SMS took. It begins with a gateway's usual time."""


class NotSent(Unavailable):
    """The gateway was called, and did not accept the SMS."""


def check_configured() -> None:
    if not settings.PIN_SMS_URL:
        raise Unavailable(_("No SMS gateway is set up. Contact the platform's support."))


def check_url() -> None:
    """Check `PIN_SMS_URL` at start-up. The error does not quote the URL, which holds a password."""
    url = settings.PIN_SMS_URL
    if url in ("", TO_LOG):
        return
    if "{phone}" not in url:
        raise ImproperlyConfigured("PIN_SMS_URL needs {phone}, or every SMS goes to one recipient.")
    is_own = url.partition(":")[0] in sms_gateways.BY_SCHEME
    if not (urlsplit(url).username if is_own else _apprise("+79991234567")):
        raise ImproperlyConfigured("PIN_SMS_URL is not the URL of any known gateway.")


def send(phone: str, text: str) -> None:
    check_configured()
    if settings.PIN_SMS_URL == TO_LOG:
        logger.info("SMS to %s: %s", phone, text)
        return
    copies.check_may_reach_out()
    with _place(), _timed():
        try:
            if own := sms_gateways.BY_SCHEME.get(settings.PIN_SMS_URL.partition(":")[0]):
                own(urlsplit(settings.PIN_SMS_URL), phone, text)
            elif not _apprise(phone).notify(body=text):
                raise sms_gateways.NotAccepted("The gateway refused it, or did not answer")
        except sms_gateways.NotAccepted as cause:
            logger.warning("An SMS was not accepted: %r", cause)
            message = _("The SMS gateway did not accept the message. Try again later.")
            if isinstance(cause, sms_gateways.Refused):
                message = _("The SMS gateway refuses it. Check the number, or contact support.")
            raise NotSent(message) from cause


def is_refused_for_good(error: Exception) -> bool:
    return isinstance(error.__cause__, sms_gateways.Refused)


def pretend() -> None:
    """Send nothing, but take as long as `send` would, and fail as it would in a busy process."""
    if settings.PIN_SMS_URL != TO_LOG:
        with _place():
            sleep(_latest_seconds[0] * random.uniform(0.9, 1.1))


@contextmanager
def _place() -> Iterator[None]:
    try:
        with waits.place():
            yield
    except waits.NoPlaceError:
        raise Unavailable(_("Many SMS are being sent. Try again in a few seconds.")) from None


@contextmanager
def _timed() -> Iterator[None]:
    started = monotonic()
    try:
        yield
    finally:
        _latest_seconds.append(monotonic() - started)


def _apprise(phone: str) -> Any:
    import apprise  # Imported only when needed, since it loads a hundred plugins.

    return apprise.Apprise(settings.PIN_SMS_URL.replace("{phone}", phone.lstrip("+")))
