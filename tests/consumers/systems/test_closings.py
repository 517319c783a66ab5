"""Which accounts PIN closes and reopens, whoever may tell it to, and what it keeps secret."""

import threading
from datetime import timedelta

import pytest
from django.db.models import F
from django.db.models.functions import Now

from consumers.notifications.models import Delivery, Notification
from consumers.systems import queries
from consumers.systems.calls import CALL
from consumers.systems.models import Account, System
from consumers.systems.operations import accounts, connections, systems
from memberships.auth import agency_keys
from memberships.jobs import WideLane
from memberships.models import Company, Job, ScheduledTermination
from memberships.operations import companies, erase, leave, managers, pause
from memberships.operations.closing import close_company
from memberships.restore.confirmation import confirm_restore
from outbox import db
from pin_identity import recovery, secret_key
from tests.support import factories as make
from tests.support.api import Api, ok
from tests.support.outside.yandex360 import SESSIONS, WRITE, Yandex360
from tests.support.systems import add_system, bring, by_head, connect, findings, later, settle
from tests.support.waiting import until

ZOYA = "zoya@example.com"


@pytest.fixture
def hers(yandex, agency, zoya, pipeline):
    id_ = yandex.add(ZOYA, "Ветлугина Зоя")
    connect(agency, yandex), settle(pipeline)
    return id_


def close(agency, login):
    path = f"companies/{agency.id}/accounts/{Account.objects.get(login=login).id}/close"
    ok(Api(agency.head).post(path), 202)


def test_a_new_connection_only_watches(yandex, agency, zoya, pipeline, sms):
    hers = yandex.add(ZOYA)
    system = connect(agency, yandex, closes=False)
    make.dismiss(agency, zoya), settle(pipeline)
    assert (yandex.is_active(hers), len(sms.to(agency.head.phone))) == (True, 1)

    close(agency, ZOYA), settle(pipeline)  # Someone's word, which a read shows to be wrong.
    assert (yandex.is_active(hers), findings(agency)) == (True, {ZOYA: "Former"})
    systems.change_system(**by_head(agency), system_id=system.id, closes=True), settle(pipeline)
    assert (yandex.is_active(hers), yandex.signed_out) == (False, [hers])


def test_a_past_leavers_account_waits_for_a_press(yandex, agency, zoya, pipeline):
    hers = yandex.add(ZOYA)
    make.dismiss(agency, zoya), connect(agency, yandex), settle(pipeline), later(days=1)
    assert yandex.is_active(hers)
    close(agency, ZOYA), settle(pipeline)
    assert not yandex.is_active(hers)


def test_a_pause_and_the_agencys_closing_close_nothing(
    yandex, hers, agency, zoya, pipeline, operator
):
    pause.pause_access(**by_head(agency), user_id=zoya.id), settle(pipeline)
    companies.suspend_company(actor=operator, company_id=agency.id)
    close_company(actor=operator, company_id=agency.id), settle(pipeline), later(days=1)
    assert yandex.is_active(hers)
    assert System.objects.values_list("kind", "sealed_secret").get() == ("Manual", "")


def test_the_moment_of_an_exit_is_enough(yandex, hers, agency, zoya, pipeline):
    make.schedule(agency, zoya), settle(pipeline)
    ScheduledTermination.objects.update(effective_at=Now() + timedelta(minutes=5)), later(hours=1)
    assert Job.objects.get(kind="Accounts").run_at < db.now() + timedelta(minutes=5, seconds=1)
    ScheduledTermination.objects.update(effective_at=Now()), later(minutes=5)
    assert not yandex.is_active(hers)


def test_a_managers_removal_closes_theirs(yandex, agency, pipeline):
    admin = make.office_manager(agency)
    make.employee(agency, phone=admin.phone, email="boss@example.com")
    theirs = yandex.add("boss@example.com")
    connect(agency, yandex)
    managers.remove_manager(**by_head(agency), user_id=admin.id), settle(pipeline)
    assert not yandex.is_active(theirs)


def test_only_what_pin_closed_is_reopened(yandex, hers, agency, zoya, pipeline):
    yandex.switch(hers, False)
    make.dismiss(agency, zoya), settle(pipeline), make.bring_back(agency, zoya), settle(pipeline)
    assert (yandex.is_active(hers), queries.open_needs(agency.id).count()) == (False, 1)


