"""Each kind of page that misled, on both sites."""

import re
from datetime import UTC, datetime, time, timedelta
from urllib.parse import urlsplit

import pytest
from django.db import transaction
from django.test import Client
from django.urls import reverse
from django.utils import timezone
from django.utils.http import urlsafe_base64_encode

from consumers.rewards import operations as rewards
from consumers.rewards.models import Commission
from consumers.webhooks.models import Endpoint
from memberships.auth import agency_keys, passwords
from memberships.backoffice.base.components import url
from memberships.errors import ValidationFailed
from memberships.models import AuditEntry, Card, Resignation, ScheduledTermination, SignInCode
from memberships.operations import leave, terminate
from memberships.operations.handover import Handover
from outbox import db
from tests.support import factories as make
from tests.support import portal_pages
from tests.support.api import Api, ok, refused
from tests.support.exits import executor_of
from tests.support.forms import Tab
from tests.support.isolation import PUBLIC
from tests.support.jobs import run_due
from tests.support.pages import every_page, furnished
from tests.support.sign_in import at_home, signed_in


def warnings(tab):
    return " ".join(tab.page.context["warnings"])


def of_period(name, agency, agent):
    return url(name, agency.id, make.membership_of(agent, agency).id)


def name_successor(agency, agent, heir):
    ids = {"company_id": agency.id, "agent_user_id": agent.id}
    terminate.name_successors(actor=agency.head, **ids, handover=Handover(heir.id))


def test_every_form_says_its_errors_just_under_its_heading(operator, pipeline):
    world, checked = furnished("Marker"), set()
    pipeline.drain()
    pages = [(signed_in(operator), every_page(world))]
    pages.append((at_home(world.agent), portal_pages.every_url(world.agency)))
    for client, addresses in pages:
        for name, address in addresses.items():
            page = client.get(address)
            form = page.context and page.context.get("form")
            if name in PUBLIC or not (form and form.fields and "shown" in page.context):
                continue
            with transaction.atomic():
                answer = Tab(client, address).send(**dict.fromkeys(form.fields, "\0"))
                transaction.set_rollback(True)
            if answer.status_code == 200 and answer.context["form"].errors:
                under_heading = answer.text.partition("</h1>")[2].partition("<form")[0]
                assert 'role="alert"' in under_heading, name
                checked.add(name)

    assert len(checked) > 30
    assert {"leave", "terminate", "phone"} <= checked


@pytest.mark.parametrize("how", ["moves the day", "leaves at once", "becomes an investor"])
def test_a_managers_successor_stands_whatever_the_agent_does(agency, agent, how):
    deal, heir = make.open_deal(agency, agent), make.hire(agency)
    make.give_notice(agency, agent), name_successor(agency, agent, heir)
    day = timezone.localdate(timezone=agency.zone) + timedelta(days=3)

    if how == "moves the day":
        Tab(at_home(agent), reverse("me:move_notice", args=[agency.id])).press(last_day=day)
        assert timezone.localdate(Resignation.objects.get().effective_at, agency.zone) == day
        make.reach_the_moment(Resignation), run_due()
    elif how == "leaves at once":
        Tab(at_home(agent), reverse("me:leave", args=[agency.id])).press()
    else:
        Tab(at_home(agent), reverse("me:become_investor")).press()

    assert executor_of(deal) == heir.id


def test_an_agent_cannot_name_another_in_place_of_a_managers_successor(agency, agent):
    heir, friend = make.hire(agency), make.hire(agency)
    make.schedule(agency, agent, handover=Handover(heir.id))

    ids = {"actor": agent, "company_id": agency.id}
    for moment in (None, db.now() + timedelta(hours=1)):
        with pytest.raises(ValidationFailed, match="managers choose"):
            leave.leave_agency(**ids, effective_at=moment, handover=Handover(friend.id))


