"""An outside CRM makes a move, and its answer never arrives."""

from uuid import uuid4

import pytest

from memberships.errors import Unavailable
from memberships.models import AskedMove, HandedWork
from memberships.operations import join
from memberships.operations.handover import Handover
from memberships.operations.reinstate import reinstate
from tests.support.factories import bring_back, dismiss, hire, membership_of
from tests.support.gateway import Gateway

DEAL = str(uuid4())


class Crm:
    """It has one deal. `fails` is when its next handover fails: before the move, or after."""

    def __init__(self, executor):
        self.executor, self.membership, self.fails = str(executor.id), None, None

    def __call__(self, path, body):
        is_theirs = body["agentUserId"] == self.executor
        if path == "/live-work":
            return 200, {"processes": [{"id": DEAL, "kind": "Deal", "title": "Flat"}] * is_theirs}
        fails, self.fails = self.fails, None
        if is_theirs and fails != "before":
            [move] = body["handover"]
            self.executor, self.membership = move["agentUserId"], move["membershipId"]
        return 504 if fails else 200, {}


@pytest.fixture
def crm(agent, settings):
    with Gateway() as server:
        settings.EXECUTOR_GUARD = "memberships.ports.guards.HttpGuard"
        settings.PIN_EXECUTOR_GUARD = f"http://{server.address}"
        server.answer = Crm(agent)
        yield server.answer


@pytest.mark.parametrize("fails", ["before", "after"])
def test_the_retry_records_where_the_work_went_and_it_comes_back(agency, agent, crm, fails):
    first, second = hire(agency), hire(agency)
    crm.fails = fails
    with pytest.raises(Unavailable):
        dismiss(agency, agent, handover=Handover(first.id))

    dismiss(agency, agent, handover=Handover(second.id))

    holder = first if fails == "after" else second
    assert HandedWork.objects.get().successor == holder
    assert crm.executor == str(holder.id)
    bring_back(agency, agent)
    assert crm.executor == str(agent.id)
    assert AskedMove.objects.count() == 0


@pytest.mark.parametrize("fails", ["before", "after"])
def test_a_late_giving_back_is_settled_under_the_membership_that_the_crm_was_told(
    agency, head, agent, crm, fails
):
    dismiss(agency, agent, handover=Handover(hire(agency).id))
    offer = reinstate(actor=head, company_id=agency.id, agent_user_id=agent.id)
    crm.fails = fails
    with pytest.raises(Unavailable):
        join.accept_invitation(actor=agent, invitation_id=offer.id)

    join.accept_invitation(actor=agent, invitation_id=offer.id)

    assert (crm.executor, crm.membership) == (str(agent.id), str(membership_of(agent, agency).id))
    assert HandedWork.objects.get().given_back_at is not None
    assert not AskedMove.objects.exists()
