import pytest

from consumers import integrity
from consumers.crm.models import Process
from consumers.webhooks.models import Endpoint
from memberships import access
from memberships.auth import agency_keys
from memberships.auth.credentials import issue_credential
from memberships.backoffice.base.components import url
from memberships.errors import CompanyClosed
from memberships.models import Invitation, Job, RoleAssignment, ScheduledTermination
from memberships.operations import closing, companies, leave, managers
from memberships.operations.closing import close_company
from memberships.queries import snapshots
from outbox import db
from tests.support.api import Api, ok, refused
from tests.support.factories import (
    AgencyFactory,
    UserFactory,
    dismiss,
    give_notice,
    hire,
    invited,
    membership_of,
    office_manager,
    open_deal,
    pause,
    promote,
    schedule,
    win_deal,
)
from tests.support.forms import Tab
from tests.support.jobs import run_all, run_due
from tests.support.pipeline import emitted
from tests.support.races import behind
from tests.support.sign_in import signed_in
from tests.support.webhooks import heard, hook, send_all


def suspend(agency, operator):
    companies.suspend_company(actor=operator, company_id=agency.id)


def test_closing_ends_everything_and_keeps_the_history(
    agency, head, agent, operator, program, pipeline, sms
):
    elsewhere, company = AgencyFactory(), f"companies/{agency.id}"
    hire(elsewhere, agent)
    kept, lost, won = open_deal(elsewhere, agent), open_deal(agency, agent), win_deal(agency, agent)
    open_deal(agency, head, kind="Lead")
    promote(agency, second_head := hire(agency))
    give_notice(agency, second_head)
    pause(agency, office_manager(agency))
    invited(agency, "+79991234567")
    hook(agency, program)
    key = agency_keys.issue(actor=head, company_id=agency.id, name="1C", can_write=True)[1]
    pipeline.deliver()
    sms.requests.clear()
    suspend(agency, operator)

    closed = ok(Api(operator).post(f"{company}/close"))
    run_due()
    send_all(pipeline)
    pipeline.deliver()
    run_due()

    assert sorted(heard(program)) == sorted((str(u.id), "Left") for u in (agent, second_head))
    assert not Endpoint.objects.exists()
    assert closed["status"] == "Suspended"
    assert closed["closedAt"]
    assert emitted("pin.identity.companies.v1")[-1]["Closed"] is True
    assert snapshots.violations() == []
    assert RoleAssignment.objects.filter(company=agency).count() == 0
    assert {m.card.listed_reason for m in agency.memberships.all()} == {"ByAgreement"}
    assert not Invitation.objects.filter(status="Pending").exists()
    assert Api(token=key).get(f"{company}/agents").status_code == 401
    assert list(Process.objects.filter(status="Active")) == [kept]
    deal = emitted("pin.crm.deal-closed.v1")[-1]
    assert (deal["DealId"], deal["Outcome"]) == (str(lost.id), "Lost")
    assert [text.split(".")[0] for user in (agent, head) for text in sms.to(user.phone)] == [
        f"Your work with {agency.name} has ended",
        f"{agency.name} is closed, and your role there has ended",
    ]
    assert Api(head).get(f"{company}/agents").status_code == 404
    assert ok(Api(operator).get(f"{company}/memberships/{membership_of(agent, agency).id}/exit"))[
        "closed"
    ]
    ok(Api(operator).post(f"{company}/commissions/{won.id}/pay"))
    assert ok(Api(operator).post(f"{company}/close")) == closed


def test_only_an_operator_who_is_a_person_closes_and_only_a_suspended_one(agency, head, operator):
    route = f"companies/{agency.id}/close"
    assert refused(Api(operator).post(route)) == (409, "IDENTITY_COMPANY_NOT_SUSPENDED")
    suspend(agency, operator)
    for caller in (Api(head), Api(token=issue_credential(name="Platform", can_write=True))):
        assert refused(caller.post(route)) == (403, "PERMISSION_DENIED")


