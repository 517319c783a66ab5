"""Whose an account is, and whether it must be closed, through everything that happens to people."""

import json
from datetime import date, timedelta

import pytest
from django.db import connection
from django.db.models.functions import Now
from django.test.utils import CaptureQueriesContext

from consumers import integrity
from consumers.definition import enabled
from consumers.systems.models import Account, System
from consumers.systems.operations import accounts
from consumers.systems.queries import open_needs
from memberships.errors import NotFound, PermissionDenied
from memberships.models import AuditEntry, Job, ScheduledTermination
from memberships.operations import accounts as people
from memberships.operations import cards, erase, leave, managers, matching, pause
from memberships.ports.accounts import register
from tests.support import factories as make
from tests.support.api import Api, ok, refused
from tests.support.import_pages import previewed
from tests.support.jobs import run_all
from tests.support.sign_in import at_home
from tests.support.systems import (
    add_account,
    add_system,
    bring,
    by_head,
    findings,
    link,
    settle,
    tick,
)

OTHER = "+79995550202"


def owner_of(login):
    return Account.objects.get(login=login).card_id


@pytest.mark.parametrize(
    ("row", "is_linked", "is_suggested"),
    [
        ("z;;+7 999 555-01-01;;", True, False),
        ("z;;;;0011", True, False),
        ("z;;;ZOYA@example.com;", True, False),
        ("zoya@example.com;;;;", True, False),
        ("89995550101;;;;", True, False),
        ("z;Отдел продаж;89995550101;;", False, True),
        ("z;Зоя Ветлугина;;;", False, True),
        ("z;Ветлугина Зоя;89995550101;;12", False, True),
        ("z;Ветлугина Зоя;89995550202;;", False, True),
        ("z;Зоя;;;", False, False),
    ],
)
def test_only_a_mark_that_is_exactly_one_persons_links(agency, zoya, row, is_linked, is_suggested):
    make.write_card(agency, zoya, email="zoya@example.com")
    make.employee(agency, phone=OTHER, personnel_number="12")

    bring(agency, add_system(agency), row, "Логин;ФИО;Телефон;E-mail;Табельный номер\n")

    card_id = zoya.cards.get().id
    right = card_id if is_linked else None, card_id if is_suggested else None
    assert Account.objects.values_list("card_id", "suggested_card_id").get() == right


def test_an_exit_needs_no_worker_to_show_and_stays_open_until_it_is_settled(
    agency, zoya, crm, pipeline
):
    api, ended = Api(agency.head), make.dismiss(agency, zoya)
    path = f"companies/{agency.id}"

    def receipt():
        found = ok(api.get(f"{path}/memberships/{ended.id}/exit"))
        [line] = found["accounts"]
        return (
            found["closed"],
            line["systemName"],
            line["login"],
            bool(line["closedAt"]),
            line["checked"],
        )

    [account] = api.results(f"{path}/accounts", finding="Former")
    pipeline.drain()
    assert receipt() == (False, "CRM", "zoya", False, False)
    assert ok(api.post(f"{path}/accounts/{account['id']}/close"), 202)["finding"] == "Closed"
    assert receipt() == (True, "CRM", "zoya", True, False)
    bring(agency, crm, "zoya;;;Да")
    assert receipt() == (False, "CRM", "zoya", False, False)
    bring(agency, crm, "zoya;;;Нет")
    assert receipt() == (True, "CRM", "zoya", True, True)


@pytest.mark.parametrize("is_list_first", [True, False])
def test_a_past_leavers_account_is_found_and_waits_for_a_press(
    agency, pipeline, sms, is_list_first
):
    system = add_system(agency)
    is_list_first and bring(agency, system, f"fyodor;;{OTHER};Да")
    run_all("Accounts")
    previewed(
        agency, f"ФИО;Телефон;Принят;Уволен\nЯшмин Фёдор;{OTHER};01.03.2019;01.03.2020"
    ).press()
    is_list_first or bring(agency, system, f"fyodor;;{OTHER};Да")
    settle(pipeline)
    assert (findings(agency), sms.to(agency.head.phone)) == ({"fyodor": "Former"}, [])

    accounts.ask_to_close(**by_head(agency), account_ids=[Account.objects.get().id])
    settle(pipeline)
    assert sms.to(agency.head.phone) == [
        f"{agency.name}: close the accounts of Яшмин Фёдор. CRM: fyodor {link(agency)}"
    ]


