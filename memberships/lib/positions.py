"""Which positions in an agency's staff list are those of agents."""

import re
from collections.abc import Collection, Iterable

from django.utils.translation import gettext as _

from memberships.errors import ValidationFailed
from memberships.lib import names

MOST, LONGEST = 200, 100
_PLAINLY_OTHERS = re.compile(
    r"бухгалтер|кассир|экономист|финанс|кадр|персонал[уа]?\b|юрис|секретар|делопроизвод|администратор"
    r"|офис.менеджер|\bводител|курьер|убор|охран|программист|маркетолог|дизайнер|фотограф|директор"
    r"|accountant|bookkeeper|cashier|financ|lawyer|secretary|receptionist|administrator|\bhr\b"
    r"|office manager|driver|courier|cleaner|programmer|designer|photographer|director"
)
_PLAINLY_AGENTS = re.compile(r"агент(?!ств)|ри[еэ]лт|брокер|\bagent|realtor|broker")


def is_agents(position: str, chosen: Collection[str]) -> bool:
    """Return whether this is an agent's position.

    `chosen` is the agency's list of such positions. If that is empty, every position counts unless
    it is clearly another job, such as an accountant's.
    """
    if position and chosen:
        return names.key(position) in map(names.key, chosen)
    typed = position.lower()
    return bool(_PLAINLY_AGENTS.search(typed) or not _PLAINLY_OTHERS.search(typed))


def is_known(position: str) -> bool:
    return bool(_PLAINLY_AGENTS.match(position.lower()) or _PLAINLY_OTHERS.match(position.lower()))


def why_not(position: str) -> str:
    return (
        _("“%s” is not an agent's position, so no SMS is sent. A head can change that in Settings.")
        % position
    )


def check(positions: Iterable[str]) -> list[str]:
    """Validate an agency's list of positions, and return it without blanks and repeats."""
    listed = list({names.key(each): each for each in positions if each}.values())
    if len(listed) > MOST or any(len(each) > LONGEST for each in listed):
        message = _("List at most %(most)d positions, each in at most %(length)d characters.")
        raise ValidationFailed.on("agentPositions", message % {"most": MOST, "length": LONGEST})
    return listed
