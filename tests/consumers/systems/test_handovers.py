"""A leaver's clients in Bitrix24."""

import ssl
import subprocess
from collections import Counter
from types import SimpleNamespace
from uuid import uuid4

import pytest
from b24pysdk import BitrixWebhook, Client
from b24pysdk.errors import BitrixAPIError
from hypothesis import given
from hypothesis import strategies as st

from consumers.systems import queries, shares
from consumers.systems.connectors import bitrix24
from consumers.systems.connectors.base import Item
from consumers.systems.models import Handover as ClientHandover
from consumers.systems.operations import handovers
from memberships.backoffice.base.components import url
from memberships.operations import leave, pause
from memberships.operations.handover import Handover
from outbox import db
from tests.support import factories as make
from tests.support.api import Api, ok
from tests.support.exits import period_path
from tests.support.forms import Tab
from tests.support.outside.bitrix24 import COMPANY, CONTACT, DEAL, LEAD, Bitrix24
from tests.support.systems import by_head, connect, later, settle


@pytest.fixture
def team(bitrix, agency, zoya, pipeline):
    """Zoya, two colleagues and the head have accounts. `ids` are theirs in the portal."""
    anna, ilya = (make.hire(agency, full_name=name) for name in ("Липина Анна", "Кедров Илья"))
    make.employee(agency, phone=agency.head.phone, full_name=agency.head.full_name)
    people = {"zoya": zoya, "anna": anna, "ilya": ilya, "head": agency.head}
    ids = {
        name: bitrix.add(f"{name}@example.com", user.full_name, user.phone)
        for name, user in people.items()
    }
    system = connect(agency, bitrix)
    settle(pipeline)
    both = Handover(shared_among=(anna.id, ilya.id))
    return SimpleNamespace(**people, ids=SimpleNamespace(**ids), system=system, both=both)


def receipt(agency, zoya):
    found = ok(Api(agency.head).get(f"{period_path(agency, zoya)}/exit"))
    [line] = found["handovers"]
    return found["closed"], [line[kind] for kind in ("leads", "deals", "contacts", "companies")]


def step(agency):
    return {**by_head(agency), "handover_id": ClientHandover.objects.get().id}


def batches(bitrix):
    return sum(b"crm.item.update" in request.body for request in bitrix.requests)


def test_open_work_is_shared_equally_and_a_contact_goes_with_its_deal(
    bitrix, team, agency, pipeline, sms
):
    hers, pairs = team.ids.zoya, []
    for _ in range(60):
        contact = bitrix.add_item(CONTACT, hers)
        pairs.append((contact, bitrix.add_item(DEAL, hers, contactId=contact["id"])))
    [bitrix.add_item(kind, hers) for kind in (LEAD, LEAD, COMPANY, COMPANY)]
    bitrix.add_item(DEAL, hers, stageSemanticId="S")
    bitrix.add_item(DEAL, hers, contactId=bitrix.add_item(CONTACT, team.ids.head)["id"])
    bitrix.add_item(DEAL, hers)

    make.dismiss(agency, team.zoya, handover=team.both), settle(pipeline)

    assert bitrix.held_by(team.ids.anna) == bitrix.held_by(team.ids.ilya) == [1, 31, 30, 1]
    assert (bitrix.held_by(hers), bitrix.held_by(team.ids.head)) == ([0, 1, 0, 0], [0, 0, 1, 0])
    assert all(contact["assignedById"] == deal["assignedById"] for contact, deal in pairs)
    assert (receipt(agency, team.zoya), batches(bitrix)) == ((True, [2, 62, 60, 2]), 3)
    assert "clients of Ветлугина Зоя have passed to you" in sms.to(team.anna.phone)[-1]
    assert "Records: 63." in sms.to(team.ilya.phone)[-1]