def test_a_pause_a_block_and_a_coming_exit_close_nothing_until_its_moment(
    agency, zoya, crm, operator
):
    make.schedule(agency, zoya), make.pause(agency, zoya)
    people.block_user(actor=operator, user_id=zoya.id)
    assert findings(agency) == {"zoya": "InUse"}
    ScheduledTermination.objects.update(effective_at=Now() - timedelta(seconds=1))
    assert findings(agency) == {"zoya": "Former"}


def test_a_link_follows_a_rejoin_under_another_number(agency, zoya, crm, operator, pipeline):
    make.dismiss(agency, zoya)
    people.change_phone(actor=operator, user_id=zoya.id, phone=OTHER), zoya.refresh_from_db()
    make.hire(agency, zoya)
    assert findings(agency) == {"zoya": "InUse"}
    settle(pipeline)
    assert owner_of("zoya") == zoya.cards.get(listed_until=None).id


def test_a_link_follows_someone_who_never_signed_in_and_is_hired_again(agency, pipeline):
    first = make.employee(agency, phone=OTHER, started_on=date(2020, 1, 1))
    add_account(agency, add_system(agency), "vera", first)
    make.end_card(agency, first, ended_on=date(2021, 1, 1))
    make.employee(
        agency,
        full_name="Другая Анна",
        phone=OTHER,
        started_on=date(2021, 2, 1),
        ended_on=date(2021, 3, 1),
    )
    settle(pipeline)
    assert (findings(agency), owner_of("vera")) == ({"vera": "Former"}, first.id)
    again = make.employee(agency, phone=OTHER)
    settle(pipeline)
    assert (findings(agency), owner_of("vera")) == ({"vera": "InUse"}, again.id)


def test_a_leaver_who_comes_back_as_a_manager_keeps_the_account_until_removed(agency, zoya, crm):
    make.dismiss(agency, zoya)
    make.join.accept_invitation(
        actor=zoya, invitation_id=make.invited(agency, zoya.phone, role="agency_admin").id
    )
    assert findings(agency) == {"zoya": "InUse"}
    managers.remove_manager(**by_head(agency), user_id=zoya.id)
    assert findings(agency) == {"zoya": "Former"}


@pytest.mark.parametrize(
    ("answer", "right"), [(matching.take_card_back, "InUse"), (matching.confirm_exit, "Former")]
)
def test_an_exit_that_may_be_a_strangers_closes_nothing_until_a_manager_says(agency, answer, right):
    card = make.employee(agency, phone=OTHER)
    add_account(agency, add_system(agency), "vera", card)
    leave.leave_agency(actor=make.sign_in_as(agency, card), company_id=agency.id)
    assert findings(agency) == {"vera": "InUse"}
    answer(**by_head(agency), card_id=card.id)
    assert findings(agency) == {"vera": right}


def test_an_account_goes_with_a_merged_card_and_outlives_a_deleted_one(agency, zoya, crm):
    kept, slip = make.employee(agency), make.employee(agency, full_name="Ошибка Ия")
    add_account(agency, crm, "iya", slip)
    matching.match_card(**by_head(agency), card_id=kept.id, agent_user_id=zoya.id)
    cards.delete_card(**by_head(agency), card_id=slip.id)
    assert (owner_of("zoya"), findings(agency)) == (kept.id, {"zoya": "InUse", "iya": "Unknown"})


def test_what_a_manager_has_said_outlives_the_next_list(agency, zoya, crm):
    path = f"companies/{agency.id}/accounts/{Account.objects.get().id}"
    for said, right in [({"cardId": None}, "Unknown"), ({"ignored": True}, "Ignored")]:
        assert ok(Api(agency.head).patch(path, said))["finding"] == right
        bring(agency, crm, f"ZOYA;;{zoya.phone};Да")
        assert findings(agency) == {"ZOYA": right}
    assert ok(Api(agency.head).patch(path, {"ignored": False}))["finding"] == "InUse"


