"""The entries of the audit log that a caller may read."""

from datetime import datetime
from typing import Any

from django.db.models import (
    Q,
    QuerySet,
    TextField,
    Value,
)
from django.db.models.fields.json import KT
from django.db.models.functions import Cast
from django.db.models.lookups import In

from memberships import access
from memberships.access import Rights
from memberships.models import (
    AuditEntry,
    Invitation,
    JoinRequest,
)
from memberships.queries.team import plain_cards


def audit_log(
    rights: Rights,
    *,
    since: datetime | None = None,
    until: datetime | None = None,
    **exact: object,
) -> QuerySet[AuditEntry]:
    found = rights.limit(AuditEntry.objects.filter(**exact), in_office=_entries_about)
    if access.MANAGE_USERS not in rights and rights.office_ids is not None:
        found = found.annotate(is_by_name_only=Value(True))
    if since:
        found = found.filter(at__gte=since)
    if until:
        found = found.filter(at__lt=until)
    return found


def _entries_about(rights: Rights) -> Q:
    """Return the condition that an audit entry concerns the caller's offices.

    That covers their people, invitations and join requests, and their cards with no membership.
    """

    def naming(key: str, rows: QuerySet[Any]) -> Q:
        ids = rows.values(text=Cast("id", TextField()))
        return Q(In(KT(f"data__{key}"), ids), subject=None)

    invitations = Invitation.objects.filter(office__in=rights.office_ids or ())
    from_files = plain_cards(rights).filter(agent_user=None)
    return (
        Q(subject__in=rights.people())
        | naming("invitationId", invitations)
        | naming("requestId", JoinRequest.objects.filter(requests_of_offices(rights)))
        | naming("cardId", from_files)
    )


def requests_of_offices(rights: Rights) -> Q:
    """Return the condition that a join request belongs to one of the caller's offices.

    An approved request follows its agent to another office, as its invitation does.
    """
    offices = rights.office_ids
    return Q(invitation=None, office__in=offices) | Q(invitation__office__in=offices)
