"""An approval, or asking, at the same moment as whatever else may end the request."""

from functools import partial

import pytest

from memberships.errors import AlreadyInAgency, CompanySuspended, NotFound, RequestNotPending
from memberships.models import (
    Invitation,
    JoinRequest,
    Membership,
    User,
)
from memberships.operations import accounts, companies, join, join_links
from memberships.operations.join_requests import (
    approve_request,
    ask_to_join,
    decline_request,
    withdraw_request,
)
from tests.support.factories import (
    UserFactory,
    asked,
    invited,
    join_link,
    office_manager,
)
from tests.support.races import behind, race


@pytest.fixture
def rivals(agency, head, operator):
    """An approval, and what may race with it."""
    user = (request := asked(agency)).user
    ids = {"company_id": agency.id, "request_id": request.id}
    sent = invited(agency, user.phone)
    return partial(approve_request, actor=office_manager(agency), **ids), {
        "approval": partial(approve_request, actor=head, **ids),
        "decline": partial(decline_request, actor=head, **ids),
        "acceptance": partial(join.accept_invitation, actor=user, invitation_id=sent.id),
        "invitation": partial(invited, agency, user.phone),
        "withdrawal": partial(withdraw_request, actor=user, request_id=request.id),
        "block": partial(accounts.block_user, actor=operator, user_id=user.id),
        "suspension": partial(companies.suspend_company, actor=operator, company_id=agency.id),
    }


@pytest.mark.parametrize(
    ("rival", "refusal", "memberships"),
    [
        ("approval", RequestNotPending, 1),
        ("acceptance", RequestNotPending, 1),
        ("invitation", Membership, 1),
        ("decline", RequestNotPending, 0),
        ("withdrawal", RequestNotPending, 0),
        ("block", RequestNotPending, 0),
        ("suspension", CompanySuspended, 0),
    ],
)
def test_an_approval_behind_its_rival(rivals, rival, refusal, memberships):
    approve, others = rivals
    [outcome] = behind(others[rival], approve)
    assert type(outcome) is refusal
    assert Membership.objects.count() == memberships


def test_every_rival_behind_an_approval(rivals):
    approve, others = rivals
    del others["suspension"]
    outcomes = dict(zip(others, behind(approve, *others.values()), strict=True))

    assert {name: type(each) for name, each in outcomes.items()} == {
        **dict.fromkeys(["approval", "decline", "withdrawal"], RequestNotPending),
        **dict.fromkeys(["acceptance", "invitation"], AlreadyInAgency),
        "block": User,
    }
    assert Membership.objects.count() == 1
    assert JoinRequest.objects.get().status == "Approved"
    assert not Invitation.objects.filter(status="Pending").exists()


def test_asking_twice_at_once_or_behind_the_links_revocation(agency, head):
    link, user = join_link(agency), UserFactory()
    outcomes = race(*[partial(ask_to_join, actor=user, token=link.token)] * 3)
    assert sorted(each.is_new for each in outcomes) == [False, False, True]

    revoke = partial(join_links.revoke_link, actor=head, company_id=agency.id, link_id=link.id)
    [late] = behind(revoke, partial(ask_to_join, actor=UserFactory(), token=link.token))
    assert type(late) is NotFound
    assert JoinRequest.objects.count() == 1
