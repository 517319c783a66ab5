"""What a proof shows. All of it is read at the moment of asking, from identity's own tables."""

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
    """The one that the agency has seen, if any."""
    since: datetime
    until: datetime | None


def representing(period: Membership) -> Card | None:
    """The membership's card, if its agent represents the agency now."""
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
    """Its card's first day. Until that comes, they work from the day that they joined."""
    return period.joined_at if period.card.is_yet_to_start else period.card.listed_from


def work_periods(user: User, at: datetime, *, with_mistakes: bool = False) -> list[WorkPeriod]:
    """As their cards have them, latest first. An exit that was undone leaves no gap, and a
    scheduled one counts from its moment, even if the timers are late."""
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
