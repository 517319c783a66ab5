"""After a recovery, nobody gets in who was out before it, whichever record there is."""

from datetime import timedelta

import pytest

from memberships.auth import credentials
from memberships.backoffice.base.components import url
from memberships.errors import ValidationFailed
from memberships.importing import imports
from memberships.models import (
    Company,
    Invitation,
    Resignation,
    ScheduledTermination,
    ServiceCredential,
    User,
)
from memberships.operations import accounts, companies, invite, leave, managers
from memberships.operations.erase import erase_user
from memberships.operations.import_history import Period, import_history
from memberships.operations.terminate import cancel_termination, move_termination
from memberships.restore.confirmation import confirm_restore
from outbox import db
from tests.support import factories as make
from tests.support.api import Api, ok, refused
from tests.support.forms import Tab
from tests.support.jobs import run_due
from tests.support.pages import uploaded
from tests.support.restore import anew, recover
from tests.support.sign_in import signed_in
from tests.support.ways_in import DEAD, DENIED, HAS_LEFT, HEAD, accept, by_head, enrol

UNCONFIRMED = (409, "IDENTITY_RESTORE_UNCONFIRMED")


@pytest.fixture
def source():
    return Api(token=credentials.issue_credential(name="source", is_source=True))


def go_on(agency):
    """The operator lets the platform's keys work, and the head confirms."""
    for key in ServiceCredential.objects.all():
        credentials.resume_credential(name=key.name)
    confirm_restore(actor=anew(agency.head), company_id=agency.id)


def passes(user, agency):
    check = {"permission": "crm.processes.work", "companyId": agency.id}
    return Api(anew(user)).get("access/check", check).status_code == 204


def test_a_termination_a_block_a_suspension_and_an_erasure_are_done_again(backup, agency, operator):
    other = make.AgencyFactory()
    dismissed, blocked, stays = (make.hire(agency) for _ in range(3))
    erased = make.UserFactory()
    backup.take()
    make.dismiss(agency, dismissed)
    accounts.block_user(actor=operator, user_id=blocked.id)
    companies.suspend_company(actor=operator, company_id=other.id)
    erase_user(actor=operator, user_id=erased.id)

    backup.restore()

    assert [passes(each, agency) for each in (dismissed, blocked, stays)] == [False, False, True]
    assert anew(other).status == "Suspended"
    assert anew(erased).phone == ""
    assert erased.full_name == ""


def test_an_exit_that_is_done_again_awaits_its_systems(backup, pipeline, agency, agent):
    backup.take()
    make.dismiss(agency, agent, by_agreement=True)

    backup.restore()

    ended = make.membership_of(agent, agency)
    assert ended.card.by_agreement is True
    assert ended.confirmations.exists()
    pipeline.drain()
    receipt = f"companies/{agency.id}/memberships/{ended.id}/exit"
    assert ok(Api(anew(agency.head)).get(receipt))["closed"]


@pytest.mark.parametrize("is_made_later", [False, True], ids=["account kept", "account lost"])
def test_people_who_both_came_and_went_stay_out(backup, agency, source, is_made_later):
    def add(number):
        details = {"phone": f"+7997000000{number}", "fullName": "N", "externalId": f"p{number}"}
        return source.post("users", details | {"type": "Agent"}).json()["id"]

    def put_both():
        return [
            source.call("PUT", f"companies/{agency.id}/agents/{add(1)}", {}),
            source.call("PUT", f"companies/{agency.id}/managers/{add(2)}", HEAD),
        ]

    if not is_made_later:
        add(1), add(2)
    backup.take()
    assert [each.status_code for each in put_both()] == [201, 200]
    make.dismiss(agency, User.objects.get(external_id="p1"))
    managers.remove_manager(**by_head(agency), user_id=User.objects.get(external_id="p2").id)

    backup.restore()

    credentials.resume_credential(name="source")
    assert [refused(each) for each in put_both()] == [UNCONFIRMED] * 2
    confirm_restore(actor=anew(agency.head), company_id=agency.id)
    assert [refused(each) for each in put_both()] == [HAS_LEFT] * 2


