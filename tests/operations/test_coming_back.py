"""A ground counts only if the agency gave it after its latest decision against the person."""

from datetime import timedelta
from functools import partial

import pytest

from consumers.webhooks import operations as webhooks
from memberships.auth import agency_keys, credentials
from memberships.errors import InvitationNotPending, ValidationFailed
from memberships.models import AuditEntry, Invitation, JoinRequest
from memberships.operations import accounts, companies, join, leave, managers
from memberships.operations.import_history import Period, import_history
from memberships.operations.join_requests import approve_request, decline_request
from memberships.operations.terminate import cancel_termination
from outbox import db
from tests.support import factories as make
from tests.support.api import Api, ok, refused
from tests.support.jobs import run_due, run_due_exits
from tests.support.pipeline import MEMBERSHIPS
from tests.support.races import behind
from tests.support.ways_in import DEAD, DENIED, HAS_LEFT, HEAD, SUSPENDED, accept, by_head, enrol


@pytest.fixture
def put(agency):
    source = Api(token=credentials.issue_credential(name="source", is_source=True))

    def send(kind, user, body=None):
        return source.call("PUT", f"companies/{agency.id}/{kind}/{user.id}", body or {})

    return send


@pytest.fixture(params=["an approval", "a PUT"])
def invited_agent(request, agency, put):
    """Someone who was invited to be a head, and came in as an agent by another way."""
    user = make.UserFactory()
    user.invitation = make.invited(agency, user.phone, **HEAD)
    if request.param == "a PUT":
        ok(put("agents", user), 201)
    else:
        approve_request(**by_head(agency), request_id=make.asked(agency, user).id)
    return user


def roles(user, agency):
    return set(user.roles.filter(company=agency).values_list("role", flat=True))


def remove(agency, user):
    managers.remove_manager(**by_head(agency), user_id=user.id)


def test_with_no_decision_the_invitation_to_a_higher_role_still_counts(agency, invited_agent):
    ok(accept(invited_agent))
    assert roles(invited_agent, agency) == {"agent", "agency_head"}


def test_a_terminated_agent_cannot_accept_an_old_invitation(agency, invited_agent):
    make.dismiss(agency, invited_agent)

    assert refused(accept(invited_agent)) == DEAD
    assert roles(invited_agent, agency) == set()
    assert Api(invited_agent).results("me/agent-invitations") == []
    assert Api(invited_agent).get(f"companies/{agency.id}/agents").status_code == 404


@pytest.mark.parametrize("is_held_up", [False, True])
def test_an_old_invitation_cancels_no_termination(agency, invited_agent, is_held_up):
    ending = make.schedule(agency, invited_agent)
    if is_held_up:
        make.open_deal(agency, invited_agent)
        make.reach_the_moment()
        run_due_exits()

    assert refused(accept(invited_agent)) == DEAD
    termination = ending.terminations.get()
    assert termination.status == "Pending"
    assert bool(termination.blocked_at) == is_held_up
    assert not AuditEntry.objects.filter(action="termination.cancelled").exists()


def test_an_old_invitation_undoes_no_demotion(agency, invited_agent):
    make.promote(agency, invited_agent)
    make.promote(agency, invited_agent, "agency_admin")

    assert refused(accept(invited_agent))[0] == 409
    assert roles(invited_agent, agency) == {"agent", "agency_admin"}


def test_an_old_invitation_is_closed_by_a_pause(agency, invited_agent):
    make.pause(agency, invited_agent)
    assert refused(accept(invited_agent)) == DEAD


def test_an_acceptance_that_waits_behind_the_termination_is_refused(agency, invited_agent):
    [outcome] = behind(
        partial(make.dismiss, agency, invited_agent),
        partial(
            join.accept_invitation, actor=invited_agent, invitation_id=invited_agent.invitation.id
        ),
    )
    assert isinstance(outcome, InvitationNotPending)


@pytest.mark.parametrize("role", ["agent", "agency_admin"])
def test_a_declined_request_ends_an_earlier_invitation_and_not_a_later_one(agency, role):
    earlier = make.invited(agency, (user := make.UserFactory()).phone, role=role)
    decline_request(**by_head(agency), request_id=make.asked(agency, user).id)

    assert refused(accept(user, earlier)) == DEAD
    ok(accept(user, make.invited(agency, user.phone, role=role)))
    assert roles(user, agency) == {role}


def test_the_person_is_the_account_whatever_its_number(agency, agent):
    to_spare = make.invited(agency, "+79991234567", **HEAD)
    make.dismiss(agency, agent)
    agent = accounts.change_own_phone(actor=agent, phone="+79991234567")

    assert Api(agent).results("me/agent-invitations") == []
    Invitation.objects.filter(id=to_spare.id).update(status="Pending")  # The rule holds by itself.
    assert refused(accept(agent, to_spare)) == DEAD


