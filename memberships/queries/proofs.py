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
    since: datetime
    until: datetime | None


def has_vouched_name(card: Card) -> bool:
    """Whether the agency stands behind its name. Under open enrolment nobody has looked at it."""
    period = card.membership
    assert period
    let_self_in = period.invitation_id is None and period.created_by_user_id == card.agent_user_id
    return bool(card.full_name) and (card.name_is_set or not let_self_in)


def representing(period: Membership) -> Card | None:
    """The membership's card, if its agent represents the agency now."""
    working = access.live_roles().filter(
        user=period.agent_user_id, company=period.company_id, role=Role.AGENT
    )
    card = (
        Card.objects.filter(Exists(working), membership=period, membership__left_at=None)
        .filter(company__status=CompanyStatus.ACTIVE)
        .select_related("membership")
        .first()
    )
    return card if card and has_vouched_name(card) else None


def work_periods(user: User, at: datetime) -> list[WorkPeriod]:
    """Latest first. One ends at its scheduled moment, even if the timers are late."""
    own = memberships().filter(agent_user=user, card__is_mistake=False).order_by("-joined_at")
    return [
        WorkPeriod(
            each.company,
            each.joined_at,
            each.left_at or (each.leaves_at if each.leaves_at and each.leaves_at <= at else None),
        )
        for each in own
    ]
