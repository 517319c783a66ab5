from datetime import UTC, date, datetime

import pytest

from memberships.backoffice.base.components import url
from memberships.backoffice.people.cards import CardForm
from memberships.models import AuditEntry, Card
from memberships.models.card import Trait, audit_keys, card_fields
from memberships.operations import accounts, companies, leave, managers
from tests.support.api import Api, ok
from tests.support.factories import (
    AgencyFactory,
    UserFactory,
    dismiss,
    hire,
    membership_of,
    office_manager,
    win_deal,
    write_card,
)
from tests.support.pipeline import emitted
from tests.support.sign_in import signed_in
from tests.support.wording import home_figures


def patch(agency, agent, **fields):
    path = f"companies/{agency.id}/memberships/{membership_of(agent, agency).id}/card"
    return Api(agency.head).call("PATCH", path, fields)


def seen(agency, agent):
    return ok(Api(agency.head).get(f"companies/{agency.id}/agents/{agent.id}"))


def log(agency, action):
    return [
        e["text"]
        for e in Api(agency.head).results(f"companies/{agency.id}/audit-log", action=action)
    ]


def listed(agency, **filters):
    page = signed_in(agency.head).get(url("team", agency.id), filters, follow=True)
    return [card.agent_user for card in page.context["cl"].result_list]


def test_a_card_is_written_and_changes_neither_the_membership_nor_its_events(agency, head, agent):
    before = seen(agency, agent)

    after = ok(
        patch(
            agency,
            agent,
            fullName="Иванов Иван",
            personnelNumber="0042",
            office="Север",
            note="Опытный",
            startedOn="2019-03-01",
        )
    )

    assert after["card"] == {
        "id": str(agent.cards.get().id),
        "accountName": agent.full_name,
        "officeId": str(agency.offices.get().id),
        "fullName": "Иванов Иван",
        "phone": agent.phone,
        "personnelNumber": "0042",
        "position": "",
        "office": "Север",
        "note": "Опытный",
        "startedOn": "2019-03-01",
        "endedOn": None,
        "endReason": None,
        "byAgreement": False,
        "enteredByMistake": False,
        "withdrawn": False,
    }
    assert after == {**before, "card": after["card"], "agentFullName": "Иванов Иван"}
    assert len(emitted()) == 1
    assert f"Name: {agent} → Иванов Иван." in log(agency, "card.changed")[0]
    assert "note" not in Api(agent).results("me/agency-memberships")[0]["card"]
    for search in ("иванов", "0042", "север"):
        assert len(Api(head).results(f"companies/{agency.id}/agents", search=search)) == 1
    assert Api(agent).results(f"companies/{agency.id}/colleagues", search="иванов") == [
        {"id": str(agent.id), "fullName": "Иванов Иван"}
    ]


def test_an_active_card_follows_the_profile_until_a_manager_names_it(agency, agent, operator):
    old_name, old_phone = agent.full_name, agent.phone
    accounts.change_profile(actor=agent, full_name="Married")
    assert seen(agency, agent)["agentFullName"] == "Married"

    patch(agency, agent, fullName="On paper")
    accounts.change_profile(actor=agent, full_name="Nickname")
    accounts.change_phone(actor=operator, user_id=agent.id, phone="+79991234567")

    assert [seen(agency, agent)[f] for f in ("agentFullName", "agentPhone")] == [
        "On paper",
        "+79991234567",
    ]
    phone, name = log(agency, "card.followed")
    assert f"{old_name} → Married" in name
    assert old_phone[-2:] + " → +7 999 123-45-67" in phone
    assert ok(patch(agency, agent, fullName=""))["agentFullName"] == "Nickname"


@pytest.mark.parametrize("who", ["agent", "manager"])
def test_a_former_agency_hears_nothing_more_of_the_account(agency, head, operator, pipeline, who):
    if who == "agent":
        win_deal(agency, person := hire(agency))
        leave.leave_agency(actor=person)
    else:
        win_deal(agency, person := office_manager(agency))
        managers.remove_manager(actor=head, company_id=agency.id, user_id=person.id)
    accounts.change_profile(actor=person, full_name="Secretname")
    accounts.change_phone(actor=operator, user_id=person.id, phone="+79991234567")
    pipeline.drain()
    api, office = Api(head), signed_in(head)

    paths = [f"companies/{agency.id}/{name}" for name in ("agents", "audit-log", "commissions")]
    answers = [api.get(path) for path in [*paths, "me/notifications"]]
    pages = [url("team", agency.id), url("audit_log", agency.id), url("commissions", agency.id)]
    for page in pages:
        answers += [office.get(page, query, follow=True) for query in ({}, {"export": "csv"})]
        for search in ("Secretname", "+79991234567"):
            assert office.get(page, {"q": search}, follow=True).context["cl"].result_list == []
    answers.append(office.get(url("agent", agency.id, person.id)))
    texts = [answer.getvalue().decode() for answer in answers]
    assert [answer.status_code for answer in answers] == [200] * 10 + [
        200 if who == "agent" else 404
    ]

    assert [text for text in texts if "Secretname" in text or "9991234567" in text] == []
    assert all(person.full_name in text for text in texts[1:3])
    assert office.get(pages[1], {"q": person.full_name}, follow=True).context["cl"].result_list