def test_nothing_moves_until_the_account_is_closed_or_for_a_cut_off(bitrix, team, agency, pipeline):
    bitrix.add_item(DEAL, team.ids.zoya)
    pause.pause_access(**by_head(agency), user_id=team.zoya.id, cut_off=True), settle(pipeline)
    later(days=2)
    assert (bitrix.is_active(team.ids.zoya), bitrix.updates) == (False, {})

    bitrix.switch(team.ids.zoya, True), bitrix.on_changes(lambda request: bitrix.refusal)
    make.dismiss(agency, team.zoya, handover=team.both), settle(pipeline)
    assert (bitrix.updates, receipt(agency, team.zoya)[0]) == ({}, False)


def test_the_leaver_never_chooses_and_the_fallback_waits_a_day(bitrix, team, agency, pipeline, sms):
    bitrix.add_item(DEAL, team.ids.zoya)
    leave.leave_agency(actor=team.zoya, handover=Handover(team.anna.id)), settle(pipeline)
    later(hours=23)
    assert (bitrix.updates, receipt(agency, team.zoya)) == ({}, (False, [0, 0, 0, 0]))
    assert "choose within a day" in sms.to(agency.head.phone)[-1]
    later(hours=1)
    assert bitrix.held_by(team.ids.head) == [0, 1, 0, 0]


def test_a_managers_choice_ends_the_wait(bitrix, team, agency, pipeline):
    bitrix.add_item(DEAL, team.ids.zoya), leave.leave_agency(actor=team.zoya), settle(pipeline)
    api, path = Api(agency.head), f"companies/{agency.id}/handovers/{step(agency)['handover_id']}"
    assert api.patch(path, {"successorAgentUserIds": [team.zoya.id]}).status_code == 400
    ok(api.patch(path, {"successorAgentUserIds": [team.ilya.id]})), settle(pipeline)
    assert bitrix.held_by(team.ids.ilya) == [0, 1, 0, 0]


def test_a_scheduled_termination_keeps_its_successors(bitrix, team, agency, pipeline):
    bitrix.add_item(DEAL, team.ids.zoya)
    make.schedule(agency, team.zoya, handover=Handover(team.ilya.id))
    leave.leave_agency(actor=team.zoya), settle(pipeline)
    assert bitrix.held_by(team.ids.ilya) == [0, 1, 0, 0]


def test_every_exit_that_a_manager_makes_asks_for_successors(
    bitrix, team, agency, office, pipeline
):
    card = make.employee(agency, email="vera@example.com")
    bitrix.add_item(DEAL, bitrix.add("vera@example.com")), later(days=1)
    period, admin = make.membership_of(team.zoya, agency), make.office_manager(agency)
    for page, id_ in [("terminate", period.id), ("remove_manager", admin.id)]:
        assert "and the clients in “CRM” too" in office.get(url(page, agency.id, id_)).text
    Tab(office, url("end_card", agency.id, card.id)).press(successor=team.anna.id), settle(pipeline)
    assert bitrix.held_by(team.ids.anna) == [0, 1, 0, 0]


def test_a_successor_with_no_account_is_a_task(bitrix, team, agency, pipeline):
    new = make.hire(agency)
    [bitrix.add_item(DEAL, team.ids.zoya) for _ in range(4)]
    make.dismiss(agency, team.zoya, handover=Handover(shared_among=(team.anna.id, new.id)))
    settle(pipeline)
    assert receipt(agency, team.zoya) == (False, [0, 2, 0, 0])
    assert queries.open_needs(agency.id).get().card_id == new.cards.get().id

    theirs = bitrix.add("new@example.com", phone=new.phone)
    ok(Api(agency.head).post(f"companies/{agency.id}/systems/{team.system.id}/check"), 202)
    settle(pipeline)
    assert (bitrix.held_by(theirs), receipt(agency, team.zoya)[0]) == ([0, 2, 0, 0], True)


