"""SMS alerts to an account's previous number when someone else changes its phone or sign-in."""

from datetime import timedelta

from django.conf import settings
from django.utils import translation
from django.utils.translation import gettext as _

from memberships import jobs
from memberships.errors import Unavailable
from memberships.models import ChangeAlert, Job
from memberships.ports import sms


def _send(job: Job) -> None:
    """Send the alert. It has no name or number, since the old phone may be a stranger's by now."""
    if (alert := ChangeAlert.objects.filter(id=int(job.target)).first()) is None:
        return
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
            raise
    alert.delete()


SEND_ALERT = jobs.Task(_send, timedelta(minutes=5), timedelta(hours=1))
