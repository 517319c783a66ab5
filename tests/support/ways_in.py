"""Trying the ways into an agency, and their refusals."""

from tests.support.api import Api

DEAD, HAS_LEFT = (409, "IDENTITY_INVITATION_NOT_PENDING"), (409, "IDENTITY_AGENT_HAS_LEFT")
DENIED, SUSPENDED = (403, "PERMISSION_DENIED"), (409, "IDENTITY_COMPANY_SUSPENDED")
HEAD = {"role": "agency_head"}


def by_head(agency):
    return {"actor": agency.head, "company_id": agency.id}


def accept(user, invitation=None):
    return Api(user).post(f"me/agent-invitations/{(invitation or user.invitation).id}/accept")


def enrol(user, agency):
    return Api(user).post("me/become-agent", {"companyId": agency.id})
