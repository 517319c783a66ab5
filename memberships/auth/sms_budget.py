"""Which numbers may be sent a code, so that a stranger cannot run up the platform's bill.

A stranger's number is one with no account and no open invitation. It gets a code only if it is in
one of `PIN_SMS_REGIONS`, and only while the day's budget lasts.
"""

from contextlib import suppress
from dataclasses import dataclass

from django.conf import settings
from django.utils.translation import gettext as _

from memberships import counters, limits, queries
from memberships.errors import TooManyRequests
from memberships.lib import phones
from memberships.models import User
from memberships.ports import sms

_EVERYONE = ""


@dataclass(frozen=True)
class Permit:
    is_known: bool
    is_open: bool
    """Whether a stranger's number in that country would get its code now."""

    def send(self, phone: str, text: str) -> bool:
        """Send the SMS if this permit allows it, and return whether it was sent.

        While strangers get no code, neither the answer nor its timing may reveal who is known. So a
        withheld SMS takes as long as a real one, and the gateway's refusal is only logged.
        """
        if self.is_open:
            sms.send(phone, text)
            return True
        if self.is_known:
            with suppress(sms.NotSent):
                sms.send(phone, text)
                return True
        else:
            sms.pretend()
        return False

    def settle(self, *, is_sent: bool) -> None:
        """If a stranger's code was not sent, refund it to the budget or count it as withheld.

        Call it once, outside a transaction, since every request shares these counts.
        """
        if self.is_known or is_sent:
            return
        if self.is_open:
            limits.give_back(limits.CODES_TO_STRANGERS, _EVERYONE)
        else:
            counters.count_withheld_code()


def permit_for(phone: str) -> Permit:
    """Return the permit for a number, taking one code from the budget if it is a stranger's.

    Call it outside a transaction.
    """
    is_known = User.objects.filter(phone=phone).exists() or queries.is_invited(phone)
    if not _is_in_regions(phone):
        return Permit(is_known, is_open=False)
    try:
        (limits.check if is_known else limits.count)(limits.CODES_TO_STRANGERS, _EVERYONE)
    except TooManyRequests:
        return Permit(is_known, is_open=False)
    return Permit(is_known, is_open=True)


def spent() -> int:
    return limits.used(limits.CODES_TO_STRANGERS, _EVERYONE)


def caveat(phone: str) -> str:
    """Return a warning that the code may not come, for the page that says that it was sent.

    It is empty if strangers get codes too. It never depends on who has the number.
    """
    if not _is_in_regions(phone):
        return _(
            "A number in this country (%s) gets a code only if it has an account or an invitation."
        ) % phones.country_name(phones.region_of(phone))
    if spent() >= limits.CODES_TO_STRANGERS.most:
        return _("For now, a number gets a code only if it has an account or an invitation.")
    return ""


def _is_in_regions(phone: str) -> bool:
    return phones.region_of(phone) in settings.PIN_SMS_REGIONS
