import re
from datetime import UTC, datetime

import pytest
from django.test import Client

from consumers import runner
from consumers.crm.models import Process
from consumers.definition import enabled
from consumers.models import DeadLetter
from consumers.rewards.models import Commission
from memberships.auth import passwords, tokens
from memberships.backoffice.base.components import url
from memberships.models import AuditEntry, Company, Invitation, ScheduledTermination, User
from memberships.operations import accounts, leave
from outbox.envelopes import Envelope
from tests.support.api import Api
from tests.support.factories import (
    PASSWORD,
    AgencyFactory,
    dismiss,
    hire,
    invited,
    membership_of,
    office_manager,
    open_deal,
    win_deal,
)
from tests.support.forms import Tab
from tests.support.pipeline import MEMBERSHIPS
from tests.support.sign_in import signed_in
from tests.support.wording import home_figures


def terminate_url(agency, agent):
    return url("terminate", agency.id, membership_of(agent, agency).id)


def test_a_stale_form_does_not_terminate_a_rejoined_agent(office, agency, agent):
    page = terminate_url(agency, agent)
    leave.leave_agency(actor=agent)
    hire(agency, agent)

    assert "has already ended" in office.post(page, {"when": "now"}).text
    assert membership_of(agent, agency).status == "Active"


def test_work_that_appeared_since_the_form_was_opened_is_shown_with_the_choices_kept(
    office, agency, agent
):
    colleague, known = hire(agency, full_name="Chosen One"), open_deal(agency, agent)
    open_deal(agency, agent, "Just opened")

    answer = office.post(
        terminate_url(agency, agent), {"when": "now", f"to_{known.id}": colleague.id}
    )

    for text in ("Name who takes them over", "Just opened", "Chosen One"):
        assert text in answer.text


def test_a_time_is_read_in_the_agencys_zone(office, agency, agent):
    Tab(office, url("settings", agency.id)).press(time_zone="Asia/Vladivostok")

    office.post(terminate_url(agency, agent), {"when": "later", "effective_at": "2099-03-01T18:00"})

    assert ScheduledTermination.objects.get().effective_at == datetime(2099, 3, 1, 8, tzinfo=UTC)
    assert "1 Mar 2099, 18:00" in office.get(url("index"), follow=True).text


def test_later_with_no_date_does_not_mean_now(office, agency, agent):
    assert office.post(terminate_url(agency, agent), {"when": "later"}).status_code == 200
    assert membership_of(agent, agency).status == "Active"


def test_several_agents_are_terminated_with_a_result_for_each(office, agency):
    free, busy = hire(agency), hire(agency)
    open_deal(agency, busy)
    ids = "&".join(f"id={membership_of(user, agency).id}" for user in (free, busy))

    answer = office.post(f"{url('terminate_many', agency.id)}?{ids}", {"when": "now"}, follow=True)

    assert f"{free} has been terminated" in answer.text
    assert "still has live leads" in answer.text
    assert membership_of(busy, agency).status == "Active"


def test_the_roster_filters_and_the_dashboard_counts(office, agency, agent):
    dismiss(agency, fired := hire(agency))
    leave.leave_agency(actor=(gone := hire(agency)))

    def found(**filters):
        rows = office.get(url("team", agency.id), filters).context["cl"].result_list
        return {row.agent_user for row in rows}

    assert found(status="Active") == {agent}
    assert found(reason="SelfLeave") == {gone}
    assert found(left_from="2020-01-01") == {fired, gone}
    assert found(joined_to="2020-01-01") == found(on="nonsense") == set()
    assert home_figures(office.get(url("index"), follow=True)) == [1, 3, 2]


def test_the_switcher_changes_the_agency_and_an_open_form_keeps_its_own(office, agency, head):
    second = AgencyFactory(head=head, name="Second")

    office.get(url("home", second.id))
    assert office.get(url("index")).url == url("home", second.id)
    office.post(url("invite", agency.id), {"phone": "+79991234567"})

    assert Invitation.objects.get().company == agency


def test_invitations_are_resent_and_revoked(office, agency):
    invitation = invited(agency, "+79991234567")

    for action in ("resend_invitation", "revoke_invitation"):
        office.post(url(action, agency.id, invitation.id))

    assert list(Invitation.objects.values_list("status", "version")) == [("Revoked", 3)]


def test_a_password_link_goes_only_to_the_owner_and_works_once(office, agency, sms):
    agent = hire(agency, password=None)

    appointed = office.post(
        url("appoint", agency.id), {"user_id": agent.id, "role": "agency_admin"}, follow=True
    )

    [link] = re.findall(r"/admin/set-password/\S+", sms.to(agent.phone)[0])
    assert link not in appointed.text
    owner, typed = Client(), dict.fromkeys(["new_password1", "new_password2"], "a new secret")
    owner.post(owner.get(link).url, typed)
    assert owner.post(
        url("login"), {"username": agent.phone, "password": "a new secret"}
    ).url == url("index")
    assert "has been used" in Client().get(link, follow=True).text


def test_wrong_passwords_lock_the_sign_in_until_the_operator_lifts_it(head, operator):
    def attempt(password):
        return Client().post(url("login"), {"username": head.phone, "password": password})

    for _ in range(5):
        attempt("wrong")
    assert "Too many wrong passwords" in attempt(PASSWORD).text

    signed_in(operator).post(url("lift_lockout", head.id))
    assert attempt(PASSWORD).status_code == 302


