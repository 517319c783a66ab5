"""Ending requests to join, including those that another step has made pointless."""

from datetime import datetime
from uuid import UUID

from django.db.models import QuerySet

from memberships import audit, queries
from memberships.audit import Action
from memberships.events import Fact, record
from memberships.models import JoinRequest
from memberships.vocabulary import RequestStatus
from outbox import db, waits

_ACTIONS: dict[str, Action] = {
    RequestStatus.PENDING: Action.REQUESTED,
    RequestStatus.APPROVED: Action.REQUEST_APPROVED,
    RequestStatus.DECLINED: Action.REQUEST_DECLINED,
    RequestStatus.WITHDRAWN: Action.REQUEST_WITHDRAWN,
    RequestStatus.EXPIRED: Action.REQUEST_EXPIRED,
    RequestStatus.CLOSED: Action.REQUEST_CLOSED,
}


def end_request(
    request: JoinRequest, status: RequestStatus, at: datetime, manager_id: UUID | None = None
) -> Fact:
    request.status, request.closed_at = status, at
    request.save()
    return entry(request, at, manager_id)


def close_requests(requests: QuerySet[JoinRequest], at: datetime) -> list[Fact]:
    """Close the pending requests without an answer. Any past its deadline is marked expired."""
    pending = requests.filter(status=RequestStatus.PENDING).order_by("id")
    return [
        end_request(
            each, RequestStatus.CLOSED if at < each.expires_at else RequestStatus.EXPIRED, at
        )
        for each in waits.lock_rows(pending)
    ]


def lapsed() -> QuerySet[JoinRequest]:
    return JoinRequest.objects.filter(queries.is_lapsed_request())


def expire_requests(*, limit: int = 500) -> int:
    """Mark overdue requests as expired, and return how many there were.

    Each stopped being valid at its deadline. This timer only records that.
    """
    with db.worker_transaction():
        free, at = list(lapsed().select_for_update(no_key=True, skip_locked=True)[:limit]), db.now()
        record(*(end_request(each, RequestStatus.EXPIRED, at) for each in free), at=at)
    return len(free)


def entry(request: JoinRequest, at: datetime, manager_id: UUID | None = None) -> Fact:
    """Return the audit entry for the request's current status.

    It has a copy of the name and the phone, and no link to the account. With one, the agency's log
    would show a stranger's current profile for ever.
    """
    return audit.entry(
        _ACTIONS[request.status],
        at=at,
        actor_id=manager_id,
        company_id=request.company_id,
        requestId=request.id,
        fullName=request.full_name,
        phone=request.phone,
    )
