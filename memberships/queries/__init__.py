"""Reads. Other contexts ask here for what must be live or is not in an event."""

from memberships.queries.directory import (
    Agency,
    Contact,
    agencies,
    contacts,
    manager_ids,
    termination_moments,
)
from memberships.queries.invited import (
    Invitee,
    add_deliveries,
    invitations,
    invitations_to,
    invitees,
    open_invitations,
)
from memberships.queries.lookups import M, company, one, user
from memberships.queries.searching import matching, matching_name, matching_phone, user_ids
from memberships.queries.team import (
    MembershipRow,
    as_row,
    audit_log,
    colleagues,
    latest_membership,
    managers,
    memberships,
    pending_termination,
    roster,
)
