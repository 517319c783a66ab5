"""Decides which commissions accrue, from stored facts, so the order of events does not matter."""

from collections.abc import Iterable
from uuid import UUID

from django.db.models import QuerySet
from django.db.models.functions import Now

from consumers.definition import in_turn
from consumers.rewards.models import AgentPerformance
from memberships import queries as identity
from outbox import db

Pair = tuple[UUID, UUID]
"""An agent and an agency."""


def settle(membership_ids: Iterable[UUID]) -> None:
    """Accrue each deal that its membership covered when it closed.

    A deal stays held while its membership is unseen or has a status that we do not know, and
    while a termination due before the closing may still be either carried out or cancelled. If
    another producer back-dates an exit, an accrual that nobody has acted on is withdrawn, just
    as it would not have been made had the exit come first.
    """
    ids = set(membership_ids)
    db.query(
        """
        UPDATE rewards_commissions deal SET status = CASE
            WHEN basis.ends_at IS NULL
                AND deal.closed_at >= (%s::jsonb ->> basis.membership_id::text)::timestamptz
            THEN 'Held'
            WHEN (basis.agent_user_id, basis.company_id) = (deal.agent_user_id, deal.company_id)
                AND deal.closed_at >= basis.joined_at
                AND deal.closed_at < coalesce(basis.ends_at, 'infinity')
            THEN CASE WHEN deal.amount > 0 THEN 'Accrued' ELSE 'Paid' END
            ELSE 'NotAccrued' END
        FROM rewards_bases basis
        WHERE deal.membership_id = ANY(%s::uuid[]) AND basis.membership_id = deal.membership_id
          AND basis.status IN ('Active', 'Left')
          AND NOT EXISTS (SELECT FROM rewards_ledger WHERE commission_id = deal.id)
        """,
        [db.as_json(identity.termination_moments(ids)), db.as_array(ids)],
    )


_PERFORMANCE = """
    SELECT agent, company, may_accrue, review_at, deals_won, amount + adjusted AS earned, paid
    FROM unnest(%s::uuid[], %s::uuid[]) AS pair(agent, company),
    LATERAL (
        SELECT coalesce(bool_or(status = 'Active' OR ends_at > statement_timestamp()), false),
            min(ends_at) FILTER (WHERE ends_at > statement_timestamp())
        FROM rewards_bases WHERE agent_user_id = agent AND company_id = company
    ) AS standing(may_accrue, review_at),
    LATERAL (
        SELECT count(*),
            coalesce(sum(deal.amount) FILTER (WHERE status IN ('Accrued', 'Paid')), 0),
            coalesce(sum(ledger.adjusted), 0), coalesce(sum(ledger.paid), 0)
        FROM rewards_commissions deal, LATERAL (
            SELECT sum(amount) FILTER (WHERE kind = 'Adjustment'),
                sum(amount) FILTER (WHERE kind <> 'Adjustment')
            FROM rewards_ledger WHERE commission_id = deal.id
        ) AS ledger(adjusted, paid)
        WHERE agent_user_id = agent AND company_id = company
    ) AS totals(deals_won, amount, adjusted, paid)
"""


def refresh_performance(pairs: Iterable[Pair]) -> None:
    db.query(
        f"""
        INSERT INTO rewards_agent_performance
            (agent_user_id, company_id, may_accrue, review_at, deals_won, earned, paid)
        {_PERFORMANCE}
        ON CONFLICT (agent_user_id, company_id) DO UPDATE SET
            may_accrue = excluded.may_accrue, review_at = excluded.review_at,
            deals_won = excluded.deals_won, earned = excluded.earned, paid = excluded.paid
        """,
        _arrays(pairs),
    )


def wrong_performance(pairs: Iterable[Pair]) -> set[Pair]:
    rows = db.query(
        f"""
        SELECT agent, company FROM ({_PERFORMANCE}) due
        LEFT JOIN rewards_agent_performance held ON (agent_user_id, company_id) = (agent, company)
        WHERE (held.may_accrue, held.deals_won, held.earned, held.paid)
            IS DISTINCT FROM (due.may_accrue, due.deals_won, due.earned, due.paid)
        """,
        _arrays(pairs),
    )
    return set(rows)


def due_reviews() -> QuerySet[AgentPerformance]:
    return AgentPerformance.objects.filter(review_at__lte=Now())


def review_due() -> int:
    """Refresh the totals of agents whose exits, post-dated by another producer, are now due."""
    pairs = list(due_reviews().values_list("agent_user_id", "company_id")[:500])
    return in_turn("rewards", refresh_performance, pairs)


def _arrays(pairs: Iterable[Pair]) -> list[str]:
    unique = set(pairs)
    return [db.as_array(pair[side] for pair in unique) for side in (0, 1)]
