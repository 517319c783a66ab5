"""A restore opens no door: what closed one is done again, and what is not known is asked."""

import json
from datetime import timedelta

import pytest
from django.core.management import CommandError, call_command

from consumers import integrity
from consumers.crm.models import Process
from consumers.crm.queries import executors
from consumers.webhooks import operations as webhooks
from consumers.webhooks.models import Endpoint
from memberships import access
from memberships.auth import agency_keys, credentials, tokens
from memberships.backoffice.base.components import url
from memberships.contracts import AccessChanged
from memberships.models import Company, Invitation, Resignation, ScheduledTermination
from memberships.operations import accounts, companies, invite, leave, managers
from memberships.operations.closing import close_company
from memberships.operations.handover import Handover
from memberships.queries import snapshots
from outbox import db
from tests.support.api import Api, ok, refused
from tests.support.factories import (
    AgencyFactory,
    UserFactory,
    add_office,
    dismiss,
    give_notice,
    hire,
    invited,
    membership_of,
    office_head,
    office_manager,
    open_deal,
    pause,
    promote,
    reach,
    resume,
    schedule,
    transfer,
    win_deal,
)
from tests.support.forms import Tab
from tests.support.jobs import run_due
from tests.support.pipeline import MEMBERSHIPS, emitted, last_message_id, read_topics
from tests.support.restore import anew, recover
from tests.support.sign_in import signed_in
from tests.support.webhooks import heard, hook, send_all


def roles_in(agency):
    return set(access.live_roles().filter(company=agency).values_list("user", "role"))


def test_what_took_access_away_is_done_again(
    any_transport, pipeline, copy, agency, head, operator, sms, capsys
):
    dismissed, left, paused, blocked, due, demoted, resumed, unpaused = [
        hire(agency) for _ in range(8)
    ]
    removed, other_agency = office_manager(agency), AgencyFactory()
    promote(agency, demoted), pause(agency, unpaused)
    deal, offer = open_deal(agency, dismissed), invited(agency, UserFactory().phone)
    pipeline.deliver()
    copy("pin", "backup")
    ended = dismiss(agency, dismissed, handover=Handover(due.id))
    leave.leave_agency(actor=left)
    pause(agency, paused, until=db.now() + timedelta(days=2))
    accounts.block_user(actor=operator, user_id=blocked.id)
    schedule(agency, due, handover=Handover(head.id))
    promote(agency, demoted, "agency_admin")
    managers.remove_manager(actor=head, company_id=agency.id, user_id=removed.id)
    pause(agency, resumed), resume(agency, resumed), resume(agency, unpaused)
    invite.revoke_invitation(actor=head, company_id=agency.id, invitation_id=offer.id)
    companies.suspend_company(actor=operator, company_id=other_agency.id)
    hire(agency)
    pipeline.deliver()
    used = emitted(AccessChanged.topic, key=str(dismissed.id))[-1]["Version"]
    copy("backup", "pin")
    before, texts = last_message_id(), len(sms.to(dismissed.phone))

    recover()

    assert roles_in(agency) == {
        (head.id, "agency_head"),
        (due.id, "agent"),
        (demoted.id, "agent"),
        (demoted.id, "agency_admin"),
        (resumed.id, "agent"),
    }
    redone = membership_of(dismissed, agency)
    assert (redone.left_at, redone.leave_reason) == (ended.left_at, "ExcludedByAgency")
    assert membership_of(left, agency).leave_reason == "SelfLeave"
    assert ScheduledTermination.objects.get(status="Pending").membership.agent_user == due
    assert Invitation.objects.get(id=offer.id).status == "Revoked"
    assert Company.objects.get(id=other_agency.id).status == "Suspended"
    assert executors().get(process=deal.id).agent_user_id == head.id
    assert Process.objects.get(id=deal.id).needs_reassignment
    [told] = emitted(AccessChanged.topic, after=before, key=str(dismissed.id))
    assert told["Version"] == used + 1
    assert [r["CompanyId"] for r in told["Roles"]] == [None]
    pipeline.deliver()
    assert len(sms.to(dismissed.phone)) == texts
    assert not any(integrity.check())
    assert (
        "The platform has scheduled"
        in signed_in(anew(head)).get(url("agent", agency.id, due.id)).text
    )

    call_command("recover_after_restore", "--nothing-lost")  # All that was undone is dealt with.