def test_only_appointing_a_head_reopens_it(agency, operator, sms):
    office, company = signed_in(operator), f"companies/{agency.id}"
    suspend(agency, operator)
    assert "The agency is closed." in Tab(office, url("close_agency", agency.id)).press()

    appointing = f"{company}/managers/{UserFactory().id}"
    for answer in (
        Api(operator).post(f"{company}/reactivate"),
        Api(operator).post(f"{company}/keys", {"name": "1C"}),
        Api(operator).call("PUT", appointing, {"role": "agency_admin"}),
    ):
        assert refused(answer) == (409, "IDENTITY_COMPANY_CLOSED")
    Tab(office, url("reopen_agency", agency.id)).press(head_phone="+79991234567")

    reopened = ok(Api(operator).get(company))
    assert (reopened["status"], reopened["closedAt"]) == ("Active", None)
    assert agency.roles.get().user.phone == "+79991234567"


@pytest.mark.parametrize("closes_first", [True, False])
def test_an_appointment_that_races_the_closing_leaves_no_role_behind(
    agency, operator, closes_first
):
    newcomer, other = UserFactory(), UserFactory(user_type="Employee", is_superuser=True)
    suspend(agency, operator)

    def close():
        return close_company(actor=operator, company_id=agency.id)

    def appoint():
        ids = {"company_id": agency.id, "user_id": newcomer.id}
        return managers.appoint_manager(
            actor=other, **ids, role="agency_admin" if closes_first else "agency_head"
        )

    [outcome] = behind(close, appoint) if closes_first else behind(appoint, close)

    assert isinstance(outcome, CompanyClosed) == closes_first
    assert not access.live_roles().filter(company=agency).exists()
    run_all("Closing")
    assert not agency.roles.exists()
    assert snapshots.violations() == []


def test_a_webhook_that_cannot_hear_of_the_closing_stays_and_hears_nothing_later(
    agency, agent, operator, program, pipeline
):
    endpoint, _secret = hook(agency, program)
    program.answer = lambda path, body: (500, {})
    suspend(agency, operator)
    close_company(actor=operator, company_id=agency.id)
    send_all(pipeline)
    run_due()
    agency.head = companies.appoint_head(
        actor=operator, company_id=agency.id, head_phone="+79991234567"
    )
    later = dismiss(agency, hire(agency))
    send_all(pipeline)
    run_due()

    assert endpoint.deliveries.count() == 1
    assert later.confirmations.filter(is_agencys=True).count() == 0
    assert membership_of(agent, agency).confirmations.get(is_agencys=True).released_at is None


def test_a_large_agency_loses_access_at_once_and_a_job_records_its_exits(
    agency, operator, program, pipeline, monkeypatch
):
    monkeypatch.setattr(closing, "PEOPLE_AT_ONCE", 2)
    agents, ids = [hire(agency) for _ in range(5)], {"actor": operator, "company_id": agency.id}
    hook(agency, program)
    companies.suspend_company(**ids)

    closed = closing.close_company(**ids)

    assert not access.live_roles().filter(company=agency).exists()
    assert "Exits recorded: 0 of 4." in signed_in(operator).get(url("home", agency.id)).text
    with pytest.raises(CompanyClosed, match="still being recorded"):
        managers.appoint_manager(**ids, user_id=agents[0].id, role="agency_head")
    send_all(pipeline), run_due()

    assert run_all("Closing") == 2
    send_all(pipeline)

    assert set(agency.memberships.values_list("left_at", flat=True)) == {closed.closed_at}
    assert sorted(heard(program)) == sorted((str(each.id), "Left") for each in agents)
    assert not any(integrity.check())


def test_until_its_job_has_run_no_other_exit_is_made_in_a_closed_agency(
    agency, operator, monkeypatch
):
    monkeypatch.setattr(closing, "PEOPLE_AT_ONCE", 0)
    scheduled, leaver, ids = (
        hire(agency),
        hire(agency),
        {"actor": operator, "company_id": agency.id},
    )
    schedule(agency, scheduled)
    companies.suspend_company(**ids)
    closed = close_company(**ids)
    ScheduledTermination.objects.update(effective_at=db.now())
    Job.objects.update(run_at=db.now())

    run_all("DueExit")
    for step in (leave.leave_agency, leave.become_investor):
        with pytest.raises(CompanyClosed):
            step(actor=leaver)
    monkeypatch.undo()
    run_all("Closing")

    ends = set(agency.memberships.values_list("left_at", "card__by_agreement"))
    assert ends == {(closed.closed_at, True)}
