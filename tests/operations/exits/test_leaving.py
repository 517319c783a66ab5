import pytest
from django.db import transaction

from memberships import access
from memberships.errors import LastAgencyHead
from memberships.models import AuditEntry, Membership
from memberships.operations import accounts, companies, leave
from memberships.operations.shared import transitions
from memberships.operations.shared.atomic import operation
from memberships.operations.shared.standing import Standing
from memberships.vocabulary import LeaveReason
from outbox import db
from outbox.models import Message
from tests.support.api import Api, ok, refused
from tests.support.factories import (
    AgencyFactory,
    UserFactory,
    dismiss,
    hire,
    invited,
    membership_of,
    office_manager,
    open_deal,
    promote,
    roles_of,
)
from tests.support.pipeline import MEMBERSHIPS, emitted, last_message_id

LEAVE = "me/agency-membership/leave"
USERS, ACCESS = "pin.identity.users.v1", "pin.identity.access.v1"
DECISIONS = "pin.identity.decisions.v1"
INDEPENDENT = {("agent", "Platform", None)}


def topics_after(mark):
    return list(Message.objects.filter(id__gt=mark).order_by("id").values_list("topic", flat=True))


def test_leaving_ends_the_membership_and_publishes_its_events(agency, agent):
    mark = last_message_id()

    left = ok(Api(agent).post(LEAVE))

    assert (left["status"], left["leaveReason"], left["version"]) == ("Left", "SelfLeave", 2)
    me = ok(Api(agent).get("me"))
    assert (me["type"], me["companyId"], me["independent"]) == ("Agent", None, True)
    assert roles_of(agent) == INDEPENDENT
    assert membership_of(agent, agency).updated_by_user == agent
    assert topics_after(mark) == [MEMBERSHIPS, DECISIONS, USERS, ACCESS]
    assert emitted(after=mark) == [
        {
            "MembershipId": left["id"],
            "AgentUserId": str(agent.id),
            "CompanyId": str(agency.id),
            "Status": "Left",
            "JoinedAt": left["joinedAt"],
            "LeftAt": left["leftAt"],
            "Reason": "SelfLeave",
            "EffectiveAt": left["leftAt"],
            "InvitationId": left["invitationId"],
            "Version": 2,
        }
    ]
    assert emitted(USERS, mark)[0]["CompanyId"] is None
    assert emitted(ACCESS, mark)[0]["Roles"] == [
        {"Role": "agent", "Scope": "Platform", "CompanyId": None}
    ]


def test_a_termination_gives_the_same_result_stamped_with_the_manager(agency, head, agent):
    mark = last_message_id()

    left = ok(Api(head).post(f"companies/{agency.id}/agents/{agent.id}/terminate", {"note": "Why"}))

    assert left["leaveReason"] == "ExcludedByAgency"
    assert membership_of(agent, agency).updated_by_user == head
    assert roles_of(agent) == INDEPENDENT
    assert topics_after(mark) == [MEMBERSHIPS, DECISIONS, USERS, ACCESS]
    entry = AuditEntry.objects.get(action="membership.terminated")
    assert entry.actor == head
    assert entry.subject == agent
    assert entry.data["note"] == "Why"


def test_a_repeated_leave_is_404_and_changes_nothing(agent):
    ok(Api(agent).post(LEAVE))
    mark = last_message_id()

    assert refused(Api(agent).post(LEAVE)) == (404, "IDENTITY_MEMBERSHIP_NOT_ACTIVE")
    assert topics_after(mark) == []


def test_a_repeated_leave_never_leaves_a_second_agency(agent):
    hire(second := AgencyFactory(), agent)
    ok(Api(agent).post(LEAVE))

    again = Api(agent).post(LEAVE)

    assert refused(again) == (400, "VALIDATION_FAILED")
    assert again.json()["choices"] == [str(second.id)]
    assert membership_of(agent, second).status == "Active"


def test_a_rolled_back_operation_publishes_nothing(agency, agent):
    mark, entries = last_message_id(), AuditEntry.objects.count()

    with transaction.atomic():
        leave.leave_agency(actor=agent)
        assert topics_after(mark)
        transaction.set_rollback(True)

    assert topics_after(mark) == []
    assert AuditEntry.objects.count() == entries
    assert membership_of(agent, agency).status == "Active"


def test_termination_in_one_agency_leaves_the_selected_one_untouched(agency, agent):
    hire(other := AgencyFactory(), agent)
    ok(Api(agent).post("me/active-agency", {"companyId": other.id}))
    mark = last_message_id()

    dismiss(agency, agent)

    assert ok(Api(agent).get("me"))["companyId"] == str(other.id)
    assert roles_of(agent) == {("agent", "Organization", other.id)}
    assert topics_after(mark) == [MEMBERSHIPS, DECISIONS, ACCESS]