def test_it_is_stopped_and_resumed_and_moves_only_what_is_still_the_leavers(
    bitrix, team, agency, pipeline
):
    deals = [bitrix.add_item(DEAL, team.ids.zoya) for _ in range(120)]

    def stop_in_the_first_batch(request):
        if b"crm.item.update" in request.body:
            db.apart(lambda: handovers.stop(**step(agency)))

    bitrix.interfere = stop_in_the_first_batch
    (
        make.dismiss(agency, team.zoya, handover=Handover(team.anna.id)),
        settle(pipeline),
        later(days=1),
    )
    assert receipt(agency, team.zoya) == (False, [0, 50, 0, 0])

    deals[-1]["assignedById"], deals[-2]["stageSemanticId"] = int(team.ids.ilya), "F"
    bitrix.behave(), handovers.resume(**step(agency)), settle(pipeline)
    assert receipt(agency, team.zoya) == (True, [0, 118, 0, 0])
    assert (bitrix.held_by(team.ids.ilya), max(bitrix.updates.values())) == ([0, 1, 0, 0], 1)


@pytest.mark.parametrize("fault", ["no answer", "time limit"])
def test_a_batch_that_was_cut_short_is_neither_lost_nor_repeated(
    bitrix, team, agency, pipeline, fault
):
    [bitrix.add_item(DEAL, team.ids.zoya) for _ in range(70)]
    if fault == "no answer":
        bitrix.interfere = lambda r: b"crm.item.update" in r.body and bitrix.answer(r) and (504, {})
    else:
        bitrix.updates_left = 20
    make.dismiss(agency, team.zoya, handover=team.both), settle(pipeline)
    assert (ClientHandover.objects.get().is_settled, batches(bitrix)) == (False, 1)

    bitrix.updates_left = 100
    bitrix.behave(), later(minutes=1)
    assert receipt(agency, team.zoya) == (True, [0, 70, 0, 0])
    assert (bitrix.held_by(team.ids.anna), max(bitrix.updates.values())) == ([0, 35, 0, 0], 1)


def test_what_the_portal_refuses_keeps_the_exit_open_until_a_manager_says(
    bitrix, team, agency, pipeline, sms
):
    bitrix.add_item(DEAL, team.ids.zoya)
    bitrix.locked_items.add(bitrix.add_item(DEAL, team.ids.zoya)["id"])
    make.dismiss(agency, team.zoya, handover=team.both), settle(pipeline)
    assert receipt(agency, team.zoya) == (False, [0, 1, 0, 0])
    assert "could not be handed over" in sms.to(agency.head.phone)[-1]
    handovers.leave_the_rest(**step(agency))
    assert receipt(agency, team.zoya) == (True, [0, 1, 0, 0])


def test_a_reinstatement_gives_back_what_is_still_with_the_successors(
    bitrix, team, agency, pipeline
):
    deals = [bitrix.add_item(DEAL, team.ids.zoya) for _ in range(4)]
    bitrix.add_item(DEAL, team.ids.anna)
    make.dismiss(agency, team.zoya, handover=Handover(team.anna.id)), settle(pipeline)
    deals[0]["assignedById"], deals[1]["stageSemanticId"] = int(team.ids.ilya), "S"

    make.bring_back(agency, team.zoya), settle(pipeline)
    held = [bitrix.held_by(id_)[1] for id_ in (team.ids.zoya, team.ids.anna, team.ids.ilya)]
    assert held == [2, 2, 1]
    make.dismiss(agency, team.zoya, handover=Handover(team.ilya.id)), settle(pipeline)
    assert bitrix.held_by(team.ids.ilya)[1] == 3


def test_a_rejoin_ends_one_that_has_not_begun(bitrix, team, agency, pipeline):
    bitrix.add_item(DEAL, team.ids.zoya), leave.leave_agency(actor=team.zoya), settle(pipeline)
    make.hire(agency, team.zoya), settle(pipeline), later(days=2)
    assert (bitrix.updates, ClientHandover.objects.get().is_settled) == ({}, True)


def pass_on(bitrix, id_):
    bitrix.users[id_] |= {"LAST_NAME": "Петров", "NAME": "Иван", "ACTIVE": True}


