"""An agency's commissions: what it owes, paying it, and correcting it."""

from consumers.rewards.backoffice.balances import Balances, Statement
from consumers.rewards.backoffice.commissions import Commissions
from consumers.rewards.backoffice.payments import (
    Adjust,
    CancelPayment,
    CancelRefund,
    Pay,
    PayMany,
    Refund,
)
from memberships.backoffice.base.places import under
from memberships.backoffice.base.site import AGENCY, site

_ONE = f"{AGENCY}/commissions/<uuid:commission_id>"

urlpatterns = [
    *under(
        "commissions",
        site.route(f"{AGENCY}/commissions/", Commissions, "commissions"),
        site.route(f"{AGENCY}/commissions/pay/", PayMany, "pay_many"),
        site.route(f"{_ONE}/pay/", Pay, "pay"),
        site.route(f"{_ONE}/cancel-payment/", CancelPayment, "cancel_payment"),
        site.route(f"{_ONE}/adjust/", Adjust, "adjust"),
        site.route(f"{_ONE}/refund/", Refund, "refund"),
        site.route(f"{_ONE}/cancel-refund/", CancelRefund, "cancel_refund"),
    ),
    *under(
        "balances",
        site.route(f"{AGENCY}/balances/", Balances, "balances"),
        site.route(f"{AGENCY}/balances/<uuid:user_id>/", Statement, "statement"),
    ),
]
