"""The functions that read identity's data.

Other contexts call them for data that must be up to date or is not in an event.
"""

from memberships.queries.audit_entries import audit_log
from memberships.queries.audit_texts import add_audit_texts
from memberships.queries.directory import (
    Agency,
    Contact,
    agencies,
    contacts,
    erased_among,
    is_erased,
    manager_ids,
    operator_ids,
    other_owner,
)
from memberships.queries.exits import (
    Receipt,
    ReceiptLine,
    agreed_exits,
    card_exit_entry,
    closed_exits,
    closed_with,
    coming_exits,
    exit_entry,
    late_confirmations,
    lines_to_dismiss,
    open_exits,
    receipts,
    undone_exits,
)
from memberships.queries.invited import (
    Invitee,
    add_deliveries,
    addressed_to,
    among_sent,
    invitations,
    invitations_to,
    invited_names,
    invited_offices,
    invited_with_no_card,
    invitees,
    is_invited,
    lapsed_invitations,
    latest_invitation,
    open_invitations,
)
from memberships.queries.joining import (
    PastPeriod,
    add_history,
    is_lapsed_request,
    is_open_request,
    join_link,
    join_links,
    join_requests,
)
from memberships.queries.lookups import company, one, one_locked, one_or_none, user
from memberships.queries.naming import Known, known_as, known_ids, known_to
from memberships.queries.own_data import card_ids_of
from memberships.queries.people import People
from memberships.queries.postings import (
    Place,
    heads_over,
    managers_of_card,
    managers_over,
    office_heads,
    office_names,
    offices,
    place_of,
    postings_of,
    standing_successor_of,
    standing_successors,
)
from memberships.queries.proofs import representing, work_periods, working_since
from memberships.queries.role_holders import (
    colleagues,
    colleagues_beside,
    count_roles,
    first_colleagues,
    has_worked_in,
    is_last_head,
    last_heads,
    managers,
    matching_managers,
    roles,
    was_only_a_manager,
)
from memberships.queries.schedules import (
    batches,
    count_overdue_exits,
    counting_on,
    has_pending_exit,
    notice_moments,
    pending_exits,
    pending_resignation,
    pending_termination,
    scheduled_exits,
    scheduled_resignations,
    scheduled_terminations,
    termination_moments,
    unfinished_batches,
)
from memberships.queries.searching import (
    matching,
    matching_card,
    matching_name,
    matching_phone,
    user_ids,
)
from memberships.queries.shut_out import (
    NEW_FOR,
    agency_cards,
    card_names,
    cards_in_reach,
    is_of_a_newcomer,
    last_out,
    next_exit_at,
    open_cards_of,
    out_since,
    shut_out_cards,
    waiting_cards,
)
from memberships.queries.team import (
    CardRow,
    MembershipRow,
    as_row,
    card_rows,
    cards,
    counted_cards,
    handed_work,
    holding_number,
    is_on_team,
    latest_membership,
    likely_doubles,
    membership_at,
    memberships,
    not_to_rehire,
    plain_cards,
    roster,
    ticked_cards,
    unclaimed_cards,
    with_nothing_ahead,
)
from memberships.queries.timeline import (
    Stay,
    Timeline,
    as_seen,
    cards_ever_seen,
    keep_as_seen,
    search_then,
)
from memberships.queries.turnover import Figures, Turnover
