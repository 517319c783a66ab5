import json
import re

import pytest
import urllib3
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from consumers.crm.queries import executors
from consumers.rewards.operations import pay_commission
from memberships.models import User
from memberships.operations import leave
from memberships.operations.import_history import Period, import_history
from memberships.portal.pages import url
from outbox import db
from tests.support.api import Api
from tests.support.factories import (
    AgencyFactory,
    UserFactory,
    dismiss,
    give_notice,
    hire,
    invited,
    membership_of,
    open_deal,
    pause,
    schedule,
    win_deal,
)
from tests.support.forms import Tab
from tests.support.isolation import fingerprint
from tests.support.pages import furnished
from tests.support.portal_pages import every_url
from tests.support.sign_in import at_home, code_for
from tests.support.wording import english_in

NEW = "+79991234567"


def test_no_page_opens_to_a_stranger_shows_anothers_things_or_acts_on_a_get(pipeline):
    # A random CSRF token can spell a short word, but has no hyphen.
    ours, theirs = furnished("Our-own<i>"), furnished("Theirs")
    pipeline.drain()
    pages = [every_url(world.agency) for world in (ours, theirs)]
    client, before = at_home(ours.agent), fingerprint()

    for addresses in pages:
        del addresses["ask"]  # It names its agency to anyone.
        for name, address in addresses.items():
            text = client.get(address, follow=True).text
            assert "Theirs" not in text, address
            assert name == "data" or "Our-own<i>" not in text, address
            assert ours.leaver.phone[-7:] not in re.sub(r"\D", "", text) or name == "data"
            assert "Our-own" not in Client().get(address, follow=True).text
    for name in ("leave", "select", "prove_current", "revoke_proof"):
        assert client.post(every_url(theirs.agency)[name]).status_code == 404
    client.post(url("answer"), {"invitation": ours.ids["invitation_id"], "answer": "accept"})
    assert fingerprint() == before


def test_no_russian_page_has_an_english_word(pipeline):
    world = furnished("Маркер")
    invited(AgencyFactory(name="Другое"), world.agent.phone)
    pipeline.drain()
    for client in (Client(), at_home(world.agent), at_home(world.leaver)):
        pages = [
            client.get(address, follow=True, headers={"Accept-Language": "ru"})
            for address in every_url(world.agency).values()
        ]
        assert all(
            'lang="ru"' in page.text
            for page in pages
            if page.status_code != 405 and page["Content-Type"].startswith("text/html")
        )
        assert set().union(*map(english_in, pages)) <= {
            "PIN",
            "SMS",
            "QR",
            "English",
            "UTC",
            "http",
            "join",
        }


def test_pages_stay_light_and_run_a_fixed_number_of_queries(agency, agent, pipeline):
    def measure():
        found, client = {}, at_home(agent)
        for name, address in every_url(agency).items():
            with CaptureQueriesContext(connection) as captured:
                page = client.get(address)
            if page.status_code == 200 and name != "data":
                assert len(page.content) < 90_000, name  # Its style and script are under 10 kB.
                found[name] = len(captured)
        return found

    win_deal(agency, agent)
    open_deal(agency, agent)
    pipeline.drain()
    small = measure()
    periods = [
        Period(n + 1, f"+7996{n:07}", "Длиннофамильная " * 10, db.now(), None, None)
        for n in range(100)
    ]
    import_history(company_id=agency.id, periods=periods)
    for _ in range(100):
        open_deal(agency, agent, "Очень длинное название " * 8)
    for _ in range(3):
        win_deal(agency, agent)
        hire(other := AgencyFactory(), agent)
        invited(AgencyFactory(), agent.phone)
        schedule(other, agent)
    pipeline.drain()

    large = measure()
    assert large.keys() >= small.keys()
    assert {name: count for name, count in large.items() if count > small[name]} == {}
    assert (small["home"], small["record"], small["leave"]) == (19, 10, 14)


def test_home_shows_each_agency_and_switches(agency, agent):
    hire(other := AgencyFactory(), agent)
    hire(third := AgencyFactory(), agent)
    pause(third, agent, note="Secret")
    schedule(agency, agent, note="Secret")
    client = at_home(agent)

    text = client.get("/me/").text
    assert "Your access is paused." in text
    assert "will terminate" in text
    assert "Secret" not in text
    assert re.findall(r"agencies/([\w-]+)/select", text) == [str(other.id)]
    client.post(url("select", other.id))
    assert User.objects.get(id=agent.id).company == other