@pytest.mark.parametrize("decide", [make.pause, make.schedule, make.dismiss])
@pytest.mark.parametrize("leaves_first", [False, True])
def test_a_decision_outlives_a_membership_that_the_restore_lost(backup, decide, leaves_first):
    agency, user = make.AgencyFactory(open_enrollment=True), make.UserFactory()
    backup.take()
    ok(enrol(user, agency))
    decide(agency, user)
    if leaves_first and decide is not make.dismiss:
        leave.leave_agency(actor=user, company_id=agency.id)

    backup.restore()
    go_on(agency)

    assert refused(enrol(anew(user), agency)) == DENIED


def test_an_account_that_was_made_and_blocked_since_is_blocked_when_made_again(backup, operator):
    backup.take()
    user = make.UserFactory()
    accounts.block_user(actor=operator, user_id=user.id)

    backup.restore()

    again = make.UserFactory(phone=user.phone)
    assert (again.id, again.status) == (user.id, "Blocked")


def test_every_invitation_is_dead_and_the_head_may_send_the_open_ones_again(backup, agency, head):
    revoked, manager, agent = people = [make.UserFactory() for _ in range(3)]
    for user, role in zip(people, ["agency_head", "agency_admin", "agent"], strict=True):
        user.invitation = make.invited(agency, user.phone, role=role, full_name=user.full_name)
    backup.take()
    invite.revoke_invitation(**by_head(agency), invitation_id=revoked.invitation.id)

    backup.restore()

    assert [refused(accept(anew(user))) for user in people] == [DEAD] * 3
    tab = Tab(signed_in(anew(head)), url("confirm_restore", agency.id))
    assert [user.full_name in tab.text for user in people] == [False, True, True]
    said = tab.press(to_agents="on", to_managers=[manager.invitation.id])
    assert "Invitations sent again: 2 of 2." in said
    assert set(Invitation.objects.filter(status="Pending").values_list("phone", "role")) == {
        (manager.phone, "agency_admin"),
        (agent.phone, "agent"),
    }


def test_a_managers_new_invitation_admits_before_the_confirmation(agency):
    recover()
    anew(agency.head)

    assert passes(make.hire(agency), agency)


def test_an_import_that_was_running_invites_nobody_more(agency, monkeypatch):
    monkeypatch.setattr(imports, "ROWS_AT_ONCE", 1)
    job = uploaded(agency, "Ann Lee;+79970000001\nBob Lee;+79970000002\nEve Lee;+79970000003")
    imports.confirm(**by_head(agency), job_id=job.id, headings=[])

    recover()
    run_due()

    assert anew(job).stage == "Stopped"
    assert Invitation.objects.filter(status="Pending").count() == 0


def test_an_exit_that_was_cancelled_is_cancelled_again(backup, pipeline, agency, sms):
    spared, stays = make.hire(agency), make.hire(agency)
    make.schedule(agency, spared), make.give_notice(agency, stays)
    pipeline.deliver()
    backup.take()
    cancel_termination(**by_head(agency), agent_user_id=spared.id)
    leave.withdraw_notice(actor=stays, company_id=agency.id)
    texts = sms.to(spared.phone)

    backup.restore()
    go_on(agency), make.reach_the_moment(), run_due(), pipeline.deliver()

    assert [passes(user, agency) for user in (spared, stays)] == [True, True]
    assert [kind.objects.get().status for kind in (ScheduledTermination, Resignation)] == [
        "Cancelled"
    ] * 2
    assert sms.to(spared.phone) == texts


def test_an_exit_that_was_moved_is_moved_again(backup, pipeline, agency):
    dismissed, resigning = make.hire(agency), make.hire(agency)
    make.schedule(agency, dismissed, note="Why"), make.give_notice(agency, resigning)
    pipeline.deliver()
    backup.take()
    when = db.now().replace(microsecond=0) + timedelta(days=5)
    move_termination(**by_head(agency), agent_user_id=dismissed.id, effective_at=when)
    leave.move_notice(actor=resigning, company_id=agency.id, effective_at=when)

    backup.restore()

    termination, notice = ScheduledTermination.objects.get(), Resignation.objects.get()
    assert (termination.effective_at, termination.note, notice.effective_at) == (when, "Why", when)


