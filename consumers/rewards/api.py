from typing import Any
from uuid import UUID

from rest_framework import serializers
from rest_framework.response import Response

from consumers.rewards import models, operations, queries
from consumers.rewards.errors import NoPayment, NoRefund, NotAccrued
from memberships.access import MANAGE_USERS, VIEW_OFFICE
from memberships.api.base import ApiViewSet, Data, endpoint, route
from memberships.api.fields import Input, Money, Note, Output
from memberships.api.pages import Paged, page_of, paginate
from memberships.errors import RestoreUnconfirmed


class Adjustment(Input):
    amount = Money(help_text="Added to the commission. It may be negative.")
    note = Note()


class Refund(Input):
    amount = Money(help_text="What the agent gave back. Its ledger entry is negative.")
    note = Note(allow_blank=True, required=False)


class PaymentCancellation(Input):
    note = Note(help_text="Why.")


class LedgerEntry(Output):
    kind = serializers.ChoiceField(models.EntryKind.values)
    amount = Money(20)
    note = serializers.CharField()
    at = serializers.DateTimeField()


class Commission(Output):
    id = serializers.UUIDField()
    deal_id = serializers.UUIDField(source="id")
    deal_title = serializers.CharField(help_text="Empty for an agent: it may name a client.")
    agent_user_id = serializers.UUIDField()
    agent_name = serializers.CharField()
    company_id = serializers.UUIDField()
    membership_id = serializers.UUIDField(allow_null=True)
    status = serializers.ChoiceField(models.CommissionStatus.values)
    closed_at = serializers.DateTimeField()
    amount = Money(help_text="As the deal was closed. It never changes.")
    earned = Money(20, help_text="With adjustments; zero if nothing accrued.")
    paid = Money(20)
    balance = Money(20, source="outstanding", help_text="Earned less paid; negative if overpaid.")
    entries = LedgerEntry(many=True)


class Totals(Output):
    deals_won = serializers.IntegerField()
    earned = Money(20)
    paid = Money(20)


class AgencyPerformance(Totals):
    company_id = serializers.UUIDField()
    may_accrue = serializers.BooleanField()
    read_only = serializers.BooleanField()  # type: ignore[assignment]
    role = serializers.CharField(allow_null=True)


class Performance(Output):
    next = serializers.URLField(allow_null=True, help_text="Always null: there is one page.")
    results = AgencyPerformance(many=True)
    totals = Totals()


def _without_titles(rows: list[Any]) -> None:
    queries.add_names(rows, with_titles=False)


def _answer(commission: models.Commission, status: int = 200) -> Response:
    queries.add_names([commission])
    return Response(Commission(commission).data, status)


class RewardsViewSet(ApiViewSet):
    @endpoint({200: Performance}, query=Paged)
    def performance(self) -> Response:
        """The caller's results in each agency, past ones too, and their totals."""
        rows = models.AgentPerformance.objects.filter(agent_user_id=self.actor.id).order_by("id")
        totals = {n: sum(getattr(row, n) for row in rows) for n in ("deals_won", "earned", "paid")}
        return Response(Performance({"next": None, "results": rows, "totals": totals}).data)

    @endpoint({200: page_of(Commission)}, query=Paged)
    def own_commissions(self, query: Data) -> Response:
        """The caller's commissions in every agency, newest first."""
        own = queries.own_commissions(self.actor.id)
        return paginate(
            self.request, query, own, Commission, by="-closed_at", prepare=_without_titles
        )

    @endpoint({200: page_of(Commission)}, needs=VIEW_OFFICE, query=Paged)
    def commissions(self, company_id: UUID, query: Data) -> Response:
        """The agency's won deals and their commissions, newest first."""
        found = queries.commissions(self.rights)
        return paginate(
            self.request, query, found, Commission, by="-closed_at", prepare=queries.add_names
        )

    @endpoint({200: Commission}, needs=MANAGE_USERS, refusals=[NotAccrued, RestoreUnconfirmed])
    def pay(self, **ids: Any) -> Response:
        """Mark a commission as paid. A repeat pays nothing more."""
        return _answer(operations.pay_commission(actor=self.actor, **ids))

    @endpoint(
        {200: Commission},
        needs=MANAGE_USERS,
        body=PaymentCancellation,
        refusals=[NotAccrued, NoPayment],
    )
    def cancel_payment(self, body: Data, **ids: Any) -> Response:
        """Cancel the latest payment, which was marked by mistake. Its amount is owed again.

        A repeat with the same note is refused, so that it never cancels the payment before too.
        """
        return _answer(operations.cancel_payment(actor=self.actor, **ids, **body))

    @endpoint({201: Commission}, needs=MANAGE_USERS, body=Adjustment, refusals=[NotAccrued])
    def adjust(self, body: Data, **ids: Any) -> Response:
        """Correct a commission with a separate, audited entry."""
        return _answer(operations.adjust_commission(actor=self.actor, **ids, **body), 201)

    @endpoint({201: Commission}, needs=MANAGE_USERS, body=Refund, refusals=[NotAccrued])
    def refund(self, body: Data, **ids: Any) -> Response:
        """Record that the agent gave back some of an overpayment."""
        return _answer(operations.refund_commission(actor=self.actor, **ids, **body), 201)

    @endpoint(
        {200: Commission},
        needs=MANAGE_USERS,
        body=PaymentCancellation,
        refusals=[NotAccrued, NoRefund],
    )
    def cancel_refund(self, body: Data, **ids: Any) -> Response:
        """Cancel the latest refund, which was recorded by mistake.

        A repeat with the same note is refused, so that it never cancels the refund before too.
        """
        return _answer(operations.cancel_refund(actor=self.actor, **ids, **body))


COMMISSIONS = "v1/companies/<id:company_id>/commissions"

urlpatterns = [
    route("v1/me/performance", RewardsViewSet, get="performance"),
    route("v1/me/commissions", RewardsViewSet, get="own_commissions"),
    route(COMMISSIONS, RewardsViewSet, get="commissions"),
    route(f"{COMMISSIONS}/<id:commission_id>/pay", RewardsViewSet, post="pay"),
    route(
        f"{COMMISSIONS}/<id:commission_id>/cancel-payment", RewardsViewSet, post="cancel_payment"
    ),
    route(f"{COMMISSIONS}/<id:commission_id>/adjustments", RewardsViewSet, post="adjust"),
    route(f"{COMMISSIONS}/<id:commission_id>/refunds", RewardsViewSet, post="refund"),
    route(f"{COMMISSIONS}/<id:commission_id>/cancel-refund", RewardsViewSet, post="cancel_refund"),
]