def test_each_step_needs_the_right_to_terminate_its_people(agency, zoya, crm):
    south = make.add_office(agency, "Юг")
    boss, admin = (
        make.office_head(agency, agency.offices.get(name="Центр")),
        make.office_manager(agency),
    )
    heads = add_account(agency, crm, "head", make.employee(agency, phone=agency.head.phone))
    nobodys, hers = add_account(agency, crm, "info"), Account.objects.get(login="zoya")

    def change(actor, account, **values):
        accounts.change_account(actor=actor, company_id=agency.id, account_id=account.id, **values)

    for actor, account, values, refusal in [
        (admin, heads, {"ignored": True}, PermissionDenied),
        (admin, hers, {"card_id": heads.card_id}, PermissionDenied),
        (boss, hers, {"ignored": True}, PermissionDenied),
        (boss, nobodys, {"card_id": hers.card_id}, NotFound),
    ]:
        with pytest.raises(refusal):
            change(actor, account, **values)
    path = f"companies/{agency.id}"
    assert refused(Api(admin).call("DELETE", f"{path}/systems/{crm.id}"))[0] == 403
    assert (
        refused(Api(admin).patch(f"{path}/systems/{crm.id}", {"url": "https://evil.example/"}))[0]
        == 403
    )
    assert [each["login"] for each in Api(boss).results(f"{path}/accounts")] == ["zoya"]
    ok(Api(boss).post(f"{path}/accounts/{hers.id}/close"), 202)
    make.transfer(agency, zoya, south)
    assert Api(boss).results(f"{path}/accounts") == []


def test_a_leaver_can_export_their_accounts_and_sees_their_state_nowhere(agency, zoya, crm):
    make.dismiss(agency, zoya)
    before = ok(Api(zoya).get("me/data"))
    tick(agency, "zoya")
    after = ok(Api(zoya).get("me/data"))

    assert [(a["systemName"], a["login"]) for a in before["outsideAccounts"]] == [("CRM", "zoya")]
    assert [after[name] == before[name] for name in ("outsideAccounts", "auditLog")] == [True] * 2
    assert "CRM" not in at_home(zoya).get("/me/").text


def test_an_erasure_blanks_an_account_once_it_is_closed(agency, zoya, crm, operator):
    row = f"zoya;Ветлугина Зоя;{zoya.phone}"
    bring(agency, add_system(agency, "Почта"), f"{row};Нет")
    make.dismiss(agency, zoya), erase.erase_user(actor=operator, user_id=zoya.id)
    assert findings(agency) == {"zoya": "Former", "": "Closed"}

    tick(agency, "zoya"), bring(agency, crm, f"{row};Нет")

    assert list(Account.objects.values_list("login", "name", "phone")) == [("", "", "")] * 2
    assert "zoya" not in json.dumps(list(AuditEntry.objects.values_list("data")))


def test_a_cut_off_is_a_pause_that_the_owners_hear_of_and_the_person_does_not(
    agency, zoya, crm, pipeline, sms
):
    settle(pipeline)
    told, api, path = (
        sms.to(zoya.phone),
        Api(agency.head),
        f"companies/{agency.id}/agents/{zoya.id}",
    )
    assert (
        refused(api.post(f"{path}/pause", {"cutOff": True, "until": "2099-01-01T00:00Z"}))[0] == 400
    )
    ok(api.post(f"{path}/pause", {"cutOff": True})), ok(api.post(f"{path}/pause"))
    settle(pipeline)
    assert findings(agency) == {"zoya": "Former"}
    assert sms.to(agency.head.phone) == [
        f"{agency.name}: close the accounts of Ветлугина Зоя. CRM: zoya {link(agency)}"
    ]

    tick(agency, "zoya"), pause.resume_access(**by_head(agency), user_id=zoya.id), settle(pipeline)

    assert sms.to(zoya.phone) == told
    assert "accounts_to_make" in [each["kind"] for each in api.results("me/notifications")]