def test_leaving_ahead_of_a_termination_does_not_lift_it_and_cancelling_does(agency, agent):
    make.configure(agency, open_enrollment=True)
    make.schedule(agency, agent)
    cancel_termination(**by_head(agency), agent_user_id=agent.id)
    leave.leave_agency(actor=agent)
    ok(enrol(agent, agency))

    make.schedule(agency, agent)
    leave.leave_agency(actor=agent)
    assert refused(enrol(agent, agency)) == DENIED

    leave.leave_agency(actor=make.hire(agency, agent))
    ok(enrol(agent, agency))


def test_a_removed_administrator_cannot_enrol(agency):
    make.configure(agency, open_enrollment=True)
    remove(agency, admin := make.office_manager(agency))

    assert refused(enrol(admin, agency)) == DENIED
    asked = {"permission": "identity.agency.member", "companyId": agency.id}
    assert Api(admin).get("access/check", asked).status_code == 403


def test_a_put_needs_rejoin_to_undo_a_demotion(agency, put):
    ok(put("managers", user := make.UserFactory(), HEAD))
    make.promote(agency, user, "agency_admin")

    assert refused(put("managers", user, HEAD)) == HAS_LEFT
    assert roles(user, agency) == {"agency_admin"}
    ok(put("managers", user, {"role": "agency_admin"}))
    ok(put("managers", user, HEAD | {"rejoin": True}))
    ok(put("managers", user, HEAD))


def test_a_put_needs_rejoin_to_give_back_an_office(agency, put):
    north, south = (make.add_office(agency, name).id for name in ("North", "South"))
    both = {"role": "office_head", "officeIds": [north, south]}
    ok(put("managers", user := make.UserFactory(), both))
    managers.appoint_manager(
        **by_head(agency), user_id=user.id, role="office_head", office_ids=[north]
    )

    assert refused(put("managers", user, both)) == HAS_LEFT


def test_taking_a_former_head_back_as_an_agent_does_not_let_a_put_make_them_head(agency, put):
    remove(agency, former := make.office_manager(agency, "agency_head"))
    make.hire(agency, former)

    assert refused(put("managers", former, HEAD)) == HAS_LEFT


def test_a_suspended_agency_admits_only_the_head_whom_an_operator_appoints(
    agency, head, agent, operator, put
):
    admin, user = make.office_manager(agency), make.UserFactory()
    companies.suspend_company(actor=operator, company_id=agency.id)

    def appoint(actor, person, role):
        return Api(actor).call("PUT", f"companies/{agency.id}/managers/{person.id}", {"role": role})

    assert refused(put("managers", user, HEAD | {"rejoin": True})) == SUSPENDED
    assert refused(appoint(head, agent, "agency_head")) == SUSPENDED
    assert refused(appoint(operator, user, "agency_admin")) == SUSPENDED
    ok(appoint(operator, admin, "agency_head"))
    ok(appoint(head, admin, "agency_admin"))


def test_a_decision_closes_a_request(agency):
    request = make.asked(agency, admin := make.office_manager(agency))
    make.pause(agency, admin)
    assert JoinRequest.objects.get(id=request.id).status == "Closed"


@pytest.mark.parametrize("loss", [remove, partial(make.promote, role="agency_admin")])
def test_what_a_head_made_stays_stopped_when_they_return(agency, loss):
    make.promote(agency, maker := make.hire(agency))
    own = {"actor": maker, "company_id": agency.id}
    key = Api(token=agency_keys.issue(**own, name="1C", can_write=True)[1])
    hook, _secret = webhooks.add(**own, url="https://example.com/", wanted=[MEMBERSHIPS])
    make.pause(agency, maker)
    make.resume(agency, maker)
    ok(key.get(team := f"companies/{agency.id}/agents"))

    loss(agency, maker)
    make.promote(agency, maker)
    run_due()

    assert key.get(team).status_code == 401
    assert webhooks.not_allowed([hook]) == {hook.id}
    ok(Api(token=agency_keys.issue(**own, name="New", can_write=True)[1]).get(team))
    webhooks.switch_on(**own, endpoint_id=hook.id)
    assert webhooks.not_allowed([hook]) == set()