def test_a_rejoin_reopens_nothing_and_the_next_exit_reads_afresh(
    yandex, hers, agency, zoya, pipeline
):
    leave.leave_agency(actor=zoya), settle(pipeline), make.hire(agency, zoya), settle(pipeline)
    assert (yandex.is_active(hers), queries.open_needs(agency.id).count()) == (False, 1)
    yandex.switch(hers, True)
    make.dismiss(agency, zoya), settle(pipeline)
    assert not yandex.is_active(hers)
    assert Account.objects.get().card_id == zoya.cards.latest("listed_until").id


@pytest.mark.parametrize("why", ["admin", "kept", "works here", "passed on", "renamed"])
def test_what_pin_must_not_close_becomes_a_task(yandex, hers, agency, zoya, pipeline, sms, why):
    if why == "admin":  # since the last list
        yandex.users[hers]["isAdmin"] = True
    elif why == "kept":
        accounts.change_account(**by_head(agency), account_id=Account.objects.get().id, kept=True)
    elif why == "renamed":
        yandex.users[hers]["name"] = {"last": "Петров", "first": "Иван"}
    elif why == "passed on":
        make.hire(agency, full_name="Петров Иван", card={"email": "ivan@example.com"})
        yandex.users[hers] |= {"email": "ivan@example.com", "name": {"last": "Петров"}}
    close(agency, ZOYA) if why == "works here" else make.dismiss(agency, zoya)
    settle(pipeline), later(hours=1)
    assert yandex.is_active(hers)
    assert ["close the accounts" in text for text in sms.to(agency.head.phone)] == [True]


@pytest.mark.parametrize("doubt", ["renamed", "active again after an erasure"])
def test_an_account_in_doubt_is_closed_once_a_manager_says_that_it_is_still_theirs(
    yandex, hers, agency, zoya, pipeline, operator, doubt
):
    if doubt == "renamed":
        yandex.users[hers]["name"] = {"last": "Петров", "first": "Иван"}
    make.dismiss(agency, zoya), settle(pipeline)
    if doubt != "renamed":
        erase.erase_user(actor=operator, user_id=zoya.id), yandex.switch(hers, True)
    later(days=1)
    assert (yandex.is_active(hers), findings(agency)) == (True, {ZOYA: "Former"})

    account = Account.objects.get()
    path = f"companies/{agency.id}/accounts/{account.id}"
    ok(Api(agency.head).patch(path, {"cardId": str(account.card_id)})), settle(pipeline)

    login = ZOYA if doubt == "renamed" else ""
    assert (yandex.is_active(hers), findings(agency)) == (False, {login: "Closed"})


def test_the_connections_own_account_is_never_closed(bitrix, agency, zoya, pipeline):
    bitrix.users[bitrix.own_id] |= {"EMAIL": ZOYA, "LAST_NAME": ""}
    connect(agency, bitrix), make.dismiss(agency, zoya), settle(pipeline)
    assert (bitrix.is_active(bitrix.own_id), findings(agency)) == (True, {ZOYA: "Former"})


def test_an_account_that_is_nobodys_is_closed_on_request(yandex, agency, pipeline):
    theirs = yandex.add("old@example.com")
    connect(agency, yandex), close(agency, "old@example.com"), settle(pipeline)
    assert (yandex.is_active(theirs), findings(agency)) == (False, {"old@example.com": "Closed"})


def test_more_than_ten_closings_in_an_hour_wait_for_a_head(yandex, agency, pipeline, sms):
    cards = [make.employee(agency, full_name=f"N{n}", email=f"{n}@example.com") for n in range(13)]
    ids = yandex.add_all(card.email for card in cards)
    system = connect(agency, yandex)
    [make.end_card(agency, card) for card in cards], settle(pipeline)
    System.objects.update(closed_lately=[]), later(hours=2), settle(pipeline)
    assert sum(map(yandex.is_active, ids)) == 3
    assert sum("wait for a head" in text for text in sms.to(agency.head.phone)) == 1

    connections.release_closings(**by_head(agency), system_id=system.id), settle(pipeline)
    assert (sum(map(yandex.is_active, ids)), System.objects.get().problem) == (0, None)


def test_a_list_that_has_lost_most_accounts_is_doubted(yandex, agency, pipeline):
    ids = yandex.add_all(f"{n}@example.com" for n in range(5))
    system = connect(agency, yandex)
    [yandex.users.pop(id_) for id_ in ids[1:]], later(days=1)
    assert (set(findings(agency).values()), System.objects.get().is_doubted) == ({"Unknown"}, True)
    (
        connections.ask_for_list(**by_head(agency), system_id=system.id, is_whole=True),
        settle(pipeline),
    )
    assert list(findings(agency).values()).count("Closed") == 4


