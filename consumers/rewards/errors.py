from django.utils.translation import gettext_lazy as _

from memberships.errors import Refusal


class NotAccrued(Refusal):
    code, status = "REWARDS_COMMISSION_NOT_ACCRUED", 409
    title = _("Nothing has accrued for this deal.")


class NoPayment(Refusal):
    code, status = "REWARDS_NO_PAYMENT_TO_CANCEL", 409
    title = _("There is no payment to cancel, or some of it has been refunded since.")


class NoRefund(Refusal):
    code, status = "REWARDS_NO_REFUND_TO_CANCEL", 409
    title = _("There is no refund to cancel, or a payment has been made since.")