def test_withdrawing_a_notice_or_saving_nobody_says_that_the_choice_goes(office, agency, agent):
    heir = make.hire(agency, full_name="Вера")
    make.give_notice(agency, agent, handover=Handover(heir.id))

    withdrawing = Tab(at_home(agent), reverse("me:withdraw_notice", args=[agency.id]))
    (naming := Tab(office, of_period("successors", agency, agent))).press(nearby=[])

    assert "goes with it" in warnings(withdrawing)
    assert "takes the work away from: Вера." in warnings(naming)
    assert Resignation.objects.get().handover["successor_id"] == str(heir.id)


def test_terminating_them_all_keeps_what_was_agreed(office, agency, agent):
    deal, heir = make.open_deal(agency, agent), make.hire(agency)
    period = make.schedule(agency, agent, handover=Handover(heir.id), by_agreement=True, note="Why")

    Tab(office, url("terminate_many", agency.id, id=period.id)).press()

    assert Card.objects.get(membership=period).listed_reason == "ByAgreement"
    assert (
        AuditEntry.objects.filter(action__startswith="membership.").latest("id").data["note"]
        == "Why"
    )
    assert executor_of(deal) == heir.id


def test_someone_who_has_given_notice_is_not_told_that_they_stay(
    office, agency, agent, pipeline, sms
):
    make.schedule(agency, agent), make.give_notice(agency, agent)
    tab = Tab(office, of_period("cancel_termination", agency, agent))
    assert ("stays on the team" in tab.text, "Their own notice" in tab.text) == (False, True)

    tab.press(), pipeline.deliver()

    assert "Your own notice, for" in sms.to(agent.phone)[-1]


def test_cancelling_a_termination_leaves_its_successor_to_the_notice(office, agency, agent):
    deal, heir = make.open_deal(agency, agent), make.hire(agency)
    make.schedule(agency, agent, handover=Handover(heir.id)), make.give_notice(agency, agent)

    Tab(office, of_period("cancel_termination", agency, agent)).press()
    make.reach_the_moment(), run_due()

    assert executor_of(deal) == heir.id


def test_terminating_them_all_keeps_the_agents_own_successor_and_says_so(office, agency, agent):
    deal, heir = make.open_deal(agency, agent), make.hire(agency)
    period = make.give_notice(agency, agent, handover=Handover(heir.id))
    tab = Tab(office, url("terminate_many", agency.id, id=period.id))

    assert "even if the agent chose them" in warnings(tab)
    tab.press()
    assert executor_of(deal) == heir.id


@pytest.mark.parametrize("name", ["test_webhook", "resend_webhook", "retry_webhook"])
def test_nothing_is_said_to_be_sent_to_a_webhook_that_is_off(name):
    world = furnished("Marker")
    Endpoint.objects.update(switched_off_at=db.now())

    tab = Tab(signed_in(world.agency.head), every_page(world)[name])

    assert ("This webhook is off" in tab.text, tab.values) == (True, None)


@pytest.mark.parametrize(
    "change", [{"expires_at": datetime(2020, 1, 1, tzinfo=UTC)}, {"attempts_left": 0}]
)
def test_a_code_that_is_no_longer_valid_is_not_said_to_be_sent(sms, change):
    tab = Tab(Client(), "/me/")
    assert "We have sent a code" in tab.press(phone="+79991234567")

    SignInCode.objects.update(**change)

    text = Tab(tab.client, "/me/").text
    assert ("We have sent" in text, "No code for" in text) == (False, True)


def test_a_code_that_may_have_been_withheld_is_not_said_to_be_sent(sms):
    text = Tab(Client(), "/me/").press(phone="+447911123456")

    assert ("We have sent" in text, "If that is true of" in text, sms.requests) == (False, True, [])


def test_a_number_that_has_an_account_is_told_so_in_place_of_a_code(agent, sms):
    other = make.UserFactory()

    Tab(at_home(agent), reverse("me:phone")).press(phone=other.phone)

    [text] = sms.to(other.phone)
    assert ("уже есть учётная запись" in text, re.search(r"\d{6}", text)) == (True, None)