def test_a_leavers_account_that_a_list_skips_is_read_by_itself(yandex, agency, zoya, pipeline):
    yandex.add(ZOYA), connect(agency, yandex, closes=False), make.dismiss(agency, zoya)
    yandex.interfere = lambda request: "page=" in request.path and (200, {"total": 0})
    later(days=1)
    assert findings(agency) == {ZOYA: "Former"}


def test_a_systems_text_is_made_plain(yandex, agency):
    yandex.add("a\0b\n\u202e@example.com", "Ф" * 999)
    connect(agency, yandex)
    assert Account.objects.values_list("login", "name").get() == ("ab @example.com", "Ф" * 200)


def test_missing_rights_are_named_and_open_sessions_are_not_hidden(yandex, agency, zoya, pipeline):
    yandex.add(ZOYA)
    yandex.rights -= {WRITE, SESSIONS}
    assert connect(agency, yandex).missing_rights == ["write", "sessions"]
    yandex.rights.add(WRITE)
    make.dismiss(agency, zoya), settle(pipeline), later(days=1)
    assert (Account.objects.get().refusal, findings(agency)) == ("Sessions", {ZOYA: "Former"})

    yandex.rights.add(SESSIONS), later(days=1)
    assert (len(yandex.signed_out), findings(agency)) == (1, {ZOYA: "Closed"})


def test_an_account_that_was_blocked_and_not_signed_out_is_a_task_and_is_reopened(
    yandex, hers, agency, zoya, pipeline, sms
):
    yandex.rights.remove(SESSIONS)
    pause.pause_access(**by_head(agency), user_id=zoya.id, cut_off=True), settle(pipeline)
    settle(pipeline)
    assert (yandex.is_active(hers), findings(agency)) == (False, {ZOYA: "Former"})
    assert "close the accounts" in sms.to(agency.head.phone)[-1]

    pause.resume_access(**by_head(agency), user_id=zoya.id), settle(pipeline)
    assert (yandex.is_active(hers), findings(agency)) == (True, {ZOYA: "InUse"})


def test_a_manual_system_keeps_its_links_when_it_is_connected(yandex, agency, zoya, pipeline):
    bring(agency, system := add_system(agency), f"z@example.com;;{zoya.phone};Да\nstale;;;Да")
    hers = yandex.add("z@example.com")
    systems.change_system(**by_head(agency), system_id=system.id, **yandex.connection, closes=True)
    settle(pipeline)
    assert findings(agency) == {"z@example.com": "InUse"}
    make.dismiss(agency, zoya), settle(pipeline)
    assert not yandex.is_active(hers)


def test_at_a_new_address_an_old_id_is_someone_elses(yandex, hers, agency, zoya, pipeline):
    api, path = Api(agency.head), f"companies/{agency.id}/systems/{System.objects.get().id}"
    with Yandex360() as other:
        assert other.add("stranger@example.com") == hers
        assert "secret" in api.patch(path, {"url": other.connection["url"]}).json()["errors"]
        assert ok(api.patch(path, other.connection))["closes"] is False
        ok(api.patch(path, {"closes": True}))
        make.dismiss(agency, zoya), settle(pipeline)
        assert other.is_active(hers)
    assert findings(agency) == {ZOYA: "Former", "stranger@example.com": "Unknown"}


def test_only_a_head_who_is_a_person_connects(yandex, agency):
    path = f"companies/{agency.id}/systems"
    system = f"{path}/{connect(agency, yandex, closes=False).id}"
    key = agency_keys.issue(**by_head(agency), name="key", can_write=True)[1]
    for api in (Api(make.office_manager(agency)), Api(token=key)):
        assert api.post(path, {"name": "Mail", **yandex.connection}).status_code == 403
        for change in ({"closes": True}, {"secret": "x"}, {"kind": "Manual"}):
            assert api.patch(system, change).status_code == 403
        ok(api.post(f"{system}/check"), 202)


@pytest.mark.parametrize(
    "url", ["http://example.com/v2", "https://10.0.0.1/v2", "https://a:b@example.com"]
)
def test_an_address_must_be_public(agency, url):
    given = {"name": "x", "kind": "Scim", "url": url, "secret": "s"}
    assert "url" in Api(agency.head).post(f"companies/{agency.id}/systems", given).json()["errors"]