@pytest.mark.parametrize("change", ["leaver's reused", "successor's reused", "successor dismissed"])
def test_both_accounts_are_read_before_anything_moves(bitrix, team, agency, pipeline, change):
    bitrix.add_item(DEAL, team.ids.zoya), leave.leave_agency(actor=team.zoya), settle(pipeline)
    pass_on(bitrix, team.ids.zoya if change == "leaver's reused" else team.ids.anna)
    if change == "successor dismissed":
        bitrix.users[team.ids.anna] |= {"LAST_NAME": "Липина", "NAME": "Анна", "ACTIVE": False}

    handovers.name_successors(**step(agency), successor_ids=[team.anna.id]), settle(pipeline)

    assert (bitrix.updates, receipt(agency, team.zoya)[0]) == ({}, False)
    assert bitrix.is_active(team.ids.zoya) == (change == "leaver's reused")


def test_nothing_is_given_back_to_an_account_that_has_passed_on(bitrix, team, agency, pipeline):
    bitrix.add_item(DEAL, team.ids.zoya)
    make.dismiss(agency, team.zoya, handover=Handover(team.anna.id)), settle(pipeline)

    pass_on(bitrix, team.ids.zoya), make.bring_back(agency, team.zoya), settle(pipeline)

    assert bitrix.held_by(team.ids.anna) == [0, 1, 0, 0]
    assert not ClientHandover.objects.get().is_settled


def test_a_give_back_that_is_refused_waits_for_a_manager(bitrix, team, agency, pipeline, sms):
    deal = bitrix.add_item(DEAL, team.ids.zoya)
    make.dismiss(agency, team.zoya, handover=Handover(team.anna.id)), settle(pipeline)
    bitrix.locked_items.add(deal["id"]), make.bring_back(agency, team.zoya), settle(pipeline)
    assert "could not be handed over" in sms.to(agency.head.phone)[-1]

    bitrix.locked_items.clear(), handovers.resume(**step(agency)), settle(pipeline)
    assert bitrix.held_by(team.ids.zoya) == [0, 1, 0, 0]


def test_a_second_exit_forgets_nothing_that_was_yet_to_come_back(bitrix, team, agency, pipeline):
    bitrix.add_item(DEAL, team.ids.zoya)
    make.dismiss(agency, team.zoya, handover=Handover(team.anna.id)), settle(pipeline)
    bitrix.interfere = lambda request: (503, {})
    make.bring_back(agency, team.zoya), settle(pipeline)
    make.dismiss(agency, team.zoya, handover=Handover(team.ilya.id)), settle(pipeline)
    bitrix.behave(), later(minutes=6)
    assert receipt(agency, team.zoya) == (True, [0, 1, 0, 0])

    make.bring_back(agency, team.zoya), settle(pipeline)
    assert bitrix.held_by(team.ids.zoya) == [0, 1, 0, 0]


def test_when_no_named_successor_can_work_the_managers_have_a_day_again(
    bitrix, team, agency, pipeline, sms
):
    bitrix.add_item(DEAL, team.ids.zoya)
    make.dismiss(agency, team.zoya, handover=Handover(team.anna.id)), make.pause(agency, team.anna)
    settle(pipeline)
    assert (bitrix.updates, "choose within a day" in sms.to(agency.head.phone)[-1]) == ({}, True)

    later(days=1)
    assert bitrix.held_by(team.ids.head) == [0, 1, 0, 0]


def test_records_that_the_webhook_cannot_see_are_not_taken_for_none(bitrix, team, agency, pipeline):
    bitrix.add_item(DEAL, team.ids.zoya), bitrix.switch(team.ids.zoya, False)
    bitrix.is_admin = False

    make.dismiss(agency, team.zoya, handover=team.both), settle(pipeline)

    assert receipt(agency, team.zoya) == (False, [0, 0, 0, 0])


def test_the_agencys_own_company_stays(bitrix, team, agency, pipeline):
    bitrix.add_item(COMPANY, team.ids.zoya, isMyCompany="Y")
    bitrix.add_item(COMPANY, team.ids.zoya, isMyCompany="N")

    make.dismiss(agency, team.zoya, handover=team.both), settle(pipeline)

    assert receipt(agency, team.zoya) == (True, [0, 0, 0, 1])