def test_a_due_exit_withholds_access_and_is_completed_only_after_the_confirmation(agency, agent):
    make.schedule(agency, agent)
    recover()

    make.reach_the_moment(), run_due()
    assert passes(agent, agency) is False
    assert make.membership_of(agent, agency).status == "Active"

    go_on(agency), make.reach_the_moment(), run_due()
    assert make.membership_of(agent, agency).status == "Left"


def test_with_no_record_the_command_says_what_it_cannot_know(copy, agency, agent, capsys):
    copy("pin", "backup"), copy("backup", "pin")

    recover()

    said = capsys.readouterr().out
    assert "The list is incomplete: There is no journal in" in said
    assert all(kind in said for kind in ("exits", "blocks", "suspensions", "erasures"))
    assert Company.objects.get().restored_to


def test_an_exit_from_an_agency_that_the_backup_has_as_suspended_stands(backup, operator):
    agency, user = make.AgencyFactory(open_enrollment=True), make.UserFactory()
    companies.suspend_company(actor=operator, company_id=agency.id)
    backup.take()
    companies.reactivate_company(actor=operator, company_id=agency.id)
    make.dismiss(agency, make.hire(agency, user))

    backup.restore()
    companies.reactivate_company(actor=anew(operator), company_id=agency.id)
    go_on(agency)

    assert refused(enrol(anew(user), agency)) == DENIED


def test_a_lost_accounts_number_passes_to_no_other_account(backup, agency, agent):
    backup.take()
    make.dismiss(agency, lost := make.hire(agency))

    backup.restore()

    with pytest.raises(ValidationFailed, match="Contact support"):
        accounts.change_own_phone(actor=anew(agent), phone=lost.phone)


def test_repeating_an_import_readmits_nobody_and_an_imported_termination_stands(backup):
    agency, earlier, now = make.AgencyFactory(open_enrollment=True), make.UserFactory(), db.now()
    since = now - timedelta(days=90)
    working = Period(1, "+79970000001", "N", since, None, None)
    backup.take()
    ended = Period(2, earlier.phone, "", since, now, "ExcludedByAgency")
    import_history(company_id=agency.id, periods=[working, ended])
    make.dismiss(agency, User.objects.get(phone=working.phone))

    backup.restore()
    go_on(agency)

    assert refused(enrol(anew(earlier), agency)) == DENIED
    with pytest.raises(ValidationFailed, match="1: This would undo the agency's later decision"):
        import_history(company_id=agency.id, periods=[working])


@pytest.mark.parametrize("is_suspended", [False, True])
def test_a_lost_agency_carries_on_with_its_decisions_and_its_suspension(
    backup, source, operator, is_suspended
):
    head, agent = make.UserFactory(), make.UserFactory()

    def mirror():
        details = {"name": "N", "type": "Agency", "externalId": "a1", "headUserId": head.id}
        id_ = ok(source.post("companies", details), 201)["id"]
        return id_, source.call("PUT", f"companies/{id_}/agents/{agent.id}", {})

    backup.take()
    id_, _answer = mirror()
    (agency := Company.objects.get(id=id_)).head = head
    make.dismiss(agency, agent)
    if is_suspended:
        companies.suspend_company(actor=operator, company_id=agency.id)

    backup.restore()
    credentials.resume_credential(name="source")

    again, answer = mirror()
    assert again == id_
    assert refused(answer) == ((409, "IDENTITY_COMPANY_SUSPENDED") if is_suspended else HAS_LEFT)


def test_an_exit_ends_the_same_period_in_another_backup(backup, copy, pipeline, agency):
    user = make.UserFactory()
    backup.take()
    make.hire(agency, user), pipeline.drain(), copy("pin", "newer")
    backup.restore(), go_on(agency)
    make.dismiss(agency, make.hire(agency, anew(user))), pipeline.publisher.publish()

    copy("newer", "pin"), recover()

    assert user.memberships.get().status == "Left"
