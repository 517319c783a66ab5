from typing import Any

from django.apps import AppConfig
from django.conf import settings
from django.core import checks
from django.db import OperationalError, connection
from django.db.backends.signals import connection_created

from memberships.lib import phones
from pin_identity import connections


class PinIdentityConfig(AppConfig):
    name = "pin_identity"

    def ready(self) -> None:
        from memberships import access  # These need the apps to be loaded.
        from memberships.ports import sms
        from outbox import workers
        from pin_identity import gate, sentry

        checks.register(check_gateways, deploy=True)
        checks.register(check_locale, deploy=True)
        connection_created.connect(connections.prepare)
        workers.before_work.connect(gate.check_ready)
        access.check_declared()
        access.check_routes()
        sms.check_url()
        phones.check_regions()
        if settings.SENTRY_DSN:
            sentry.start()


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


def check_locale(**kwargs: Any) -> list[checks.CheckMessage]:
    try:
        with connection.cursor() as cursor:
            cursor.execute("SELECT datctype FROM pg_database WHERE datname = current_database()")
            [locale] = cursor.fetchone()
    except OperationalError:  # The settings can be checked where there is no database.
        return []
    message = (
        f"The database has LC_CTYPE={locale}, in which pg_trgm finds no letters in Cyrillic, so "
        "each name search reads every row. Restore it into one made with LC_CTYPE=C.UTF-8."
    )
    return [checks.Warning(message, id="pin.W004")] if locale in ("C", "POSIX") else []
