from typing import Any

from django.apps import AppConfig
from django.conf import settings
from django.core import checks


class PinIdentityConfig(AppConfig):
    name = "pin_identity"

    def ready(self) -> None:
        checks.register(check_gateways, deploy=True)


def check_gateways(**kwargs: Any) -> list[checks.CheckMessage]:
    found = {
        "pin.W001": not settings.PIN_SMS_URL
        and "PIN_SMS_URL is not set: no invitation, sign-in code or password link can be sent.",
        "pin.W002": settings.PIN_SMS_URL == "log"
        and "PIN_SMS_URL is `log`: sign-in codes and phones are written to the log.",
        "pin.W003": not settings.EMAIL_URL
        and "notifications" in settings.PIN_CONSUMERS
        and "EMAIL_URL is not set: no notification is sent by e-mail.",
    }
    return [checks.Warning(message, id=id_) for id_, message in found.items() if message]
