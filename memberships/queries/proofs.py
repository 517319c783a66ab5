"""The data that a proof shows. It is read from identity's own tables each time."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import Exists

from memberships import access
from memberships.models import Card, Company, Membership, User
from memberships.queries.team import memberships
from memberships.vocabulary import CompanyStatus, Role


@dataclass(frozen=True)
class WorkPeriod:
    agency: Company
    name: str
    """The person's name as the agency has seen it, or "" if it has seen none."""
    since: datetime
    until: datetime | None


def representing(period: Membership) -> Card | None:
    """Return the membership's card if its agent represents the agency now, or else None.

    The agent must be able to work, the agency must be active, and it must have seen their name.
    """
    working = access.live_roles().filter(
        user=period.agent_user_id, company=period.company_id, role=Role.AGENT
    )
    return (
        Card.objects.filter(Exists(working), membership=period, membership__left_at=None)
        .filter(company__status=CompanyStatus.ACTIVE)
        .exclude(seen_name="")
        .first()
    )


def working_since(period: Membership) -> datetime:
    """Return the start of the card's first day or, until that day comes, the moment of joining."""
    return period.joined_at if period.card.is_yet_to_start else period.card.listed_from


def work_periods(user: User, at: datetime, *, with_mistakes: bool = False) -> list[WorkPeriod]:
    """Return the user's periods of work, with the dates on their cards, latest first.

    An exit that was undone leaves no gap. A scheduled exit that is due by `at` ends its period,
    even if the timers are late.
    """
    own = memberships().filter(agent_user=user, card__is_withdrawn=False).order_by("-joined_at")
    return [
        WorkPeriod(
            each.company,
            each.card.seen_name,
            working_since(each),
            each.card.listed_until
            or (each.leaves_at if each.leaves_at and each.leaves_at <= at else None),
        )
        for each in (own if with_mistakes else own.filter(card__is_mistake=False))
    ]
