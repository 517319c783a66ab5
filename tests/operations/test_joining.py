import pytest
from django.db.models.functions import Now

from memberships.models import Invitation, Membership
from memberships.operations import companies, managers
from pin_identity import timers
from tests.support.api import Api, ok, refused
from tests.support.factories import (
    AgencyFactory,
    UserFactory,
    dismiss,
    hire,
    invited,
    office_manager,
    roles_of,
)
from tests.support.pipeline import emitted

NOT_PENDING = (409, "IDENTITY_INVITATION_NOT_PENDING")
MISMATCH = (422, "IDENTITY_USER_TYPE_COMPANY_MISMATCH")


def accept(user, invitation):
    return Api(user).post(f"me/agent-invitations/{invitation.id}/accept")


def test_an_invited_agent_joins(agency, head):
    user = UserFactory(phone="+79991234567")
    path = f"companies/{agency.id}/agent-invitations"
    sent = ok(Api(head).post(path, {"phone": "8 (999) 123-45-67"}), 201)

    [received] = Api(user).results("me/agent-invitations")
    joined = ok(Api(user).post(f"me/agent-invitations/{received['id']}/accept"))

    assert sent["phone"] == user.phone
    assert received["companyName"] == agency.name
    assert (joined["status"], joined["invitationId"], joined["version"]) == (
        "Active",
        sent["id"],
        1,
    )
    assert ok(Api(user).get("me"))["companyId"] == str(agency.id)
    assert roles_of(user) == {("agent", "Organization", agency.id)}
    assert [event["LeftAt"] for event in emitted()] == [None]
    assert [each["status"] for each in Api(head).results(path)] == ["Accepted"]


def test_an_invitation_tells_the_manager_nothing_about_the_account(agency, head):
    path = f"companies/{agency.id}/agent-invitations"
    known = ok(Api(head).post(path, {"phone": UserFactory(user_type="Investor").phone}), 201)
    unknown = ok(Api(head).post(path, {"phone": "+79991234567"}), 201)

    differing = {name for name in known if known[name] != unknown[name]}
    assert differing == {"id", "phone", "createdAt", "expiresAt"}
    assert (known["status"], known["role"], known["fullName"]) == ("Pending", "agent", "")


def test_only_the_phones_owner_can_answer(agency):
    invitation, stranger = invited(agency, "+79991234567"), UserFactory()

    assert refused(accept(stranger, invitation)) == (404, "NOT_FOUND")
    decline = Api(stranger).post(f"me/agent-invitations/{invitation.id}/decline")
    assert refused(decline) == (404, "NOT_FOUND")


def test_a_member_cannot_be_invited(agency, head, agent):
    answer = Api(head).post(f"companies/{agency.id}/agent-invitations", {"phone": agent.phone})
    assert refused(answer) == (409, "IDENTITY_AGENT_ALREADY_IN_AGENCY")


@pytest.mark.parametrize("ending", ["revoke", "decline"])
def test_a_closed_invitation_cannot_be_accepted(agency, head, ending):
    user = UserFactory()
    invitation = invited(agency, user.phone)
    who, base = (head, f"companies/{agency.id}") if ending == "revoke" else (user, "me")

    closed = ok(Api(who).post(f"{base}/agent-invitations/{invitation.id}/{ending}"))

    assert closed["status"] == f"{ending.title()}d"
    assert refused(accept(user, invitation)) == NOT_PENDING


def test_an_expired_invitation_is_refused_with_the_timers_stopped(agency, head):
    user = UserFactory()
    old = invited(agency, user.phone)
    Invitation.objects.update(expires_at=Now())

    answer = accept(user, old)

    assert refused(answer) == NOT_PENDING
    assert "expired" in answer.json()["detail"]
    assert Api(head).results(f"companies/{agency.id}/agent-invitations")[0]["status"] == "Expired"
    assert ok(accept(user, invited(agency, user.phone)))["status"] == "Active"


def test_the_timer_expires_invitations_and_a_resend_restarts_their_time(agency, head):
    stale, fresh = invited(agency, "+79991234567"), invited(agency, "+79991234568")
    Invitation.objects.filter(id=stale.id).update(expires_at=Now())

    ok(Api(head).post(f"companies/{agency.id}/agent-invitations/{fresh.id}/resend"))
    timers.Timers().step()

    assert Invitation.objects.get(id=stale.id).status == "Expired"
    assert Invitation.objects.get(id=fresh.id, status="Pending").expires_at > fresh.expires_at


