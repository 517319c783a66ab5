from typing import Any
from uuid import UUID

from consumers.access.models import EffectiveRights
from consumers.definition import Consumer, Subscription
from memberships.contracts import AccessChanged
from memberships.vocabulary import UserStatus
from outbox import db


def _row(event: AccessChanged) -> dict[str, Any]:
    is_active = event.status == UserStatus.ACTIVE
    held, withheld = (event.roles, event.withheld_in) if is_active else ((), ())
    return {
        "user_id": event.user_id,
        "roles": [
            [r.role, r.company_id and str(r.company_id), *map(str, r.office_ids)] for r in held
        ],
        "withheld_in": [str(company_id) for company_id in withheld],
        "version": event.version,
    }


def apply_rights(events: list[AccessChanged]) -> None:
    db.upsert(EffectiveRights, [_row(event) for event in events], key=["user_id"])


def drifted_rights(states: list[AccessChanged]) -> list[AccessChanged]:
    rows = EffectiveRights.objects.filter(pk__in=[state.user_id for state in states]).values()
    held = {row["user_id"]: dict(row) for row in rows}
    return [state for state in states if held.get(state.user_id) != _row(state)]


def withdrawn_rights(ids: list[UUID]) -> list[AccessChanged]:
    held = EffectiveRights.objects.filter(pk__in=ids).exclude(roles=[], withheld_in=[])
    return [
        AccessChanged(row.user_id, UserStatus.BLOCKED, (), db.now(), version=row.version)
        for row in held
    ]


CONSUMER = Consumer(
    "access", [Subscription(AccessChanged, apply_rights, drifted_rights, excess=withdrawn_rights)]
)
