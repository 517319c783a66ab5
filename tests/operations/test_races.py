from functools import partial

import pytest

from memberships.models import Invitation, Membership, RoleAssignment
from tests.support.api import Api, refused
from tests.support.factories import (
    AgencyFactory,
    UserFactory,
    hire,
    invited,
    office_manager,
    roles_of,
)
from tests.support.pipeline import emitted
from tests.support.races import queued_on, race


def post(user, path, body=None):
    return partial(Api(user).post, path, body)


def statuses(responses):
    return [response.status_code for response in responses]


def test_twenty_accepts_of_one_invitation_make_one_membership(agency):
    user = UserFactory()
    accept = post(user, f"me/agent-invitations/{invited(agency, user.phone).id}/accept")

    won, *lost = sorted(race(*[accept] * 20), key=lambda answer: answer.status_code)

    assert won.status_code == 200
    assert set(map(refused, lost)) == {(409, "IDENTITY_AGENT_ALREADY_IN_AGENCY")}
    assert Membership.objects.count() == len(emitted()) == 1


@pytest.mark.parametrize("attempt", range(3))
def test_accept_and_revoke_have_one_winner(agency, head, attempt):
    user = UserFactory()
    invitation = invited(agency, user.phone)

    accepted, revoked = statuses(
        race(
            post(user, f"me/agent-invitations/{invitation.id}/accept"),
            post(head, f"companies/{agency.id}/agent-invitations/{invitation.id}/revoke"),
        )
    )

    assert sorted([accepted, revoked]) == [200, 409]
    assert Membership.objects.exists() == (accepted == 200)


def test_two_managers_inviting_one_number_make_one_invitation(agency, head):
    path = f"companies/{agency.id}/agent-invitations"
    answers = race(
        post(head, path, {"phone": "8 999 123 45 67"}),
        post(office_manager(agency), path, {"phone": "+79991234567"}),
    )

    assert sorted(statuses(answers)) == [200, 201]
    assert Invitation.objects.filter(status="Pending").count() == 1


@pytest.mark.parametrize("order", [1, -1])
def test_the_loser_of_leave_and_terminate_gets_a_conflict(agency, head, agent, order):
    calls = [
        post(agent, "me/agency-membership/leave"),
        post(head, f"companies/{agency.id}/agents/{agent.id}/terminate"),
    ]

    won, lost = queued_on(agent, *calls[::order])

    assert won.status_code == 200
    assert refused(lost) == (409, "CONCURRENCY_CONFLICT")
    assert [event["Status"] for event in emitted()] == ["Active", "Left"]


def test_joins_to_different_agencies_both_succeed():
    user = UserFactory()
    invitations = [invited(AgencyFactory(), user.phone) for _ in range(2)]

    accepts = [post(user, f"me/agent-invitations/{each.id}/accept") for each in invitations]

    assert statuses(queued_on(user, *accepts)) == [200, 200]
    assert len(roles_of(user)) == 2


def test_when_both_agencies_end_at_once_the_role_ends_on_the_platform(agency, agent):
    hire(other := AgencyFactory(), agent)
    exits = [post(a.head, f"companies/{a.id}/agents/{agent.id}/terminate") for a in (agency, other)]

    assert statuses(queued_on(agent, *exits)) == [200, 200]
    assert roles_of(agent) == {("agent", "Platform", None)}


@pytest.mark.parametrize("attempt", range(3))
@pytest.mark.parametrize("way", ["become investors", "remove each other"])
def test_two_heads_cannot_both_go(agency, head, way, attempt):
    heads = [head, office_manager(agency, "agency_head")]
    if way == "become investors":
        calls = [post(each, "me/become-investor") for each in heads]
    else:
        calls = [
            partial(Api(one).call, "DELETE", f"companies/{agency.id}/managers/{other.id}")
            for one, other in (heads, heads[::-1])
        ]

    won, lost = sorted(race(*calls), key=lambda answer: answer.status_code)
    assert (won.status_code, refused(lost)) == (
        (200, (409, "IDENTITY_LAST_AGENCY_HEAD"))
        if way == "become investors"
        else (204, (404, "NOT_FOUND"))
    )
    assert RoleAssignment.objects.filter(role="agency_head").count() == 1
