"""Limits that hold across all web processes, since they are counted in the database.

A limit's period begins with its first use. docs/security.md lists them all.
"""

from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from django.conf import settings
from django.db.models import F, QuerySet
from django.db.models.functions import Now
from django.utils.crypto import salted_hmac

from memberships.errors import TooManyRequests
from memberships.models import RateWindow
from outbox import db, waits

MINUTE, HOUR, DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)


@dataclass(frozen=True)
class Limit:
    name: str
    most: int
    period: timedelta = HOUR


REQUESTS_PER_CLIENT = Limit("requests per client", settings.PIN_REQUESTS_PER_CLIENT, MINUTE)
WRONG_PASSWORDS_PER_CLIENT = Limit("wrong passwords per client", 50, 15 * MINUTE)
ISSUER_SIGN_INS_PER_CLIENT = Limit("sign-ins at the issuer per client", 1000)
USER_INFO_PER_SUBJECT = Limit("UserInfo requests per sub", 10, MINUTE)
PROOFS_PER_CLIENT = Limit("proofs opened per client", 120, MINUTE)
CODES_PER_CLIENT = Limit("codes per client", settings.PIN_CODES_PER_CLIENT)
GUESSES_PER_CLIENT = Limit("guesses per client", 5 * settings.PIN_CODES_PER_CLIENT)
CODES_PER_PHONE = Limit("codes per phone", 5)
REPEATS_PER_CODE = Limit("repeated requests per client and phone", 20)
CODES_TO_STRANGERS = Limit("codes to strangers", settings.PIN_STRANGER_SMS_PER_DAY, DAY)

CHANGES_PER_USER = Limit("changes per user", 60)
ENROLMENTS_PER_USER = Limit("open enrolments per user", 200, DAY)
JOIN_REQUESTS_PER_USER = Limit("requests to join per user", 30, DAY)
OUTCOMES_PER_USER = Limit("stored outcomes per user", 1000)
REFRESHES_PER_USER = Limit("refreshes per user", 300)
EMAIL_LINKS_PER_USER = Limit("e-mail links per user", 5)
LONG_EXPORTS_PER_USER = Limit("long exports per user", 30)
RESENDS_PER_INVITATION = Limit("resends per invitation", 5)


# The first condition finds a full window without locking it, so a flood of refusals writes nothing.
_COUNT = """
    INSERT INTO rate_windows AS stored (key, hits, expires_at)
    SELECT %(key)s::text, 1, statement_timestamp() + %(period)s WHERE %(most)s > coalesce(
        (SELECT hits FROM rate_windows WHERE key = %(key)s AND expires_at > statement_timestamp()),
        0
    )
    ON CONFLICT (key) DO UPDATE SET
        hits = CASE WHEN stored.expires_at > statement_timestamp() THEN stored.hits + 1 ELSE 1 END,
        expires_at = CASE WHEN stored.expires_at > statement_timestamp()
            THEN stored.expires_at ELSE excluded.expires_at END
    WHERE stored.hits < %(most)s OR stored.expires_at <= statement_timestamp()
    RETURNING hits
"""


def count(limit: Limit, who: object) -> None:
    """Count one use, or raise `TooManyRequests` if the limit is used up.

    Inside a transaction, other uses of the same counter wait for the commit.
    """
    values = {"key": _key(limit, who), "most": limit.most, "period": limit.period}
    if not waits.for_lock(partial(db.query, _COUNT, values)):
        check(limit, who)
        raise TooManyRequests.for_the_next(timedelta(seconds=1) if limit.most else limit.period)


def check(limit: Limit, who: object) -> None:
    """Raise `TooManyRequests` if the limit is used up, without counting a use."""
    full = _window(limit, who).filter(hits__gte=limit.most)
    for expires_at, now in full.values_list("expires_at", Now()):
        raise TooManyRequests.for_the_next(expires_at - now)


def give_back(limit: Limit, who: object) -> None:
    """Take one use off the count."""
    _window(limit, who).filter(hits__gt=0).update(hits=F("hits") - 1)


def used(limit: Limit, who: object) -> int:
    return sum(_window(limit, who).values_list("hits", flat=True))


def _window(limit: Limit, who: object) -> QuerySet[RateWindow]:
    return RateWindow.objects.filter(key=_key(limit, who), expires_at__gt=Now())


def _key(limit: Limit, who: object) -> str:
    """Return the counter's key. It is a keyed hash, since `who` may be a phone or an address."""
    return salted_hmac(limit.name, str(who), algorithm="sha256").hexdigest()