def test_a_slow_portal_gets_smaller_batches(bitrix, team, agency, pipeline, monkeypatch):
    """Time runs 200 times as fast here."""
    monkeypatch.setattr(bitrix24, "AIM_SECONDS", 0.15)
    bitrix.seconds_to_update, bitrix.longest_request = 0.015, 0.3
    [bitrix.add_item(DEAL, team.ids.zoya) for _ in range(100)]

    make.dismiss(agency, team.zoya, handover=team.both), settle(pipeline)
    [later(minutes=1) for _ in range(3)]

    assert (receipt(agency, team.zoya), max(bitrix.updates.values())) == ((True, [0, 100, 0, 0]), 1)


def test_a_page_says_whose_choice_a_successor_is_and_what_disconnecting_leaves(
    bitrix, team, agency, office, pipeline
):
    make.give_notice(agency, team.zoya, handover=Handover(team.anna.id))
    period = make.membership_of(team.zoya, agency)
    assert "The agent chose these" in office.get(url("terminate", agency.id, period.id)).text

    make.dismiss(agency, team.zoya), settle(pipeline)
    assert "Зоя ends unfinished" in office.get(url("disconnect", agency.id, team.system.id)).text


@pytest.mark.parametrize("scopes", [["user_basic"], []])
def test_the_missing_rights_are_named(bitrix, agency, scopes):
    bitrix.scopes, bitrix.is_admin = scopes, False
    assert connect(agency, bitrix).missing_rights == ["user", "crm", "admin"]


@given(
    st.lists(st.tuples(st.sampled_from(["deals", "leads"]), st.integers(0, 9))), st.integers(1, 4)
)
def test_every_item_is_dealt_once_and_stays_with_its_contact(items, people):
    work = {Item("contacts", n): [] for n in range(6)}
    work |= {Item(kind, n): [Item("contacts", of)] for n, (kind, of) in enumerate(items)}
    dealt = shares.deal(work, [uuid4() for _ in range(people)], {})
    assert dealt.keys() == work.keys()
    assert all(dealt[item] == dealt[c] for item in work for c in work[item] if c in work)


def test_one_company_does_not_bind_its_deals_together():
    work = {Item("deals", n): [Item("companies", 1)] for n in range(9)} | {Item("companies", 1): []}
    dealt = shares.deal(work, [uuid4() for _ in range(3)], {})
    assert set(Counter(to for item, to in dealt.items() if item.kind == "deals").values()) == {3}


def test_the_vendors_own_client_can_use_the_stand_in(tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = (
        "req -x509 -newkey rsa:2048 -nodes -subj /CN=127.0.0.1 -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run(["openssl", *request.split(), "-keyout", key, "-out", certificate], check=True)
    (tls := ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)).load_cert_chain(certificate, key)
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(certificate))
    with Bitrix24(tls=tls) as portal:
        ids = portal.add_all(f"{n}@example.com" for n in range(120))
        deals = [portal.add_item(DEAL, ids[0])["id"] for _ in range(130)]
        token = BitrixWebhook(domain=portal.address, webhook_token=f"1/{portal.secret}")
        client = Client(token)

        assert len(client.user.get().as_list().result) == 121
        theirs = client.crm.item.list(entity_type_id=DEAL, filter={"assignedById": ids[0]})
        assert [each["id"] for each in theirs.as_list_fast().result] == deals
        moves = [
            client.crm.item.update(
                bitrix_id=id_, entity_type_id=DEAL, fields={"assignedById": ids[1]}
            )
            for id_ in deals
        ]
        assert not client.call_batches(moves).result.result_error
        assert token.call_method("user.update", {"ID": ids[0], "ACTIVE": "N"})["result"] is True
        with pytest.raises(BitrixAPIError):
            token.call_method("user.update", {"ID": 999, "ACTIVE": "N"})
        assert (portal.held_by(ids[1]), portal.is_active(ids[0])) == ([0, 130, 0, 0], False)