def test_an_agent_cannot_sign_in_to_the_back_office(agent):
    answer = Client().post(url("login"), {"username": agent.phone, "password": PASSWORD})
    assert "managers only" in answer.text


def test_a_commission_is_adjusted_once_and_paid(office, agency, agent, pipeline):
    deal = win_deal(agency, agent, "1500000.00")
    pipeline.drain()

    for _ in range(2):
        office.post(
            url("adjust", agency.id, deal.id),
            {"seen": "1500000.00", "total": "150 000,50", "note": "Typo"},
        )
    stale = office.post(url("pay", agency.id, deal.id), {"seen": "1500000.00"})
    office.post(url("pay", agency.id, deal.id), {"seen": "150000.50"})

    assert "Someone has just changed this" in stale.text
    assert [str(e.amount) for e in Commission.objects.get().entries.all()] == [
        "-1349999.50",
        "150000.50",
    ]


def test_flagged_work_is_reassigned(office, agency, head, agent):
    deal = open_deal(agency, head)
    Process.objects.update(needs_reassignment=True)
    assert "to reassign: 1" in office.get(url("index"), follow=True).text

    office.post(url("reassign", agency.id, deal.id), {"user_id": agent.id})

    assert (Process.objects.get().executor_id, Process.objects.get().needs_reassignment) == (
        agent.id,
        False,
    )


def test_notifications_are_marked_read(office, agent, pipeline):
    pipeline.drain()
    assert "Unread notifications: 1" in office.get(url("index"), follow=True).text
    office.post(url("read_notifications"))
    assert "Unread notifications" not in office.get(url("index"), follow=True).text


def test_the_operator_creates_suspends_and_reactivates_an_agency(operator, sms):
    client = signed_in(operator)
    form = {
        "name": "New",
        "company_type": "Broker",
        "time_zone": "Asia/Omsk",
        "head_phone": "8 999 123 45 67",
    }

    client.post(url("create_agency"), form)
    agency = Company.objects.get(roles__user__phone="+79991234567", roles__role="agency_head")
    assert "/set-password/" in sms.to("+79991234567")[0]

    for action, status in [("suspend", "Suspended"), ("reactivate", "Active")]:
        client.post(url(action, agency.id))
        assert Company.objects.get().status == status


def test_a_new_phone_signs_out_whoever_held_the_old_one(office, head, operator):
    api = Api(head)
    signed_in(operator).post(url("change_phone", head.id), {"phone": "89991234567"})
    assert office.get(url("index")).url.startswith(url("login"))
    assert api.get("me").status_code == 401


@pytest.mark.parametrize(
    ("page", "search"),
    [("invitations", "петр ЕЛКИН"), ("invitations", "123-45"), ("audit_log", "8 999 123 45 67")],
)
def test_an_invitation_is_found_by_name_or_phone(office, agency, agent, page, search):
    invited(agency, "+79991234567", full_name="Ёлкин Пётр")
    found = office.get(url(page, agency.id), {"q": search})
    assert len(found.context["cl"].result_list) == 1


def test_the_operators_remedies_are_audited(operator, agent):
    client = signed_in(operator)

    client.post(url("change_phone", agent.id), {"phone": "89991234567"})
    api = Api(User.objects.get(id=agent.id))
    client.post(url("block", agent.id))
    assert api.get("me").status_code == 401
    client.post(url("unblock", agent.id))

    assert User.objects.get(phone="+79991234567").is_active
    actions = (
        AuditEntry.objects.filter(actor=operator).order_by("id").values_list("action", flat=True)
    )
    assert list(actions) == ["user.phone_changed", "user.blocked", "user.unblocked"]


@pytest.mark.parametrize(("action", "remaining"), [("retry_letter", 1), ("discard_letter", 0)])
def test_the_operator_sees_and_handles_a_dead_letter(operator, action, remaining):
    runner.process(enabled()["crm"], [Envelope(MEMBERSHIPS, operator.id, b"", b"{", {})])
    client = signed_in(operator)
    assert "truncated" in client.get(url("consumers_deadletter_changelist")).text

    client.post(url(action, DeadLetter.objects.get().id))

    assert DeadLetter.objects.count() == remaining
    assert AuditEntry.objects.filter(actor=operator).count() == 1 - remaining


@pytest.mark.parametrize("way", ["block and unblock", "change the phone and change it back"])
def test_sign_ins_that_have_ended_stay_dead(agency, operator, sms, way):
    user = office_manager(agency)
    pair, office, link, joiner = (
        tokens.issue(user),
        signed_in(user),
        passwords.link_path(user),
        Client(),
    )
    joiner.post("/join", {"phone": user.phone})
    assert joiner.post("/join", {"code": sms.to(user.phone)[-1][:6]}, follow=True).context["person"]
    who = {"actor": operator, "user_id": user.id}

    if way == "block and unblock":
        accounts.block_user(**who)
        accounts.unblock_user(**who)
    else:
        accounts.change_phone(**who, phone="+79991234567")
        accounts.change_phone(**who, phone=user.phone)

    assert Api(token=pair["access"]).get("me").status_code == 401
    assert Api().post("auth/token/refresh", {"refresh": pair["refresh"]}).status_code == 401
    assert office.get(url("index")).url.startswith(url("login"))
    assert "has been used" in Client().get(link, follow=True).text
    assert joiner.get("/join").context["person"] is None
    assert Api(User.objects.get(id=user.id)).get("me").status_code == 200
