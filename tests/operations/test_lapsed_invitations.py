"""An invitation that died with its sender's right stays dead when the right comes back."""

import pytest

from memberships.models import Invitation
from memberships.operations import accounts
from memberships.operations.invite import expire_invitations
from memberships.operations.terminate import cancel_termination
from tests.support.api import refused
from tests.support.factories import hire, promote
from tests.support.manager_invitations import DEAD, LOSSES, accept, send

RETURNS = {
    "demoted": lambda agency, user, operator: promote(agency, user),
    "removed": lambda agency, user, operator: promote(agency, user),
    "blocked": lambda agency, user, operator: accounts.unblock_user(
        actor=operator, user_id=user.id
    ),
    "overdue": lambda agency, user, operator: cancel_termination(
        actor=agency.head, company_id=agency.id, agent_user_id=user.id
    ),
}


@pytest.mark.parametrize("loss", RETURNS)
def test_it_is_not_revived_though_the_timers_are_stopped(agency, operator, loss):
    promote(agency, sender := hire(agency))
    friend, invitation = send(agency, sender)

    LOSSES[loss](agency, sender, operator)
    RETURNS[loss](agency, sender, operator)

    assert refused(accept(friend, invitation)) == DEAD
    expire_invitations()
    assert Invitation.objects.get(id=invitation.id).status == "Revoked"
