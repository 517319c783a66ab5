"""Sends an SMS through the gateway that `PIN_SMS_URL` names."""

import logging

from django.conf import settings
from django.utils.translation import gettext as _

from memberships.errors import Unavailable

logger = logging.getLogger(__name__)

TO_LOG = "log"


def check_configured() -> None:
    if not settings.PIN_SMS_URL:
        raise Unavailable(_("No SMS gateway is set up. Contact the platform's support."))


def send(phone: str, text: str) -> None:
    check_configured()
    if settings.PIN_SMS_URL == TO_LOG:
        logger.info("SMS to %s: %s", phone, text)
        return
    import apprise  # It loads a hundred plugins, which only a sender should pay for.

    gateway = apprise.Apprise(settings.PIN_SMS_URL.replace("{phone}", phone.lstrip("+")))
    if not gateway.notify(body=text):
        raise Unavailable(_("The SMS gateway did not accept the message. Try again later."))
