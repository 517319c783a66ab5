from django.utils.translation import gettext_lazy as _

from memberships.errors import Refusal


class ProcessClosed(Refusal):
    code, status = "CRM_PROCESS_CLOSED", 409
    title = _("This lead, deal or fixation is already closed.")
