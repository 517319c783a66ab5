"""Identity's present state as event payloads, for a consumer that is new or out of sync."""

from collections.abc import Iterator
from typing import Any
from uuid import UUID

import msgspec

from memberships import events
from memberships.contracts import (
    AccessChanged,
    CompanyChanged,
    MembershipChanged,
    PostingChanged,
    UserChanged,
)
from memberships.models import Company, Membership, Posting, User
from memberships.vocabulary import Role
from outbox import db


def memberships(after: UUID, limit: int) -> list[MembershipChanged]:
    rows = Membership.objects.filter(id__gt=after).order_by("id")[:limit]
    return [events.snapshot(membership) for membership in rows]


def memberships_by_joining(limit: int) -> Iterator[list[MembershipChanged]]:
    """Yield all memberships in pages of `limit`, in the order in which they began."""
    rest = every = Membership.objects.order_by("joined_at", "id")
    while rows := list(rest[:limit]):
        yield [events.snapshot(membership) for membership in rows]
        last = rows[-1]
        rest = every.filter(joined_at__gte=last.joined_at).exclude(
            joined_at=last.joined_at, id__lte=last.id
        )


def users(after: UUID, limit: int) -> list[UserChanged]:
    rows = User.objects.filter(id__gt=after, is_key=False).order_by("id")[:limit]
    return [events.user_snapshot(user) for user in rows]


def companies(after: UUID, limit: int) -> list[CompanyChanged]:
    rows = Company.objects.filter(id__gt=after).order_by("id")[:limit]
    return [events.company_snapshot(company) for company in rows]


def rights(after: UUID, limit: int) -> list[AccessChanged]:
    # One statement, so that a user's version and roles are of the same moment.
    users = User.objects.raw(
        """
        SELECT id, status, access_version, updated_at, withheld_in,
            ARRAY(SELECT role FROM role_assignments WHERE user_id = users.id ORDER BY id) AS names,
            ARRAY(
                SELECT company_id FROM role_assignments WHERE user_id = users.id ORDER BY id
            ) AS companies,
            (
                SELECT json_object_agg(company_id, office_ids) FROM role_assignments
                WHERE user_id = users.id AND role = 'office_head'
            ) AS offices
        FROM users WHERE id > %s AND NOT is_key ORDER BY id LIMIT %s
        """,
        [after, limit],
    )
    return list(map(_rights_of, users))


def _rights_of(user: Any) -> AccessChanged:
    by_agency = msgspec.convert(user.offices or {}, dict[UUID, list[UUID]])
    offices: events.Headships = {(Role.OFFICE_HEAD, id_): ids for id_, ids in by_agency.items()}
    return events.access_snapshot(user, zip(user.names, user.companies, strict=True), offices)


def postings(after: UUID, limit: int) -> list[PostingChanged]:
    told = Posting.objects.filter(id__gt=after, card__membership__isnull=False)
    return list(map(events.posting_snapshot, told.select_related("card").order_by("id")[:limit]))


