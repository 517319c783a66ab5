"""An invitation to be a manager, an operator's roles, and what a sign-in's factors allow."""

from functools import partial

import pytest

from memberships import access, queries
from memberships.errors import InvitationNotPending, NotFound, PermissionDenied
from memberships.importing import imports
from memberships.models import Company, Invitation, RoleAssignment, StaffImport, User
from memberships.operations import companies, invite, join, managers
from memberships.operations.import_history import Period, plan_import
from outbox import db
from tests.support.api import Api, ok, refused
from tests.support.factories import (
    AgencyFactory,
    dismiss,
    hire,
    invited,
    promote,
    roles_of,
)
from tests.support.jobs import run_next
from tests.support.manager_invitations import DEAD, LOSSES, accept, send
from tests.support.pages import uploaded
from tests.support.pipeline import emitted
from tests.support.races import behind


@pytest.fixture
def sender(agency):
    promote(agency, second_head := hire(agency))
    return second_head


@pytest.mark.parametrize("loss", LOSSES)
def test_an_invitation_to_manage_dies_with_its_senders_right(agency, head, sender, operator, loss):
    friend, invitation = send(agency, sender)
    newcomer, to_be_an_agent = send(agency, sender, "agent")

    LOSSES[loss](agency, sender, operator)

    assert refused(accept(friend, invitation)) == DEAD
    assert roles_of(friend) == {("agent", "Platform", None)}
    assert Api(friend).results("me/agent-invitations") == []
    [listed] = Api(head).results(f"companies/{agency.id}/agent-invitations", status="Revoked")
    assert (listed["id"], listed["status"]) == (str(invitation.id), "Revoked")
    ok(accept(newcomer, to_be_an_agent))


def test_the_timers_tell_of_a_dead_invitation(agency, sender):
    _friend, invitation = send(agency, sender)
    dismiss(agency, sender)

    assert [invite.expire_invitations(), invite.expire_invitations()] == [1, 0]
    told = emitted("pin.identity.company-invitation-changed.v1", key=str(invitation.id))
    assert [event["Status"] for event in told] == ["Pending", "Revoked"]


def test_the_remaining_head_can_invite_that_number_anew(agency, head, sender):
    friend, dead = send(agency, sender)
    dismiss(agency, sender)

    assert (
        refused(Api(head).post(f"companies/{agency.id}/agent-invitations/{dead.id}/resend")) == DEAD
    )
    ok(accept(friend, invited(agency, friend.phone, role="agency_head")))
    assert Invitation.objects.get(id=dead.id).status == "Revoked"


def test_an_acceptance_waits_for_its_senders_termination(agency, sender):
    friend, invitation = send(agency, sender)
    accepting = partial(join.accept_invitation, actor=friend, invitation_id=invitation.id)
    [outcome] = behind(partial(dismiss, agency, sender), accepting)
    assert isinstance(outcome, InvitationNotPending)


def test_an_operators_invitation_and_an_appointment_stand(agency, head, sender, operator, agent):
    friend, invitation = send(agency, operator)
    managers.appoint_manager(
        actor=sender, company_id=agency.id, user_id=agent.id, role="agency_head"
    )
    dismiss(agency, sender)

    ok(accept(friend, invitation))
    heads = access.live_roles().filter(role="agency_head").values_list("user", flat=True)
    assert set(heads) == {head.id, friend.id, agent.id}


def test_an_operator_gets_no_role_by_any_road(agency, operator):
    api, own = Api(operator), {"name": "Mine", "type": "Agency", "headUserId": operator.id}
    answers = [
        api.call("PUT", f"companies/{agency.id}/managers/{operator.id}", {"role": "agency_head"}),
        api.post("companies", own),
        accept(operator, invited(AgencyFactory(), operator.phone, role="agency_admin")),
        api.post("me/become-agent", {"invitationId": invited(agency, operator.phone).id}),
        api.post("me/become-agent"),
        api.post("me/become-investor"),
    ]
    period = Period(1, operator.phone, "", db.now(), None, None)

    assert [refused(answer) for answer in answers] == [(403, "PERMISSION_DENIED")] * 6
    assert "operator" in plan_import(company_id=agency.id, periods=[period]).errors[0][1]
    assert roles_of(operator) == set()
    assert User.objects.get(id=operator.id).type == "Employee"


def test_an_operator_who_was_a_head_before_the_upgrade_can_step_down(agency, operator):
    RoleAssignment.objects.create(
        user=operator, role="agency_head", scope="Organization", company=agency
    )
    api = Api(operator)

    assert api.get(f"access/check?permission=catalog.view&companyId={agency.id}").status_code == 403
    ok(api.call("DELETE", f"companies/{agency.id}/managers/{operator.id}"), 204)
    assert roles_of(operator) == set()


def test_the_issuers_second_factor_is_not_lost_on_the_way(operator, settings):
    settings.PIN_OPERATOR_SECOND_FACTOR = True
    create = partial(companies.create_agency, name="New", head_phone="+79991234567")

    with pytest.raises(PermissionDenied):
        create(actor=operator)
    create(actor=access.Caller.of(operator, with_issuers_factor=True))

    assert Company.objects.get().name == "New"


@pytest.mark.parametrize(("had_factor", "stage"), [(True, "Done"), (False, "Stopped")])
def test_an_import_goes_on_with_the_factors_of_the_sign_in_that_confirmed_it(
    agency, head, monkeypatch, had_factor, stage
):
    monkeypatch.setattr(imports, "ROWS_AT_ONCE", 1)
    job = uploaded(agency, "+79991234567\n+79991234568")
    caller = access.Caller.of(head, with_issuers_factor=had_factor)
    imports.confirm(actor=caller, company_id=agency.id, job_id=job.id, headings=[])
    Company.objects.update(requires_second_factor=True)

    while run_next("ApplyImport"):
        pass

    assert StaffImport.objects.get().stage == stage


def test_a_step_is_authorised_again_under_its_lock(agency, sender, agent):
    [answer] = behind(
        partial(promote, agency, sender, "agency_admin"),
        partial(
            Api(sender).call,
            "PUT",
            f"companies/{agency.id}/managers/{agent.id}",
            {"role": "agency_head"},
        ),
    )
    assert refused(answer) == (403, "PERMISSION_DENIED")


def test_a_query_about_an_agency_refuses_rights_that_do_not_allow_it(agency, agent):
    with pytest.raises(PermissionDenied):
        queries.roster(access.rights_of(agent, agency.id))
    with pytest.raises(NotFound):
        queries.colleagues(access.rights_of(agent, AgencyFactory().id))