def test_only_an_own_agency_can_be_selected(agent):
    answer = Api(agent).post("me/active-agency", {"companyId": AgencyFactory().id})
    assert refused(answer) == (404, "IDENTITY_MEMBERSHIP_NOT_ACTIVE")


def test_become_investor_ends_every_membership(agent):
    hire(AgencyFactory(), agent)

    me = ok(Api(agent).post("me/become-investor"))

    assert (me["type"], me["companyId"], me["independent"]) == ("Investor", None, False)
    assert roles_of(agent) == {("investor", "Platform", None)}
    assert [m.leave_reason for m in agent.memberships.all()] == ["SelfLeave"] * 2


def test_become_investor_ends_none_if_one_is_blocked(agent):
    hire(other := AgencyFactory(), agent)
    open_deal(other, agent)

    answer = Api(agent).post("me/become-investor")

    assert refused(answer) == (409, "IDENTITY_AGENT_HAS_ACTIVE_PROCESSES")
    assert [m.status for m in agent.memberships.all()] == ["Active"] * 2


def test_suspension_blocks_no_exit(agency, agent, operator):
    companies.suspend_company(actor=operator, company_id=agency.id)
    assert ok(Api(agent).post(LEAVE))["status"] == "Left"


def test_a_join_and_an_exit_in_the_same_instant_still_make_a_period(agency, agent):
    seen = membership_of(agent, agency)
    with transaction.atomic():
        person, at = Standing.of(agent), seen.joined_at
        transitions.end_membership(
            person, seen, reason=LeaveReason.SELF_LEAVE, actor_id=agent.id, at=at
        )
        person.save(at)

    assert Membership.objects.get().left_at > seen.joined_at


def test_an_exit_revokes_a_managers_role_from_the_very_next_request(agency, agent, client):
    promote(agency, agent, "agency_admin")
    api = Api(agent)
    client.force_login(agent, "django.contrib.auth.backends.ModelBackend")
    assert api.get(f"companies/{agency.id}/agents").status_code == 200
    assert client.get(f"/admin/agency/{agency.id}/").status_code == 200

    dismiss(agency, agent)

    assert refused(api.get(f"companies/{agency.id}/agents")) == (404, "NOT_FOUND")
    assert refused(api.get(f"/api/agent/crm/deals?companyId={agency.id}")) == (404, "NOT_FOUND")
    assert client.get("/admin/").url.startswith("/admin/login/")


def test_only_a_head_terminates_a_manager(agency, agent):
    promote(agency, agent, "agency_admin")
    path = f"companies/{agency.id}/agents/{agent.id}/terminate"

    assert refused(Api(office_manager(agency)).post(path)) == (403, "PERMISSION_DENIED")
    assert ok(Api(agency.head).post(path))["status"] == "Left"


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("POST", LEAVE, None),
        ("POST", "me/become-investor", None),
        ("POST", "companies/{agency}/agents/{head}/terminate", None),
        (
            "POST",
            "companies/{agency}/agents/{head}/terminate",
            {"effectiveAt": "2099-01-01T00:00Z"},
        ),
        ("PUT", "companies/{agency}/managers/{head}", {"role": "agency_admin"}),
        ("DELETE", "companies/{agency}/managers/{head}", None),
    ],
)
def test_the_last_head_cannot_go_by_any_path(method, path, body):
    agency = AgencyFactory(head=UserFactory())
    hire(agency, agency.head)
    path = path.format(agency=agency.id, head=agency.head.id)

    assert refused(Api(agency.head).call(method, path, body)) == (409, "IDENTITY_LAST_AGENCY_HEAD")
    office_manager(agency, "agency_head")
    is_scheduled = "effectiveAt" in (body or {})
    ok(
        Api(agency.head).call(method, path, body),
        204 if method == "DELETE" else 202 if is_scheduled else 200,
    )


def test_the_last_head_cannot_be_blocked(head, operator):
    with pytest.raises(LastAgencyHead):
        accounts.block_user(actor=operator, user_id=head.id)


def test_an_investor_who_is_a_manager_loses_that_role_by_becoming_an_investor(agency):
    user = UserFactory(user_type="Investor")
    invitation = invited(agency, user.phone, role="agency_admin")
    ok(Api(user).post(f"me/agent-invitations/{invitation.id}/accept"))

    ok(Api(user).post("me/become-investor"))

    assert roles_of(user) == {("investor", "Platform", None)}
    assert not AuditEntry.objects.filter(action="user.type_changed").exists()


def test_a_field_that_a_step_sets_on_the_user_is_saved(agent):
    with operation():
        person = Standing.of(access.lock_users(agent.id)[agent.id])
        person.user.email = "new@example.com"
        person.save(db.now())

    agent.refresh_from_db()
    assert agent.email == "new@example.com"
