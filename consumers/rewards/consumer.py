from django.db.models import Q

from consumers.contracts import DealClosed, LedgerEntryMade
from consumers.definition import Consumer, Subscription
from consumers.rewards import accrual, corrections, recovery
from consumers.rewards.models import Basis, Commission, CommissionStatus
from memberships import queries as identity
from memberships.contracts import MembershipChanged, TerminationChanged
from outbox import db
from outbox.polling import Timer


def apply_memberships(events: list[MembershipChanged]) -> None:
    Basis.store(events)
    accrual.settle(event.membership_id for event in events)
    accrual.refresh_performance((event.agent_user_id, event.company_id) for event in events)


def apply_terminations(events: list[TerminationChanged]) -> None:
    if cancelled := [event for event in events if event.status == "Cancelled"]:
        accrual.settle(event.membership_id for event in cancelled)
        accrual.refresh_performance((event.agent_user_id, event.company_id) for event in cancelled)


def apply_deals(events: list[DealClosed]) -> None:
    won = [deal for deal in events if deal.outcome == "Won"]
    rows = [
        {
            "id": deal.deal_id,
            "agent_user_id": deal.executor_agent_user_id,
            "company_id": deal.origin_agency_company_id,
            "membership_id": deal.membership_id,
            "amount": deal.commission or 0,
            "closed_at": deal.closed_at,
            "status": CommissionStatus.HELD if deal.membership_id else CommissionStatus.NOT_ACCRUED,
        }
        for deal in won
    ]
    db.insert(Commission, rows, "ON CONFLICT DO NOTHING")
    accrual.settle(deal.membership_id for deal in won if deal.membership_id)
    accrual.refresh_performance(
        (deal.executor_agent_user_id, deal.origin_agency_company_id) for deal in won
    )


def drifted_memberships(states: list[MembershipChanged]) -> list[MembershipChanged]:
    pairs = accrual.wrong_performance((state.agent_user_id, state.company_id) for state in states)
    bases = set(Basis.differing(states))
    return [s for s in states if s in bases or (s.agent_user_id, s.company_id) in pairs]


def drifted_deals(states: list[DealClosed]) -> list[DealClosed]:
    """Return the deals whose commission is wrong.

    It is missing, is still held although its membership is known, or has the wrong amount.
    """
    listed = Commission.objects.filter(id__in=[deal.deal_id for deal in states])
    undecided = identity.termination_moments([d.membership_id for d in states if d.membership_id])
    is_decided = Q(status="Left") | Q(status="Active") & ~Q(pk__in=list(undecided))
    known = Basis.objects.filter(is_decided).values("pk")
    settled = listed.exclude(status=CommissionStatus.HELD, membership_id__in=known)
    held = set(settled.values_list("id", "agent_user_id"))
    stored = corrections.stored([deal.deal_id for deal in states])
    return [
        deal
        for deal in states
        if (deal.outcome == "Won" and (deal.deal_id, deal.executor_agent_user_id) not in held)
        or (deal.deal_id in stored and corrections.differs(stored[deal.deal_id], deal))
    ]


def correct_deals(deals: list[DealClosed]) -> None:
    apply_deals(deals)
    corrections.correct(deals)


CONSUMER = Consumer(
    "rewards",
    [
        Subscription(
            MembershipChanged, apply_memberships, drifted_memberships, excess=Basis.withdrawn
        ),
        Subscription(TerminationChanged, apply_terminations),
        Subscription(
            DealClosed,
            apply_deals,
            drifted_deals,
            excess=corrections.withdrawn,
            correct=correct_deals,
            touches=lambda deals: (deal.executor_agent_user_id for deal in deals),
        ),
    ],
    timers=[Timer(accrual.review_due, accrual.due_reviews)],
    restorers={LedgerEntryMade: recovery.list_for_the_head},
)