def test_an_appointment_that_changes_nothing_says_so(office, agency):
    admin = make.office_manager(agency)

    text = Tab(office, url("appoint", agency.id, user_id=admin.id)).press()

    assert ("Nothing was changed" in text, "is appointed" in text) == (True, False)


def test_a_double_click_sets_a_password_once_and_says_so_twice(head):
    uid, token = (
        urlsafe_base64_encode(str(head.id).encode()),
        passwords.link_tokens.make_token(head),
    )
    tab = Tab(Client(), url("set_password", uid, token))
    typed = dict.fromkeys(["new_password1", "new_password2"], "a new secret")

    assert tab.send(**typed).url == url("login")
    assert "The password is set." in tab.press(**typed)


def test_the_same_refund_needs_two_presses_and_can_be_cancelled(office, agency, agent, pipeline):
    deal = make.win_deal(agency, agent)
    pipeline.drain()
    ids = {"actor": agency.head, "company_id": agency.id, "commission_id": deal.id}
    rewards.pay_commission(**ids), rewards.adjust_commission(**ids, amount=-300, note="A typo")
    Tab(office, url("refund", agency.id, deal.id)).press(amount="100")

    (again := Tab(office, url("refund", agency.id, deal.id))).press(amount="100")
    assert ("want it twice" in warnings(again), Commission.objects.get().paid) == (True, 900)
    again.press()
    assert Commission.objects.get().paid == 800

    Tab(office, url("cancel_refund", agency.id, deal.id)).press(note="Twice")
    assert Commission.objects.get().paid == 900
    route = f"companies/{agency.id}/commissions/{deal.id}/cancel-refund"
    assert refused(Api(agency.head).post(route, {"note": "Twice"})) == (409, "CONCURRENCY_CONFLICT")
    assert ok(Api(agency.head).post(route, {"note": "That too"}))["paid"] == "1000.00"
    assert refused(Api(agency.head).post(route, {"note": "x"})) == (
        409,
        "REWARDS_NO_REFUND_TO_CANCEL",
    )
    assert Commission.objects.get().cancellable_payment.amount == 1000


@pytest.mark.parametrize(
    ("name", "typed"),
    [("add_card", {"full_name": "Вера"}), ("new_key", {"name": "1C"}), ("new_join_link", {})],
)
def test_back_and_the_same_press_adds_nothing_unasked(office, agency, name, typed):
    Tab(office, url(name, agency.id)).press(**typed)
    entries = AuditEntry.objects.count()

    (again := Tab(office, url(name, agency.id))).press(**typed)

    assert ("want it twice" in warnings(again), AuditEntry.objects.count()) == (True, entries)


def test_an_offices_head_is_warned_of_exits_in_other_offices_but_not_of_their_dates(agency, two):
    make.open_deal(agency, two.northerner)
    make.schedule(agency, two.southerner, handover=Handover(two.northerner.id))
    tab = Tab(signed_in(two.north_head), of_period("terminate", agency, two.northerner))

    tab.press(successor=two.southerner.id)

    assert tab.page.context["warnings"] == [
        "Северов Иван is to take the work of someone in another office.",
        "Южин Пётр, who would take the work, is due to leave too.",
    ]


def test_blocking_a_sole_head_is_refused_before_the_press(operator, head):
    tab = Tab(signed_in(operator), url("block", head.id))

    assert ("the only head" in tab.text, tab.values) == (True, None)


@pytest.mark.parametrize("name", ["terminate", "terminate_many", "move_termination", "pause"])
def test_a_date_years_ahead_needs_a_second_press(office, agency, agent, name):
    if name == "move_termination":
        make.schedule(agency, agent)
    period = make.membership_of(agent, agency)
    address = {
        "terminate_many": url("terminate_many", agency.id, id=period.id),
        "pause": url("pause", agency.id, agent.id),
    }.get(name) or url(name, agency.id, period.id)
    far = dict.fromkeys(["effective_at", "until"], "01.03.2099 18:00")

    (tab := Tab(office, address)).press(when="later", **far)

    assert "1 Mar 2099 is more than a year ahead" in tab.text.partition('id="main-form"')[0]
    assert not ScheduledTermination.objects.filter(effective_at__year=2099)
    assert tab.send().status_code == 302


