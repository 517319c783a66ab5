from django.utils.translation import gettext_lazy as _

from memberships.errors import Refusal


class ProcessClosed(Refusal):
    code, status = "CRM_PROCESS_CLOSED", 409
    title = _("This lead, deal or fixation is already closed.")


class DealReportedOtherwise(Refusal):
    code, status = "CRM_DEAL_ALREADY_REPORTED", 409
    title = _("A deal with this id was reported with other details.")


class DealNotCovered(Refusal):
    code, status = "CRM_DEAL_NOT_COVERED", 409
    title = _("No membership of this agent covers closedAt. Send the membership first, with since.")


class CrmIsBundled(Refusal):
    code, status = "CRM_IS_BUNDLED", 409
    title = _("Deals are reported only where the bundled CRM is off.")