def test_paper_dates_rule_the_back_office_and_not_as_of(agency, head, agent):
    dismiss(agency, agent)

    ok(patch(agency, agent, startedOn="2020-01-10", endedOn="2020-06-30", endReason="SelfLeave"))

    days = ["2020-01-09", "2020-01-10", "2020-06-30", "2020-07-01"]
    assert [listed(agency, on=day) for day in days] == [[], [agent], [agent], []]
    assert listed(agency, reason="SelfLeave") == [agent]
    assert (
        "30 Jun 2020</span> <small>corrected"
        in signed_in(head).get(url("leavers", agency.id), follow=True).text
    )
    assert (
        ";10.01.2020;30.06.2020;"
        in signed_in(head)
        .get(url("leavers", agency.id), {"export": "csv"}, follow=True)
        .getvalue()
        .decode()
    )
    assert Api(head).results(f"companies/{agency.id}/agents", asOf="2020-03-01T00:00Z") == []
    assert seen(agency, agent)["leaveReason"] == "ExcludedByAgency"


def test_a_paper_date_is_the_same_day_in_a_new_time_zone(agency, head, agent):
    write_card(agency, agent, started_on=date(2020, 1, 10))
    companies.change_settings(actor=head, company_id=agency.id, time_zone="UTC")
    assert Card.objects.get().listed_from == datetime(2020, 1, 10, tzinfo=UTC)


def test_a_mistake_leaves_the_default_list_and_the_figures(agency, head, agent):
    dismiss(agency, agent)

    ok(patch(agency, agent, enteredByMistake=True))

    assert listed(agency) == []
    assert listed(agency, status="SetAside") == [agent]
    assert home_figures(signed_in(head).get("/admin/", follow=True)) == [0, 0, 0]


@pytest.mark.parametrize(
    ("has_left", "fields", "named"),
    [
        (True, {"startedOn": "2020-02-02", "endedOn": "2020-02-01"}, "endedOn"),
        (True, {"endedOn": "2020-02-01"}, "endedOn"),
        (True, {"startedOn": "2199-01-01"}, "startedOn"),
        (False, {"endedOn": "2199-01-01"}, "endedOn"),
        (False, {"enteredByMistake": True}, "enteredByMistake"),
        (False, {"phone": "+79991234567"}, "phone"),
        (False, {"startedOn": "0020-01-01"}, "startedOn"),
    ],
)
def test_bad_input_is_refused_by_field_and_changes_nothing(agency, agent, has_left, fields, named):
    if has_left:
        dismiss(agency, agent)
    before = seen(agency, agent)

    assert list(ok(patch(agency, agent, office="New", **fields), 400)["errors"]) == [named]
    assert seen(agency, agent) == before
    assert (before["card"]["office"], before["card"]["startedOn"]) == ("", None)


def test_an_invitation_carries_a_card_and_a_rejoin_starts_from_the_last(agency, head):
    user, card = (
        UserFactory(),
        {"fullName": "On paper", "office": "Север", "note": "Ours", "startedOn": "2020-01-10"},
    )
    sent = ok(
        Api(head).post(
            f"companies/{agency.id}/agent-invitations", {"phone": user.phone, "card": card}
        ),
        201,
    )
    assert "Ours" not in Api(user).get("me/agent-invitations").text
    ok(Api(user).post(f"me/agent-invitations/{sent['id']}/accept"))
    assert seen(agency, user)["card"].items() >= card.items()

    leave.leave_agency(actor=user, company_id=agency.id)
    hire(agency, user)
    hire(other := AgencyFactory(), user)

    assert seen(agency, user)["card"].items() >= (card | {"startedOn": None}).items()
    assert seen(other, user)["agentFullName"] == user.full_name
    assert seen(other, user)["card"]["office"] == ""


@pytest.mark.parametrize("name", card_fields(Trait.KEPT))
def test_a_declared_field_reaches_the_log_the_api_the_form_and_a_rejoin(agency, head, agent, name):
    new_key, _old_key = audit_keys(name)
    value = {"email": "a@example.com", "metadata": {"a": 1}}.get(name, "Written")
    path = f"companies/{agency.id}/cards/{membership_of(agent, agency).card.id}"

    assert ok(Api(head).patch(path, {new_key: value}))[new_key] == value

    assert AuditEntry.objects.get(action="card.changed").data[new_key] == value
    assert (name in CardForm().fields) == (name != "metadata")
    dismiss(agency, agent), hire(agency, agent)
    assert list(agent.cards.values_list(name, flat=True)) == [value] * 2