def test_an_import_records_its_terminations_and_undoes_no_later_decision(agency, put):
    make.configure(agency, open_enrollment=True)
    user, declined = make.UserFactory.create_batch(2)
    began, ended, back = (db.now() - timedelta(days=days) for days in (9, 6, 3))

    def bring(person, *period):
        periods = [Period(1, person.phone, person.full_name, *period)]
        import_history(company_id=agency.id, periods=periods)

    bring(user, began, ended, "ExcludedByAgency")
    assert refused(enrol(user, agency)) == DENIED
    assert refused(put("agents", user)) == HAS_LEFT
    bring(user, back, None, None)
    leave.leave_agency(actor=user)
    ok(enrol(user, agency))

    decline_request(**by_head(agency), request_id=make.asked(agency, declined).id)
    with pytest.raises(ValidationFailed, match="later decision"):
        bring(declined, back, None, None)


def test_reinstating_replaces_only_an_invitation_that_its_sender_could_revoke(agency, agent):
    admin, route = make.office_manager(agency), f"companies/{agency.id}/agents/{agent.id}/reinstate"
    make.dismiss(agency, agent)
    to_head = make.invited(agency, agent.phone, **HEAD)

    ok(Api(admin).post(route), 201)
    assert Invitation.objects.get(id=to_head.id).status == "Pending"
    assert make.invited(agency, agent.phone, **HEAD) == to_head
    ok(Api(agency.head).post(route), 201)
    assert Invitation.objects.filter(status="Pending").get().reinstates


@pytest.mark.parametrize("is_invited_first", [True, False])
def test_reinstating_leaves_the_next_holder_of_the_number_alone(agency, agent, is_invited_first):
    make.dismiss(agency, agent)
    number = agent.phone
    agent = accounts.change_own_phone(actor=agent, phone="+79991234567")
    stranger = make.UserFactory(phone=number)
    theirs = make.invited(agency, number) if is_invited_first else None

    ok(Api(agency.head).post(f"companies/{agency.id}/agents/{agent.id}/reinstate"), 201)

    ok(accept(stranger, theirs or make.invited(agency, number)))
    ok(accept(agent, Invitation.objects.get(status="Pending")))


@pytest.mark.parametrize("changes", [["S"], ["S", "SE"], [None, "S"]])
def test_an_office_that_was_taken_is_not_given_back_by_another(agency, put, changes):
    offices = {letter: make.add_office(agency, letter).id for letter in "NSE"}

    def heading(letters):
        return {"role": "office_head", "officeIds": [offices[each] for each in letters]}

    ok(put("managers", user := make.hire(agency), heading("N")))
    for letters in changes:
        if letters is None:
            remove(agency, user)
        else:
            role = {"role": "office_head", "office_ids": heading(letters)["officeIds"]}
            managers.appoint_manager(**by_head(agency), user_id=user.id, **role)

    assert refused(put("managers", user, heading("NS"))) == HAS_LEFT
    ok(put("managers", user, heading("SE")))
    ok(put("managers", user, heading("NS") | {"rejoin": True}))


def test_stepping_down_is_no_decision_of_the_agencys(agency):
    make.configure(agency, open_enrollment=True)
    make.promote(agency, user := make.hire(agency))
    managers.remove_manager(actor=user, company_id=agency.id, user_id=user.id)
    leave.leave_agency(actor=user)

    ok(enrol(user, agency))


def imported(agency, user, began, ended=None):
    reason = ended and "ExcludedByAgency"
    period = Period(1, user.phone, user.full_name, db.now() - timedelta(days=began), ended, reason)
    import_history(company_id=agency.id, periods=[period])


def test_an_imported_termination_does_not_bar_someone_who_was_appointed_since(agency, put):
    ok(put("managers", user := make.UserFactory(), {"role": "agency_admin"}))
    imported(agency, user, 900, db.now() - timedelta(days=600))

    ok(put("managers", user, HEAD))


def test_an_import_closes_the_ways_in_by_the_same_rule(agency):
    joins, ended, long_ago = people = [make.UserFactory() for _ in range(3)]
    sent = [make.invited(agency, user.phone, **HEAD) for user in people]
    asked = [make.asked(agency, user) for user in people]
    imported(agency, joins, 9)
    imported(agency, ended, 9, db.now())
    imported(agency, long_ago, 9, db.now() - timedelta(days=1))

    statuses = [Invitation.objects.get(id=each.id).status for each in sent]
    assert statuses == ["Pending", "Revoked", "Pending"]
    assert list(JoinRequest.objects.filter(status="Pending")) == [asked[2]]


def test_since_is_a_past_moment_that_overlaps_no_earlier_membership(agency, agent, put):
    ended = make.dismiss(agency, agent)

    def rejoin(since):
        return put("agents", agent, {"rejoin": True, "since": since.isoformat()})

    for wrong in (ended.joined_at, db.now() + timedelta(days=1)):
        assert list(ok(rejoin(wrong), 400)["errors"]) == ["since"]
    ok(rejoin(ended.left_at), 201)
    assert agent.memberships.get(left_at=None).joined_at == ended.left_at
