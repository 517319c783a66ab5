from django.utils.translation import gettext_lazy as _

from memberships.errors import Refusal


class NotAccrued(Refusal):
    code, status = "REWARDS_COMMISSION_NOT_ACCRUED", 409
    title = _("Nothing has accrued for this deal.")
