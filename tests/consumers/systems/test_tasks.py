"""Who is asked to close an account, or to make one, on a last day and on a first."""

from datetime import date, timedelta

from django.db.models import F

from consumers.systems.models import Account
from memberships.backoffice.base.components import url
from memberships.models import IssuedItem, Job
from memberships.operations import closing, companies, managers
from tests.support import factories as make
from tests.support.api import Api, ok, refused
from tests.support.forms import Tab
from tests.support.systems import (
    add_account,
    add_system,
    bring,
    by_head,
    findings,
    link,
    look_over,
    settle,
    tick,
)


def things(card):
    return list(card.items.values_list("name", "status"))


def test_an_exit_gives_each_owner_one_message_and_an_overdue_one_reaches_the_heads(
    agency, zoya, crm, pipeline, sms
):
    admin = make.office_manager(agency)
    for name in ("Почта", "Циан"):
        add_account(
            agency, add_system(agency, name, owner_id=admin.id), f"z@{name}", zoya.cards.get()
        )
    settle(pipeline), sms.requests.clear()

    make.dismiss(agency, zoya), settle(pipeline), look_over(agency), settle(pipeline)

    start = f"{agency.name}: close the accounts of Ветлугина Зоя."
    assert sms.to(admin.phone) == [f"{start} Почта: z@Почта; Циан: z@Циан {link(agency)}"]
    assert sms.to(agency.head.phone) == [f"{start} CRM: zoya {link(agency)}"]
    tick(agency, "zoya"), Account.objects.update(asked_at=F("asked_at") - timedelta(days=1))
    look_over(agency), look_over(agency), settle(pipeline)
    [raised] = sms.to(agency.head.phone)[1:]
    assert raised.endswith(f"a day after they were due. Accounts: 2. {link(agency)}")


def test_many_exits_are_one_message_and_a_departed_owners_tasks_go_to_a_head(agency, pipeline, sms):
    admin = make.office_manager(agency)
    system = add_system(agency, owner_id=admin.id)
    staff = [make.employee(agency, full_name=f"Сотрудник {n}") for n in range(6)]
    for card in staff:
        add_account(agency, system, card.full_name, card)
    managers.remove_manager(**by_head(agency), user_id=admin.id)
    [make.end_card(agency, card) for card in staff], settle(pipeline)
    assert ["several people" in text for text in sms.to(agency.head.phone)] == [True]


def test_a_missed_event_is_put_right_by_the_next_pass(agency, zoya, crm, pipeline):
    settle(pipeline)
    assert Job.objects.get().run_at > Job.objects.get().queued_at + timedelta(minutes=59)
    make.dismiss(agency, zoya), look_over(agency)
    assert Account.objects.get().asked_at


def test_closing_an_agency_asks_nobody(agency, zoya, crm, operator, pipeline):
    companies.suspend_company(actor=operator, company_id=agency.id)
    closing.close_company(actor=operator, company_id=agency.id), settle(pipeline)
    assert Account.objects.get().asked_at is None


def test_a_newcomer_waits_for_the_usual_things_and_accounts(agency, office, pipeline):
    make.configure(agency, usual_items=["Ключ"])
    system = add_system(agency, usual=True)
    make.employee(agency, started_on=date(2020, 1, 1))
    agent, home = make.hire(agency), url("home", agency.id)
    settle(pipeline)
    page = url("agent", agency.id, agent.id)
    assert "Still to be given: Ключ, an account in “CRM”." in office.get(page).text
    assert "waiting for things or accounts: 1" in office.get(home).text

    card = agent.cards.get()
    Tab(
        office, url("mark_item", agency.id, card.id, item=card.items.get().id, status="Issued")
    ).press()
    assert "waiting for things or accounts: 1" in office.get(home).text
    bring(agency, system, f"new;;{agent.phone};Да")

    assert [
        "Still to be" in office.get(page).text,
        "waiting for things" in office.get(home).text,
    ] == [False] * 2


def test_a_system_that_becomes_usual_can_reach_those_at_work(agency, zoya, crm, office):
    vera = make.employee(agency, started_on=date(2020, 1, 1))
    page = Tab(office, url("change_system", agency.id, crm.id)).press(usual="on", for_everyone="on")
    assert "Accounts to make or reopen: 1" in page
    page = Tab(office, url("accounts_waived", agency.id, crm.id, id=vera.id)).press()
    assert "Accounts to make" not in page


def test_a_new_usual_thing_is_offered_to_older_cards_and_is_asked_for_though_never_given(
    agency, zoya, office
):
    make.schedule(agency, leaving := make.hire(agency))
    tab = Tab(office, url("settings", agency.id))
    assert "whose cards lack some of them: 2" in tab.press(usual_items="Ключ")
    tab.press()
    assert [things(each.cards.get()) for each in (zoya, leaving)] == [
        [("Ключ", "ToGive")],
        [("Ключ", "Due")],
    ]

    make.dismiss(agency, zoya)
    assert things(zoya.cards.get()) == [("Ключ", "Due")]
    make.bring_back(agency, zoya)
    assert things(zoya.cards.get(listed_until=None)) == [("Ключ", "ToGive")]


def test_only_a_slip_can_be_deleted(agency, zoya):
    slip, old, asked_for = (make.give_item(agency, zoya, name) for name in "abc")
    IssuedItem.objects.filter(id=old.id).update(added_at=F("added_at") - timedelta(days=1))

    def delete(item):
        return Api(agency.head).call(
            "DELETE", f"companies/{agency.id}/cards/{item.card_id}/items/{item.id}"
        )

    ok(delete(slip), 204)
    assert refused(delete(old))[0] == 400
    make.dismiss(agency, zoya)
    assert (refused(delete(asked_for))[0], things(old.card)) == (400, [("b", "Due"), ("c", "Due")])


def test_what_was_never_returned_moves_to_the_new_card(agency, zoya):
    make.give_item(agency, zoya, "Ключ"), make.give_item(agency, zoya, "Ноутбук")
    vera = make.employee(agency, phone="+79995550202", started_on=date(2020, 1, 1))
    make.items.add_item(**by_head(agency), card_id=vera.id, name="Ключ")
    make.dismiss(agency, zoya), make.end_card(agency, vera, ended_on=date(2021, 1, 1))
    make.configure(agency, usual_items=["Ключ", "Пропуск"])

    make.hire(agency, zoya)
    again = make.employee(agency, phone=vera.phone)

    kept = [("Пропуск", "ToGive"), ("Ключ", "Issued")]
    assert things(zoya.cards.get(listed_until=None)) == [*kept, ("Ноутбук", "Issued")]
    assert (things(again), IssuedItem.objects.filter(status="Due").count()) == (kept, 0)


def test_a_line_of_things_becomes_a_system_whose_list_then_gives_the_logins(agency, zoya, office):
    (
        make.give_item(agency, zoya, "Битрикс24"),
        make.give_item(agency, gone := make.hire(agency), "Битрикс24"),
    )
    make.dismiss(agency, gone), make.configure(agency, usual_items=["Битрикс24"]), make.hire(agency)

    Tab(office, url("things_to_system", agency.id)).press(name="Битрикс24")

    agency.refresh_from_db()
    assert (agency.usual_items, IssuedItem.objects.count()) == ([], 0)
    page = office.get(url("access", agency.id)).text
    assert ["still have: 1" in page, "to make or reopen: 1" in page] == [True] * 2
    bring(agency, Account.objects.first().system, f"zoya;;{zoya.phone};Да")
    assert (findings(agency), Account.objects.count()) == ({"zoya": "InUse", "": "Former"}, 2)