def test_notice_for_today_in_its_last_minute_is_no_exit(agency, agent, monkeypatch):
    today = timezone.localdate(timezone=agency.zone)
    tab = Tab(at_home(agent), reverse("me:leave", args=[agency.id]))
    late = datetime.combine(today, time(23, 59, 30), agency.zone)
    monkeypatch.setattr("memberships.portal.leaving.timezone.now", lambda: late)

    assert "all but over" in tab.press(notice="", last_day=today)
    assert make.membership_of(agent, agency).left_at is None


@pytest.mark.parametrize("after", [".", ",", ").", "!", "»"])
def test_a_link_opens_with_a_sentences_punctuation_behind_it(agency, agent, after):
    for link in (make.proof_of(agent, agency).url, make.join_link(agency).url, "/join"):
        page = Client().get(urlsplit(link).path + after, follow=True)
        assert (page.status_code, page.request["PATH_INFO"]) == (200, urlsplit(link).path)
    assert Client().get(f"/%2Fexample.com{after}").status_code == 404


def test_a_messengers_preview_is_no_opening(agency, agent):
    proof = make.proof_of(agent, agency)
    previews = ["TelegramBot (like TwitterBot)", "WhatsApp/2.23.20 A", "Mozilla/5.0 (vkShare)"]
    for program in [*previews, "Mozilla/5.0 (Linux; Android 13; CUBOT P80) Chrome/120"]:
        Client().get(urlsplit(proof.url).path, headers={"User-Agent": program})

    proof.refresh_from_db()
    assert proof.times_opened == 1


def test_two_proofs_of_a_record_are_told_apart(agent):
    proofs = [make.proof_of(agent, statistics=each) for each in (True, False)]

    text = at_home(agent).get(reverse("me:proofs")).text

    for said in ["With my statistics", "Without my statistics", *(p.url[-5:] for p in proofs)]:
        assert said in text


def test_the_log_is_searched_by_a_keys_name(office, agency, agent):
    by_head = {"actor": agency.head, "company_id": agency.id}
    key, _secret = agency_keys.issue(**by_head, name="Payroll", can_write=True)
    agency_keys.issue(**by_head, name="Other", can_write=True)
    terminate.terminate_membership(actor=key.actor, company_id=agency.id, agent_user_id=agent.id)

    found = office.get(url("audit_log", agency.id, q="payroll")).context["cl"].result_list

    assert {entry.action for entry in found} == {"key.issued", "membership.terminated"}


def test_every_count_on_an_offices_home_opens_that_offices_list(pipeline):
    world = furnished("Marker")
    office_id, agency = world.agent.cards.get().office_id, world.agency
    make.invited(agency, "+79991230000", card={"office": "Marker"})
    pipeline.drain()

    home = signed_in(agency.head).get(url("home", agency.id, office=office_id)).context

    counts = [link for link in home["attention"] if re.search(r": \d+$", str(link.text))]
    lists = [each.url for each in counts if re.search(r"/agency/[^/]+/\w+/(\?|$)", each.url)]
    lists += [value.url for _label, value in home["figures"] if hasattr(value, "url")]
    assert len(lists) > 3
    assert [each for each in lists if f"office={office_id}" not in each] == []


def test_paying_all_marks_a_terminated_agent(office, agency, agent, pipeline):
    deal = make.win_deal(agency, agent)
    make.dismiss(agency, agent), pipeline.drain()

    assert 'bad">Terminated<' in office.get(url("pay_many", agency.id, id=deal.id)).text


def test_an_error_page_says_its_sentence_once(office, agency, agent):
    for page in (
        office.get(url("agent", agency.id, agency.id)),
        at_home(agent).get(reverse("me:proof", args=[agency.id])),
    ):
        assert (
            len(re.findall("Nothing was found|no such page", page.text.partition("<body")[2])) == 1
        )
