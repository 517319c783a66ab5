from datetime import timedelta

from django.db.models import F

from memberships.backoffice.base.components import url
from memberships.models import AuditEntry, IssuedItem
from memberships.operations import items, leave, terminate
from memberships.operations.erase import erase_user
from memberships.operations.import_history import Period, import_history
from outbox import db
from tests.support.api import Api, ok
from tests.support.exits import period_path, told
from tests.support.factories import (
    bring_back,
    configure,
    dismiss,
    give_item,
    give_notice,
    hire,
    membership_of,
    schedule,
    write_card,
)
from tests.support.forms import Tab
from tests.support.jobs import run_due
from tests.support.sign_in import signed_in


def listed(agency, agent):
    found = Api(agency.head).results(f"{period_path(agency, agent)}/items")
    return [(item["name"], item["status"]) for item in found]


def test_each_new_card_starts_with_the_usual_list(agency, head, agent):
    usual = {"usualItems": ["Ключ", " SIM-карта ", "Ключ"]}
    assert ok(Api(head).patch(f"companies/{agency.id}", usual))["usualItems"] == [
        "Ключ",
        "SIM-карта",
    ]
    began, ended = db.now() - timedelta(days=9), db.now() - timedelta(days=1)
    periods = [
        Period(1, "+79960000001", "Works", began, None, None),
        Period(2, "+79960000002", "Left", began, ended, "SelfLeave"),
    ]
    import_history(company_id=agency.id, periods=periods)

    assert listed(agency, hire(agency)) == [("Ключ", "ToGive"), ("SIM-карта", "ToGive")]
    assert listed(agency, agent) == []
    assert IssuedItem.objects.filter(card__full_name="Works").count() == 2
    assert IssuedItem.objects.count() == 4


def test_a_thing_is_a_task_while_any_exit_is_scheduled(agency, head, agent):
    give_item(agency, agent, "Key")
    give_notice(agency, agent)
    schedule(agency, agent)
    give_item(agency, agent, "SIM")
    leave.withdraw_notice(actor=agent)
    assert listed(agency, agent) == [("Key", "Due"), ("SIM", "Due")]

    route = f"{period_path(agency, agent)}/items/{IssuedItem.objects.get(name='Key').id}"
    ok(Api(head).patch(route, {"status": "Returned"}))
    terminate.cancel_termination(actor=head, company_id=agency.id, agent_user_id=agent.id)

    assert listed(agency, agent) == [("Key", "Returned"), ("SIM", "Issued")]
    assert Api(head).patch(route, {"status": "Due"}).status_code == 400


def test_a_reinstatement_withdraws_the_tasks_and_the_new_card_lists_what_they_still_have(agency):
    configure(agency, usual_items=["Key", "SIM"])
    agent = hire(agency)
    give_item(agency, agent, "Laptop")
    dismiss(agency, agent)
    sim = f"{period_path(agency, agent)}/items/{IssuedItem.objects.get(name='SIM').id}"
    ok(Api(agency.head).patch(sim, {"status": "WrittenOff"}))
    assert listed(agency, agent) == [("Key", "Due"), ("SIM", "WrittenOff"), ("Laptop", "Due")]

    bring_back(agency, agent)

    assert listed(agency, agent) == [("Key", "ToGive"), ("Laptop", "Issued")]
    assert not IssuedItem.objects.filter(status="Due").exists()


def test_the_managers_are_reminded_once_and_not_while_the_agent_still_works(
    agency, head, agent, pipeline, monkeypatch
):
    def reminders():
        run_due()
        pipeline.drain()
        return told(head, "items_overdue")

    for name in ("Key", "SIM"):
        give_item(agency, agent, name)
    give_notice(agency, agent, days=60)
    IssuedItem.objects.update(due_since=F("due_since") - timedelta(days=30))
    assert reminders() == []
    dismiss(agency, agent)
    assert reminders() == []

    monkeypatch.setattr(items, "REMIND_AFTER", timedelta())
    reminders()
    [text] = reminders()
    assert text.endswith("Things not yet returned: 2.")


def test_a_things_text_is_in_the_export_and_goes_with_an_erasure(agency, head, agent, operator):
    route, key = f"{period_path(agency, agent)}/items", {"Idempotency_Key": "1"}
    made = ok(Api(head).post(route, {"name": "SIM 4455"}, **key), 201)
    ok(Api(head).patch(f"{route}/{made['id']}", {"name": "SIM 4466"}))
    assert [item["name"] for item in ok(Api(agent).get("me/data"))["items"]] == ["SIM 4466"]
    dismiss(agency, agent)

    erase_user(actor=operator, user_id=agent.id)

    assert listed(agency, agent) == [("", "Due")]
    assert "SIM" not in str(list(AuditEntry.objects.values("data")))
    assert Api(head).post(route, {"name": "SIM 4455"}, **key).json()["name"] == ""
    assert Api(head).post(route, {"name": "Another"}).status_code == 400
    ok(Api(head).patch(f"{route}/{made['id']}", {"status": "WrittenOff"}))


def test_a_period_that_was_a_mistake_has_nothing_to_take_back(agency, agent):
    give_item(agency, agent, "Key of Petrov")
    dismiss(agency, agent)
    write_card(agency, agent, is_mistake=True)
    assert listed(agency, agent) == []
    assert "Petrov" not in Api(agent).get("me/data").text


def test_the_page_adds_and_closes_things_all_or_none(agency, head, agent, monkeypatch):
    key, status = give_item(agency, agent, "Key"), "status_{}".format
    monkeypatch.setattr(items, "MOST", 3)
    tab = Tab(signed_in(head), url("items", agency.id, membership_of(agent, agency).id))

    assert "at most 3 things" in tab.press(new="A\nB\nC", **{status(key.id): "Returned"})
    assert listed(agency, agent) == [("Key", "Issued")]

    tab.press(new=" A \r\n\r\nB", **{status(key.id): "Returned"})
    assert listed(agency, agent) == [("Key", "Returned"), ("A", "Issued"), ("B", "Issued")]


def test_the_settings_page_keeps_the_usual_list_a_line_each(agency, head):
    Tab(signed_in(head), url("settings", agency.id)).press(usual_items="Ключ\r\n\r\n SIM, МТС ")
    assert (
        Tab(signed_in(head), url("settings", agency.id)).page.context["form"]["usual_items"].value()
        == "Ключ\nSIM, МТС"
    )