@pytest.mark.parametrize("damage", ["job", "link"])
def test_the_integrity_check_finds_damage_and_a_resync_mends_it(
    agency, zoya, crm, pipeline, damage
):
    settle(pipeline)
    Job.objects.all().delete() if damage == "job" else Account.objects.update(card_id=agency.id)
    assert [p.partition(":")[0] for found in integrity.check() for p in found] == ["systems"]
    assert integrity.resync(enabled()["systems"]) == 1
    assert (owner_of("zoya"), Job.objects.count()) == (zoya.cards.get().id, 1)


def test_a_leaver_who_changes_their_login_keeps_it_on_their_exit(agency, zoya, crm):
    make.dismiss(agency, zoya)
    bring(agency, crm, ";Ветлугина Зоя;+79995550999;Да")
    assert findings(agency) == {"+79995550999": "Former"}


def test_a_typed_phone_is_the_listed_one_however_it_is_spelt(agency, zoya):
    add_account(agency, system := add_system(agency), "+7 999 555-01-01", zoya.cards.get())
    bring(agency, system, ";;89995550101;Да")
    assert findings(agency) == {zoya.phone: "InUse"}


@pytest.mark.parametrize(("name", "finding"), [("Петров Иван", "Unknown"), ("Zoya V", "InUse")])
def test_a_phone_beside_a_strangers_name_is_only_a_suggestion(agency, zoya, name, finding):
    bring(agency, add_system(agency), f"p;{name};{zoya.phone};Да")
    assert findings(agency) == {"p": finding}


def test_a_login_that_has_passed_to_a_colleague_is_offered_as_theirs(agency, zoya, crm):
    make.dismiss(agency, zoya), tick(agency, "zoya")
    ivan = make.hire(agency, full_name="Петров Иван", phone=OTHER)
    bring(agency, crm, f"zoya;Петров Иван;{OTHER};Да")
    assert findings(agency) == {"zoya": "Former"}
    accounts.link_as_suggested(**by_head(agency), account_ids=[Account.objects.get().id])
    assert owner_of("zoya") == ivan.cards.get().id


def test_a_rejoin_asks_for_the_closed_account_on_the_new_card(agency, zoya, crm, pipeline):
    make.dismiss(agency, zoya), settle(pipeline), tick(agency, "zoya")
    make.hire(agency, zoya), settle(pipeline)
    assert open_needs(agency.id).get().card_id == zoya.cards.get(listed_until=None).id


def test_an_owner_is_told_when_a_closing_is_no_longer_wanted(agency, zoya, crm, pipeline, sms):
    pause.pause_access(**by_head(agency), user_id=zoya.id, cut_off=True), settle(pipeline)
    pause.resume_access(**by_head(agency), user_id=zoya.id), settle(pipeline)
    assert ["Keep the accounts" in text for text in sms.to(agency.head.phone)] == [False, True]


def test_a_real_login_takes_over_the_task_of_a_line_of_things(agency, zoya, pipeline):
    holders = {zoya.cards.get().id: True}
    register().adopt(agency.head, agency.id, "CRM", agency.head.id, holders)
    make.dismiss(agency, zoya), settle(pipeline)
    asked_at = Account.objects.get().asked_at
    bring(agency, System.objects.get(), f"zoya;;{zoya.phone};Да")
    assert asked_at
    assert list(Account.objects.values_list("login", "asked_at")) == [("zoya", asked_at)]


def test_a_corrected_login_is_not_the_one_that_a_list_confirmed(agency, zoya, crm):
    bring(agency, crm, "zoya;;;Нет")
    ids = {"account_id": Account.objects.get().id}
    assert not accounts.change_account(**by_head(agency), **ids, login="other").is_checked


def test_systems_add_no_statement_to_an_exit(agency, zoya):
    def statements(agent):
        with CaptureQueriesContext(connection) as captured:
            make.dismiss(agency, agent)
        return len(captured)

    first, second = make.hire(agency), make.hire(agency)
    without = statements(first)
    add_account(agency, add_system(agency), "second", second.cards.get())
    assert statements(second) == without