def test_successors_are_found_by_name_in_a_large_agency(agency, agent):
    periods = [Period(n + 1, f"+7996{n:07}", f"Агент {n}", db.now(), None, None) for n in range(30)]
    import_history(company_id=agency.id, periods=periods)
    first, last = User.objects.get(full_name="Агент 0"), hire(agency, full_name="Яшмин")
    named, *_ = [open_deal(agency, agent) for _ in range(3)]
    tab = Tab(at_home(agent), url("leave", agency.id))
    assert "Яшмин" not in tab.text

    assert "Агент 0" in tab.press(successors=first.id, name="яшм", find="")
    assert membership_of(agent, agency).status == "Active"
    assert "Independent agent" in tab.press(
        successors=[first.id, last.id], **{f"to_{named.id}": last.id}
    )

    assert sorted(executors().values_list("agent_user_id", flat=True)) == sorted(
        [first.id, last.id, last.id]
    )


def test_who_cannot_leave_is_told_why_and_shown_no_title(agency, head, agent):
    hire(agency, head)
    open_deal(agency, agent, "Client's flat")
    pause(agency, agent)
    give_notice(agency, agent)

    for user, why in ((head, "Appoint another head"), (agent, "A manager must reassign it")):
        tab = Tab(at_home(user), url("leave", agency.id))
        assert why in tab.text
        assert "flat" not in tab.text
        assert tab.values is None


def test_a_stale_form_does_not_end_a_later_membership(agency, agent):
    tab = Tab(at_home(agent), url("leave", agency.id))
    leave.leave_agency(actor=agent)
    hire(agency, agent)

    assert "nothing was done" in tab.press()
    assert membership_of(agent, agency).status == "Active"


def test_the_record_is_the_same_after_an_exit_and_names_no_client(agency, head, agent, pipeline):
    paid, _owed = (win_deal(agency, agent, amount, "Client") for amount in ("100.00", "25.50"))
    pipeline.drain()
    pay_commission(actor=head, company_id=agency.id, commission_id=paid.id)
    client = at_home(agent)
    before = client.get(url("record")).context["tables"]

    dismiss(agency, agent)
    pipeline.drain()

    page = client.get(url("record"))
    assert page.context["tables"][1:] == before[1:]
    assert [table.rows for table in before[1:]] == [
        [[0, 2, 2, 0]],
        [[agency.name, "125.50\xa0RUB", "100.00\xa0RUB", "25.50\xa0RUB"]],
    ]
    assert "Client" not in page.text + client.get(url("commissions")).text


def test_notifications_are_counted_and_each_sms_links_to_its_page(agency, agent, pipeline, sms):
    schedule(agency, agent)
    dismiss(agency, agent)
    pipeline.deliver()
    client = at_home(agent)

    assert sorted(text.rpartition(" ")[2] for text in sms.to(agent.phone)) == [
        "http://127.0.0.1/me/",
        "http://127.0.0.1/me/record/",
    ]
    assert '<span class="count">3</span>' in client.get(url("record")).text
    assert 'class="count"' not in client.post(url("read_notifications"), follow=True).text


def test_a_new_number_is_proven_by_both_phones(agent, sms):
    tab, elsewhere = Tab(at_home(agent), url("phone")), at_home(agent)
    tab.press(phone=NEW)
    old, new = code_for(sms, agent.phone), code_for(sms, NEW)
    assert Api().post("auth/code/confirm", {"phone": NEW, "code": new}).status_code == 401

    for typed, named in [((old, "x"), [False, True]), (("x", "x"), [True, True])]:
        said = tab.press(old_code=typed[0], new_code=typed[1])
        assert [
            f"The code for {each} is wrong" in said
            for each in ("your present number", "the new number")
        ] == named
    assert "Your number is changed." in tab.press(old_code=old, new_code=new)

    assert User.objects.get(id=agent.id).phone == NEW
    assert elsewhere.get(url("account")).status_code == 302


def test_erasure_takes_a_code_of_its_own(sms):
    user = UserFactory()
    tab = Tab(at_home(user), url("erase"))
    assert json.loads(tab.client.get(url("data")).content)["profile"]["phone"] == user.phone
    Api().post("auth/code", {"phone": user.phone})
    for_signing_in = code_for(sms, user.phone)
    tab.press()

    assert "The code is wrong" in tab.press(code=for_signing_in)
    tab.send(code=code_for(sms, user.phone))
    assert "Your account is erased." in tab.press(code=code_for(sms, user.phone))
    assert User.objects.get(id=user.id).erased_at


@pytest.mark.parametrize("page", ["sign_out", "sign_out_everywhere"])
def test_signing_out(agent, page):
    here, elsewhere = at_home(agent), at_home(agent)
    here.post(url(page))
    assert [c.get(url("record")).status_code for c in (here, elsewhere)] == [
        302,
        200 if page == "sign_out" else 302,
    ]


def test_a_context_that_is_off_leaves_no_hole(agent, processes):
    web = processes.serve(PIN_CONSUMERS="access", PIN_EXECUTOR_GUARD="off")
    cookie = {"Cookie": f"sessionid={at_home(agent).session.session_key}"}

    text = urllib3.request("GET", web.url + url("record"), headers=cookie).data.decode()

    assert re.findall("<h2>(.*)</h2>", text) == ["Where I have worked", "Proofs"]
    assert "Notifications" not in text