@pytest.mark.parametrize(
    "given",
    [
        {"url": "{origin}/rest/1/{code}/"},
        {"secret": "{origin}/rest/1/{code}/profile.json"},
        {"url": "{origin}", "secret": "1/{code}"},
        {"url": "{origin}/rest/1/", "secret": "{code}"},
    ],
)
def test_a_secret_is_in_no_answer_log_or_table(bitrix, agency, pipeline, caplog, given):
    body = {
        name: value.format(origin=bitrix.origin, code=bitrix.secret)
        for name, value in given.items()
    }
    made = ok(
        Api(agency.head).post(
            f"companies/{agency.id}/systems", {"name": "x", "kind": "Bitrix24", **body}
        ),
        201,
    )
    settle(pipeline)
    assert (made["url"], len(findings(agency))) == (bitrix.origin, 1)
    bitrix.interfere = lambda request: (500, {"error": request.path})
    later(days=1)
    tables = [
        name for [name] in db.query("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    ]
    stored = [db.query(f'SELECT each::text FROM "{name}" each') for name in tables]
    assert bitrix.secret not in str([made, caplog.text, stored])


def test_a_secret_outlasts_a_change_of_key(yandex, hers, agency, zoya, pipeline, settings):
    secret_key.adopt()
    settings.SECRET_KEY, settings.SECRET_KEY_FALLBACKS = "n" * 60, [settings.SECRET_KEY]
    secret_key.adopt()
    settings.SECRET_KEY_FALLBACKS = []
    make.dismiss(agency, zoya), settle(pipeline)
    assert not yandex.is_active(hers)


def test_after_a_restore_nothing_changes_until_a_head_confirms(
    yandex, hers, agency, zoya, pipeline
):
    Company.objects.update(restored_to=Now())
    make.dismiss(agency, zoya), settle(pipeline), later(days=1)
    assert yandex.is_active(hers)
    confirm_restore(**by_head(agency)), settle(pipeline)
    assert not yandex.is_active(hers)


def test_a_copy_calls_nobody(yandex, hers, agency, zoya):
    make.dismiss(agency, zoya), recovery.become_a_copy(), yandex.requests.clear()
    recovery.unmute_copy(), confirm_restore(**by_head(agency)), later(days=1)
    assert (yandex.requests, System.objects.get().sealed_secret) == ([], "")


@pytest.mark.parametrize("is_mended", [True, False])
def test_the_leavers_sms_waits_for_the_closing_or_two_minutes(
    yandex, hers, agency, zoya, pipeline, sms, is_mended
):
    sms.requests.clear(), yandex.on_changes(lambda request: (500, {}))
    make.dismiss(agency, zoya), settle(pipeline)
    assert sms.to(zoya.phone) == []
    if is_mended:
        yandex.behave(), later(seconds=5)
    else:
        Notification.objects.update(created_at=F("created_at") - timedelta(minutes=2))
    Delivery.objects.update(attempt_at=Now()), pipeline.deliver()
    assert len(sms.to(zoya.phone)) == 1


def test_one_agencys_slow_systems_delay_no_others(yandex, hers, agency, zoya, pipeline):
    lane, slow_agency, reached = (
        WideLane({"SystemCalls": CALL}),
        make.AgencyFactory(),
        threading.Event(),
    )
    lane.MOST = lane.MOST_OF_AN_AGENCY + 1
    with Yandex360() as slow:
        slow.interfere = lambda request: reached.set() or slow.hang(request)
        for number in range(lane.MOST + 1):
            add_system(slow_agency, f"S{number}", **slow.connection)
        until(lambda: lane.step() == 0 and reached.is_set())
        make.dismiss(agency, zoya), pipeline.drain()
        until(lambda: lane.step() == 0 and findings(agency) == {ZOYA: "Closed"})
        assert len(slow.requests) <= lane.MOST_OF_AN_AGENCY
    lane.close()


def test_a_list_that_has_waited_is_read_though_calls_about_accounts_keep_coming(
    yandex, hers, agency
):
    yandex.add("new@example.com")
    Account.objects.update(is_unsure=True)
    System.objects.update(list_at=Now() - timedelta(minutes=1))
    CALL.run(Job(company_id=agency.id, target=System.objects.get().id))
    assert findings(agency) == {ZOYA: "InUse", "new@example.com": "Unknown"}
