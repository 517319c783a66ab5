"""An account's earlier number is told when someone else has given the account a new way in."""

from datetime import timedelta

from django.conf import settings
from django.db.models.functions import Now
from django.utils import translation
from django.utils.translation import gettext as _

from memberships.errors import Unavailable
from memberships.models import ChangeAlert
from memberships.ports import sms
from outbox import db

RETRY_AFTER = timedelta(minutes=5)


def send_next() -> int:
    """A timer. The SMS names nobody and no number, since its own may be a stranger's by now."""
    waiting = ChangeAlert.objects.filter(expires_at__gt=Now()).select_related("user")
    if (alert := db.claim(waiting, RETRY_AFTER)) is None:
        return 0
    with translation.override(alert.user.language):
        text = (
            _("Your %s account now has another phone number.")
            if alert.is_about_phone
            else _("Your %s account is now linked to another sign-in.")
        ) % settings.PIN_SITE_NAME
        advice = _("If you did not expect that, contact support at once.")
    try:
        sms.send(alert.phone, f"{text} {advice}")
    except Unavailable as error:
        if not sms.is_refused_for_good(error):
            return 1
    ChangeAlert.objects.filter(pk=alert.pk).delete()
    return 1