def test_a_rejoin_is_a_new_row_and_the_old_invitation_stays_dead(agency, agent):
    old_invitation = Invitation.objects.get()
    dismiss(agency, agent)
    first = Membership.objects.values().get()

    assert refused(accept(agent, old_invitation)) == NOT_PENDING
    hire(agency, agent)

    assert Membership.objects.values().get(id=first["id"]) == first
    assert (first["status"], first["leave_reason"]) == ("Left", "ExcludedByAgency")
    assert [(e["Status"], e["Version"]) for e in emitted()] == [
        ("Active", 1),
        ("Left", 2),
        ("Active", 1),
    ]


def test_an_investor_joins_only_through_become_agent(agency):
    investor = UserFactory(user_type="Investor")
    invitation = invited(agency, investor.phone)

    assert refused(accept(investor, invitation)) == MISMATCH
    me = ok(Api(investor).post("me/become-agent", {"invitationId": invitation.id}))

    assert me["type"] == "Agent"
    assert me["membership"]["status"] == "Active"
    assert roles_of(investor) == {("agent", "Organization", agency.id)}


def test_become_agent_alone_gives_an_independent_agent_and_no_membership_event():
    me = ok(Api(UserFactory(user_type="Investor")).post("me/become-agent"))
    assert me["independent"] is True
    assert me["membership"] is None
    assert emitted() == []


def test_open_enrolment_admits_anyone_but_the_excluded(agency, head):
    user, body = UserFactory(), {"companyId": agency.id}
    invitation = invited(agency, user.phone)
    assert refused(Api(user).post("me/become-agent", body)) == (404, "NOT_FOUND")
    companies.change_settings(actor=head, company_id=agency.id, open_enrollment=True)

    assert ok(Api(user).post("me/become-agent", body))["membership"]["invitationId"] is None
    assert refused(Api(user).post("me/become-agent", body))[1] == "IDENTITY_AGENT_ALREADY_IN_AGENCY"
    dismiss(agency, user)

    assert refused(Api(user).post("me/become-agent", body)) == (403, "PERMISSION_DENIED")
    assert refused(accept(user, invitation)) == NOT_PENDING


def test_suspension_stops_joins_until_reactivation(agency, operator):
    user = UserFactory()
    invitation = invited(agency, user.phone)

    assert ok(Api(operator).post(f"companies/{agency.id}/suspend"))["status"] == "Suspended"
    assert refused(accept(user, invitation)) == (409, "IDENTITY_COMPANY_SUSPENDED")
    ok(Api(operator).post(f"companies/{agency.id}/reactivate"))
    assert ok(accept(user, invitation))["status"] == "Active"


def test_a_developer_has_no_agents():
    developer = AgencyFactory(company_type="Developer")
    path = f"companies/{developer.id}/agent-invitations"
    assert refused(Api(developer.head).post(path, {"phone": "+79991234567"})) == MISMATCH


def test_an_invitation_outlives_its_sender(agency, head, operator):
    user = UserFactory()
    invitation = invited(agency, user.phone)
    ids = {"actor": operator, "company_id": agency.id}
    managers.appoint_manager(**ids, user_id=UserFactory().id, role="agency_head")
    managers.remove_manager(**ids, user_id=head.id)

    assert ok(accept(user, invitation))["status"] == "Active"


def test_a_removed_manager_cannot_return_by_an_earlier_invitation(agency, head):
    manager = office_manager(agency)
    invitation = invited(agency, manager.phone)

    managers.remove_manager(actor=head, company_id=agency.id, user_id=manager.id)

    assert refused(accept(manager, invitation)) == NOT_PENDING


def test_a_head_appoints_only_the_agencys_own_people(agency, head, agent):
    def appoint(user):
        path = f"companies/{agency.id}/managers/{user.id}"
        return Api(head).call("PUT", path, {"role": "agency_admin"})

    assert refused(appoint(UserFactory())) == (404, "NOT_FOUND")
    assert ok(appoint(agent))["role"] == "agency_admin"
    ok(Api(head).call("DELETE", f"companies/{agency.id}/managers/{agent.id}"), 204)
    assert roles_of(agent) == {("agent", "Organization", agency.id)}


@pytest.mark.parametrize(
    ("role", "way"), [("agent", "accept"), ("agent", "become-agent"), ("agency_admin", "accept")]
)
def test_an_invitation_that_is_accepted_again_says_that_the_person_already_works_there(
    agency, role, way
):
    user = UserFactory()
    invitation = invited(agency, user.phone, role=role)
    call = (
        (f"me/agent-invitations/{invitation.id}/accept",)
        if way == "accept"
        else ("me/become-agent", {"invitationId": invitation.id})
    )

    ok(Api(user).post(*call))

    assert refused(Api(user).post(*call)) == (409, "IDENTITY_AGENT_ALREADY_IN_AGENCY")