def test_notices_and_a_closing_are_done_again(
    any_transport, pipeline, copy, agency, head, operator
):
    gone, going, staying = hire(agency), hire(agency), hire(agency)
    closed = AgencyFactory()
    deal = open_deal(closed, hire(closed, staying))
    give_notice(agency, gone), give_notice(agency, staying)
    moment = db.now()
    reach(Resignation.objects.filter(membership__agent_user=gone), moment)
    pipeline.deliver()
    copy("pin", "backup")
    run_due()
    give_notice(agency, going)
    leave.withdraw_notice(actor=staying, company_id=agency.id)
    companies.suspend_company(actor=operator, company_id=closed.id)
    close_company(actor=operator, company_id=closed.id)
    pipeline.deliver()
    copy("backup", "pin")

    recover()

    ended = membership_of(gone, agency)
    assert (ended.left_at, ended.leave_reason) == (moment, "SelfLeave")
    assert Resignation.objects.get(status="Pending").membership.agent_user == going
    assert anew(closed).closed_at
    assert roles_in(closed) == set()
    assert anew(deal).status == "Lost"
    pipeline.deliver()
    assert not any(integrity.check())
    call_command("recover_after_restore", "--nothing-lost")


def test_a_removed_head_is_removed_again_though_none_is_left(
    any_transport, pipeline, copy, agency, head, agent, capsys
):
    copy("pin", "backup")
    promote(agency, agent)
    managers.remove_manager(actor=agent, company_id=agency.id, user_id=head.id)
    pipeline.publisher.publish()
    copy("backup", "pin")

    recover()

    assert roles_in(agency) == {(agent.id, "agent")}
    assert f"({agency.id}) has no working head" in capsys.readouterr().out


def test_every_sign_in_ends(copy, head):
    pair, browser = tokens.issue(head), signed_in(head)
    copy("pin", "backup"), copy("backup", "pin")

    recover()

    assert Api(token=pair["access"]).get("me").status_code == 401
    assert Api().post("auth/token/refresh", {"refresh": pair["refresh"]}).status_code == 401
    assert browser.get(url("account")).url.startswith(url("login"))


def test_keys_webhooks_and_payments_wait_for_a_head(
    pipeline,
    agency,
    head,
    agent,
    program,
    sms,
):
    deal, admin = win_deal(agency, agent, title="Flat 99"), office_manager(agency)
    secret = agency_keys.issue(actor=head, company_id=agency.id, name="1C", can_write=True)[1]
    hook(agency, program), pipeline.deliver()
    team, pay = f"companies/{agency.id}/agents", f"companies/{agency.id}/commissions/{deal.id}/pay"

    recover()
    newcomer = hire(agency)
    run_due(), send_all(pipeline), pipeline.deliver()

    assert Api(token=secret).get(team).status_code == 401
    assert heard(program) == []
    assert refused(Api(anew(head)).post(pay)) == (409, "IDENTITY_RESTORE_UNCONFIRMED")
    [notice] = sms.to(head.phone)
    assert f"The data of {agency.name} was restored to how it stood on" in notice
    page = url("confirm_restore", agency.id)
    assert page in signed_in(head).get(url("home", agency.id)).text
    assert signed_in(anew(admin)).post(page).status_code == 403
    tab = Tab(signed_in(head), page)
    for shown in (agent.full_name, admin.full_name, "1C", program.address, "Flat 99"):
        assert shown in tab.text

    assert "Confirmed." in tab.press()
    run_due(), send_all(pipeline)

    ok(Api(token=secret).get(team)), ok(Api(head).post(pay))
    assert heard(program) == [(str(newcomer.id), "Active")]


