"""Looking at an exit's results."""

from consumers.crm.models import Process
from tests.support.api import Api
from tests.support.factories import membership_of

LEAVE, RESIGNATION = "me/agency-membership/leave", "me/agency-membership/resignation"
RESIGNATIONS = "pin.identity.resignation-changed.v1"


def executor_of(process):
    return Process.objects.get(id=process.id).executor_id


def period_path(agency, agent):
    return f"companies/{agency.id}/memberships/{membership_of(agent, agency).id}"


def told(user, kind):
    """The texts of their notifications of this kind, oldest first."""
    notices = Api(user).results("me/notifications")
    return [notice["text"] for notice in reversed(notices) if notice["kind"] == kind]
