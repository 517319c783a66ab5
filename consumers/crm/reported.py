"""Deals that an outside CRM reports, where the bundled one is off, so that commissions accrue."""

from collections.abc import Collection, Iterable
from datetime import datetime
from decimal import Decimal
from operator import attrgetter
from uuid import UUID, uuid5

from django.conf import settings
from django.utils.translation import gettext as _

from consumers.contracts import DealClosed
from consumers.crm.errors import CrmIsBundled, DealNotCovered, DealReportedOtherwise
from consumers.crm.models import Process, ProcessStatus, ReportedDeal
from consumers.crm.operations import deal_closed
from memberships import access, audit
from memberships import queries as identity
from memberships.access import Actor
from memberships.errors import ValidationFailed
from memberships.operations.shared.atomic import operation
from memberships.vocabulary import CLOCK_SKEW, ProcessKind
from outbox import db, versions
from outbox.enqueue import enqueue

_DETAILS = attrgetter("executor_id", "outcome", "commission")


@operation()
def report_deal(
    *,
    actor: Actor,
    company_id: UUID,
    external_id: str,
    executor_id: UUID,
    outcome: str,
    commission: Decimal | None,
    closed_at: datetime,
) -> ReportedDeal:
    """Record a deal that an outside CRM has closed, and publish it. A repeat publishes nothing."""
    access.require_operator(actor)
    # With the Executor locked, neither their exit nor their erasure is half done.
    rights, users = access.authorise(actor, company_id, access.MANAGE_USERS, [executor_id])
    if "crm" in settings.PIN_CONSUMERS:
        raise CrmIsBundled
    if outcome != ProcessStatus.WON:
        commission = commission or None
    deal = ReportedDeal(
        id=uuid5(company_id, external_id),
        company_id=company_id,
        external_id=external_id,
        executor_id=executor_id,
        outcome=outcome,
        commission=commission,
        closed_at=closed_at,
    )
    db.lock(f"reported deal.{deal.id}")
    if stored := ReportedDeal.objects.filter(id=deal.id).first():
        if _DETAILS(stored) != _DETAILS(deal) or closed_at != (stored.said_at or stored.closed_at):
            raise DealReportedOtherwise
        return stored

    if closed_at > (at := db.now()) + CLOCK_SKEW:
        raise ValidationFailed.on("closedAt", _("It cannot be in the future."))
    if closed_at > at:
        deal.said_at, deal.closed_at, closed_at = closed_at, at, at
    if commission is not None and outcome != ProcessStatus.WON:
        raise ValidationFailed.on("commission", _("Only a won deal has a commission."))
    if not identity.has_worked_in(rights, executor_id):
        raise ValidationFailed.on("executorUserId", _("This person has never been in the agency."))
    if users[executor_id].erased_at:
        raise ValidationFailed.on("executorUserId", _("This person has been erased."))
    deal.membership_id = identity.membership_at(rights, executor_id, closed_at)
    if outcome == ProcessStatus.WON and not (
        deal.membership_id or identity.was_only_a_manager(rights, executor_id, closed_at)
    ):
        raise DealNotCovered
    deal.version = versions.seen(DealClosed, [deal.id])[deal.id] + 1
    deal.save(force_insert=True)
    audit.write(
        audit.entry(
            audit.Action.DEAL_REPORTED,
            at=at,
            actor_id=actor.id,
            subject_id=executor_id,
            company_id=company_id,
            deal=external_id,
            outcome=outcome,
            amount=commission,
        )
    )
    enqueue([_closed(deal)], at=at)
    return deal


def with_own_closed(after: UUID, limit: int) -> list[DealClosed]:
    """Return a page of the DealClosed snapshot, with both the bundled CRM's and reported deals.

    It has both kinds whether the bundled CRM is on or off, since a resync would take back the
    commissions of any kind that was missing.
    """
    own = Process.objects.filter(kind=ProcessKind.DEAL, closed_at__isnull=False, id__gt=after)
    reported = ReportedDeal.objects.filter(id__gt=after)
    both = [
        *map(deal_closed, own.order_by("id")[:limit]),
        *map(_closed, reported.order_by("id")[:limit]),
    ]
    return sorted(both, key=attrgetter("deal_id"))[:limit]


def titles(deal_ids: Collection[UUID]) -> dict[UUID, str]:
    """Return the reported deals' external ids, which serve as their titles."""
    return dict(ReportedDeal.objects.filter(id__in=deal_ids).values_list("id", "external_id"))


def named(company_id: UUID, words: str) -> Iterable[UUID]:
    found = ReportedDeal.objects.filter(company_id=company_id, external_id__icontains=words)
    return found.values_list("id", flat=True)


def _closed(deal: ReportedDeal) -> DealClosed:
    return DealClosed(
        deal.id,
        deal.company_id,
        deal.executor_id,
        deal.membership_id,
        deal.outcome,
        deal.commission,
        deal.closed_at,
        version=deal.version,
    )