@pytest.mark.parametrize(
    ("answers", "works"), [(None, False), (["y", "n", "n"], False), (["y", "y", "y"], True)]
)
def test_the_operator_is_asked_about_the_platforms_own(operator, monkeypatch, answers, works):
    key = Api(token=credentials.issue_credential(name="crm"))
    webhooks.add(actor=operator, company_id=None, url="http://127.0.0.1:1/", wanted=[MEMBERSHIPS])
    typed = iter(answers or [])
    monkeypatch.setattr("builtins.input", lambda question: next(typed))

    call_command("recover_after_restore", no_input=answers is None)
    run_due()

    assert (key.get("events").status_code == 200) == works
    assert Endpoint.objects.get().works == works
    if not works:
        call_command("service_credential", "resume", "crm")
        Tab(
            signed_in(anew(operator)), url("platform_switch_on_webhook", Endpoint.objects.get().id)
        ).press()
        assert key.get("events").status_code == 200
        assert Endpoint.objects.get().works is True


def test_a_paused_head_who_was_removed_is_removed_again(
    any_transport, pipeline, copy, agency, head, agent
):
    promote(agency, agent)
    copy("pin", "backup")
    pause(agency, agent)
    managers.remove_manager(actor=head, company_id=agency.id, user_id=agent.id)
    pipeline.publisher.publish()
    copy("backup", "pin")

    recover()
    resume(agency, agent)

    assert roles_in(agency) == {(head.id, "agency_head"), (agent.id, "agent")}


def test_recovering_the_wrong_dump_first_costs_nobody_their_place(kafka, pipeline, copy, agency):
    copy("pin", "older")
    agent, newer_agency = hire(agency), AgencyFactory()
    pipeline.publisher.publish()
    copy("pin", "backup")

    for dump in ("older", "backup"):
        copy(dump, "pin")
        recover()
        pipeline.publisher.publish()

    assert (agent.id, "agent") in roles_in(agency)
    assert Company.objects.get(id=newer_agency.id).status == "Active"
    told = [json.loads(m.value()) for m in read_topics(kafka.address, MEMBERSHIPS)]
    assert [(e["Status"], e["Version"]) for e in told] == [
        ("Active", 1),
        ("Left", 2),
        ("Active", 3),
    ]


def test_a_forgotten_kafka_setting_does_not_lose_the_redo(
    kafka, pipeline, copy, agency, agent, settings
):
    pipeline.publisher.publish()
    copy("pin", "backup")
    dismiss(agency, agent), pipeline.publisher.publish()
    copy("backup", "pin")
    brokers, settings.KAFKA = settings.KAFKA, {}

    with pytest.raises(CommandError, match="KAFKA_BOOTSTRAP_SERVERS"):
        recover()
    call_command("recover_after_restore", "--no-input", "--without-kafka")
    settings.KAFKA = brokers
    recover()

    assert membership_of(agent, agency).status == "Left"


def test_open_enrolment_waits_for_a_head():
    agency, newcomer = AgencyFactory(open_enrollment=True), UserFactory()
    recover()

    answer = Api(anew(newcomer)).post("me/become-agent", {"companyId": agency.id})

    assert refused(answer) == (409, "IDENTITY_RESTORE_UNCONFIRMED")
    page = signed_in(anew(agency.head)).get(url("confirm_restore", agency.id))
    assert "Any agent may join without an invitation" in page.text


def test_a_transfer_and_the_loss_of_an_office_are_done_again(any_transport, pipeline, copy, agency):
    north, south = add_office(agency, "Север"), add_office(agency, "Юг")
    boss, admin = office_head(agency, north, south), office_manager(agency)
    agent = hire(agency, card={"office": "Север"})
    pipeline.drain()
    copy("pin", "backup")
    transfer(agency, agent, south)
    for user in (boss, admin):
        role = {"user_id": user.id, "role": "office_head", "office_ids": [north.id]}
        managers.appoint_manager(actor=agency.head, company_id=agency.id, **role)
    pipeline.publisher.publish()
    copy("backup", "pin")

    call_command("recover_after_restore", "--no-input")

    assert [access.rights_of(user, agency.id).office_ids for user in (boss, admin)] == [
        {north.id}
    ] * 2
    assert agent.cards.get().office is None
    assert snapshots.violations() == []