_VIOLATIONS = {
    "AM1: two Active memberships in one agency": """
        SELECT agent_user_id FROM agent_memberships WHERE status = 'Active'
        GROUP BY agent_user_id, company_id HAVING count(*) > 1""",
    "AM2: a membership in the audit log is gone, or reopened": """
        SELECT data->>'membershipId' FROM audit_log
        LEFT JOIN agent_memberships m ON m.id = (data->>'membershipId')::uuid
        WHERE action LIKE 'membership.%%' AND (m.id IS NULL OR m.status = 'Active'
            AND action IN (
                'membership.left', 'membership.terminated', 'membership.ended_by_agreement'))""",
    "AM3: status, end and reason disagree": """
        SELECT id FROM agent_memberships WHERE left_at <= joined_at
            OR (status = 'Left') <> (left_at IS NOT NULL)
            OR (status = 'Left') <> (leave_reason IS NOT NULL)""",
    "AM4: an Active membership of a user who is no Agent": """
        SELECT m.id FROM agent_memberships m JOIN users u ON u.id = m.agent_user_id
        WHERE m.status = 'Active' AND u.type <> 'Agent'""",
    "AM5: an Active membership of a company that is no agency": """
        SELECT m.id FROM agent_memberships m JOIN companies c ON c.id = m.company_id
        WHERE m.status = 'Active' AND c.type NOT IN ('Agency', 'Broker', 'Partner')""",
    "AM6: the selected agency has no Active membership": """
        SELECT id FROM users u WHERE type = 'Agent' AND company_id IS NOT NULL AND NOT EXISTS (
            SELECT FROM agent_memberships
            WHERE (agent_user_id, company_id, status) = (u.id, u.company_id, 'Active'))""",
    "AM6: the agent roles do not match the Active memberships": """
        WITH due AS (
            SELECT u.id, m.company_id FROM users u
            LEFT JOIN agent_memberships m ON m.agent_user_id = u.id AND m.status = 'Active'
            WHERE u.type = 'Agent'
        ), held AS (SELECT user_id, company_id FROM role_assignments WHERE role = 'agent')
        SELECT DISTINCT id
        FROM ((TABLE due EXCEPT TABLE held) UNION (TABLE held EXCEPT TABLE due)) AS wrong
        """,
    "A membership has no card, or its card disagrees on whose it is or whether it lasts": """
        SELECT m.id FROM agent_memberships m LEFT JOIN agent_cards c ON c.membership_id = m.id
        WHERE (c.agent_user_id, c.company_id, c.listed_until IS NULL)
            IS DISTINCT FROM (m.agent_user_id, m.company_id, m.left_at IS NULL)""",
    "A card's office is not that of its posting, or not its agency's, or has another name": """
        SELECT c.id FROM agent_cards c LEFT JOIN offices o ON o.id = c.office_id
        LEFT JOIN office_postings p ON p.card_id = c.id AND coalesce(p.ended_by, '') IN ('', 'Exit')
        WHERE p.office_id IS DISTINCT FROM c.office_id OR coalesce(o.name, '') <> c.office
            OR o.company_id <> c.company_id
            OR p.id IS NOT NULL AND (p.until IS NULL) <> (c.listed_until IS NULL)""",
    "A card is shown to another office than that of its owner's latest card": """
        SELECT id FROM (
            SELECT c.id, latest_office_id, first_value(office_id) OVER (
                PARTITION BY c.company_id, coalesce(c.agent_user_id, c.id)
                ORDER BY is_mistake, joined_at DESC
            ) AS due
            FROM agent_cards c LEFT JOIN agent_memberships m ON m.id = c.membership_id
        ) cards WHERE latest_office_id IS DISTINCT FROM due""",
    "A card is bound to someone who does not manage its agency, or lasts in one that is closed": """
        SELECT c.id FROM agent_cards c JOIN companies agency ON agency.id = c.company_id
        WHERE c.membership_id IS NULL AND c.listed_until IS NULL AND (
            agency.closed_at IS NOT NULL OR c.manager_id IS NOT NULL AND NOT EXISTS (
                SELECT FROM role_assignments
                WHERE (user_id, company_id) = (c.manager_id, c.company_id) AND role <> 'agent'))""",
    "Someone heads an office that is closed, or is not the agency's": """
        SELECT user_id FROM role_assignments held, unnest(office_ids) AS headed
        WHERE NOT EXISTS (
            SELECT FROM offices WHERE id = headed AND company_id = held.company_id AND NOT is_closed
        )""",
    "Someone holds a role in an agency that is closed": """
        SELECT user_id FROM role_assignments held JOIN companies c ON c.id = held.company_id
        WHERE c.closed_at IS NOT NULL""",
    "An exit is still scheduled for a membership that has ended": """
        SELECT m.id FROM agent_memberships m JOIN (
            SELECT membership_id FROM resignations WHERE status = 'Pending'
            UNION ALL SELECT membership_id FROM scheduled_terminations WHERE status = 'Pending'
        ) pending ON pending.membership_id = m.id WHERE m.status = 'Left'""",
    "A pause of someone who holds no role there, or that no access event has told": """
        SELECT p.id FROM pauses p JOIN users u ON u.id = p.user_id
        WHERE p.status = 'Paused' AND coalesce(p.until > now(), true) AND NOT (
            p.company_id = ANY(u.withheld_in) AND EXISTS (
                SELECT FROM role_assignments
                WHERE (user_id, company_id) = (p.user_id, p.company_id)))""",
}


def violations() -> list[str]:
    """Return a line for each breach of an invariant. No operation can cause one."""
    return [f"{rule}: {row[0]}" for rule, sql in _VIOLATIONS.items() for row in db.query(sql)]
