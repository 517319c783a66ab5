"""An agency's own list of the reasons why people leave."""

from collections.abc import Iterable
from functools import cache

from django.conf import settings
from django.utils import translation
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from memberships.errors import ValidationFailed
from memberships.lib import names
from memberships.vocabulary import MAX_REASON_LENGTH

MOST = 50
_USUAL = [
    gettext_noop("Went to another agency"),
    gettext_noop("Left real estate"),
    gettext_noop("Did not earn enough"),
    gettext_noop("Poor results"),
    gettext_noop("Broke the rules"),
    gettext_noop("Moved to another town"),
    gettext_noop("Family or health"),
]


def usual() -> list[str]:
    """What a new agency's list starts with, in the installation's language."""
    return list(_usual_in(settings.PIN_DEFAULT_LANGUAGE))


def shown(reason: str) -> str:
    """Return a default reason in the reader's language, and any other as it was written."""
    source = _usual_in(settings.PIN_DEFAULT_LANGUAGE).get(reason)
    return _(source) if source else reason


def stored(reason: str) -> str:
    """The reverse of `shown`."""
    return next((each for each in usual() if shown(each) == reason), reason)


def as_listed(reason: str, listed: Iterable[str]) -> str:
    """Return the reason as `listed` spells it, or unchanged if it is not listed."""
    return next((each for each in listed if names.key(each) == names.key(reason)), reason)


def check(reasons: Iterable[str]) -> list[str]:
    """Validate an agency's list of reasons, and return it without blanks and repeats."""
    listed = list({names.key(each): each for each in reasons if each}.values())
    if len(listed) > MOST or any(len(each) > MAX_REASON_LENGTH for each in listed):
        message = _("List at most %(most)d reasons, each in at most %(length)d characters.")
        limits = {"most": MOST, "length": MAX_REASON_LENGTH}
        raise ValidationFailed.on("exitReasons", message % limits)
    return listed


@cache
def _usual_in(language: str) -> dict[str, str]:
    with translation.override(language):
        return {_(source): source for source in _USUAL}
