"""A form locks its own token and its target, and holds neither while another service is slow."""

import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from django import forms
from django.db import connection, transaction

from memberships import access
from memberships.backoffice.base.components import url
from memberships.models import Company, FormOutcome, Membership, User
from memberships.operations import accounts, companies
from outbox import db
from tests.support.factories import (
    UserFactory,
    hire,
    membership_of,
    office_manager,
    open_deal,
    pause,
    schedule,
    write_card,
)
from tests.support.forms import Tab
from tests.support.gateway import Gateway
from tests.support.races import behind, race
from tests.support.sign_in import at_home, signed_in
from tests.support.waiting import until

CHANGED = "so nothing was done"


def open_transactions():
    return db.query("SELECT count(*) FROM pg_stat_activity WHERE state = 'idle in transaction'")[0][
        0
    ]


def on_its_own_connection(call):
    try:
        return call()
    finally:
        connection.close()


def test_two_strangers_reach_a_slow_gateway_together(sms):
    both_arrived = threading.Barrier(2, timeout=20)
    sms.answer = lambda path, body: (both_arrived.wait(), (200, {}))[1]
    tabs = [Tab(at_home(UserFactory()), "/me/account/erase/") for _ in range(2)]

    answers = race(*(tab.send for tab in tabs))

    assert [answer.url for answer in answers] == ["/me/account/erase/confirm/"] * 2


def test_no_lock_is_held_while_a_new_manager_is_texted(office, agency, sms):
    agent, seen = hire(agency, password=None), []
    look = partial(on_its_own_connection, open_transactions)
    sms.answer = lambda path, body: (seen.append(look()), (200, {}))[1]

    text = Tab(office, url("appoint", agency.id)).press(user_id=agent.id)

    assert seen == [0]
    assert "has been sent to their phone" in text


def test_a_second_press_that_outwaits_the_first_says_so_and_does_not_act(
    office, agency, sms, settings
):
    settings.PIN_LOCK_WAIT_SECONDS, released = 0.1, threading.Event()
    sms.answer = lambda path, body: (released.wait(20), (200, {}))[1]
    tab = Tab(office, url("password_link", agency.id, office_manager(agency).id))

    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(on_its_own_connection, tab.send)
        until(FormOutcome.objects.exists)
        second = signed_in(agency.head).post(tab.address, tab.values)
        released.set()

    assert second.status_code == 503
    assert "still being carried out" in second.text
    assert first.result().status_code == 302
    assert tab.send().status_code == 302
    assert len(sms.requests) == 1


def test_a_form_that_was_refused_can_be_sent_again(office, agency, sms):
    tab = Tab(office, url("password_link", agency.id, office_manager(agency).id))
    sms.answer = lambda path, body: (500, {})
    assert tab.send().status_code == 200
    sms.answer = lambda path, body: (200, {})
    assert tab.send().status_code == 302
    assert len(sms.requests) == 1


def test_each_of_many_terminations_commits_by_itself(office, agency):
    first, stuck = hire(agency, full_name="A"), hire(agency, full_name="B")
    ids = "&".join(f"id={membership_of(user, agency).id}" for user in (first, stuck))
    tab = Tab(office, f"{url('terminate_many', agency.id)}?{ids}")

    with ThreadPoolExecutor(1) as pool, transaction.atomic():
        access.lock_users(stuck.id)
        pool.submit(on_its_own_connection, tab.send)
        until(lambda: membership_of(first, agency).status == "Left", seconds=8)

    assert not Membership.objects.filter(status="Active").exists()


@pytest.mark.parametrize("change", [schedule, open_deal])
def test_a_termination_is_compared_under_the_agents_lock(office, agency, head, agent, change):
    tab = Tab(office, url("terminate", agency.id, membership_of(agent, agency).id))
    [text] = behind(partial(change, agency, agent), partial(tab.press, successor=head.id))
    assert CHANGED in text
    assert membership_of(agent, agency).status == "Active"


def test_a_card_is_compared_under_its_lock(agency, agent):
    tab = Tab(
        signed_in(office_manager(agency)),
        url("card", agency.id, membership_of(agent, agency).card.id),
    )
    [text] = behind(
        partial(write_card, agency, agent, note="Theirs"), partial(tab.press, note="Mine")
    )
    assert CHANGED in text
    assert membership_of(agent, agency).card.note == "Theirs"


def test_settings_are_compared_under_the_agencys_lock(agency, head):
    tab = Tab(signed_in(office_manager(agency)), url("settings", agency.id))
    move = partial(
        companies.change_settings, actor=head, company_id=agency.id, time_zone="Asia/Omsk"
    )
    [text] = behind(move, partial(tab.press, open_enrollment="on"))
    assert CHANGED in text
    assert Company.objects.get().time_zone == "Asia/Omsk"


def test_a_resume_is_compared_under_the_persons_lock(agency, agent):
    pause(agency, agent)
    tab = Tab(signed_in(office_manager(agency)), url("resume", agency.id, agent.id))
    [text] = behind(partial(pause, agency, agent, note="Under investigation"), tab.press)
    assert CHANGED in text
    assert access.is_withheld(agent.id, agency.id) is True


def test_a_profile_is_compared_under_its_owners_lock(agent):
    tab = Tab(at_home(agent), "/me/account/")
    rename = partial(accounts.change_profile, actor=agent, full_name="From the app")
    [text] = behind(rename, partial(tab.press, email="me@example.com"))
    assert CHANGED in text
    assert User.objects.get(id=agent.id).full_name == "From the app"


def test_an_outside_crm_is_asked_once_and_before_any_lock(office, agency, agent, settings):
    def locked_users():
        return User.objects.count() - len(db.query("SELECT FROM users FOR UPDATE SKIP LOCKED"))

    with Gateway() as crm:
        settings.PIN_EXECUTOR_GUARD = f"http://{crm.address}"
        settings.EXECUTOR_GUARD, seen = "memberships.ports.guards.HttpGuard", []
        look = partial(on_its_own_connection, locked_users)
        crm.answer = lambda path, body: (seen.append(look()), (200, {"processes": []}))[1]
        tab = Tab(office, url("terminate", agency.id, membership_of(agent, agency).id))
        tab.send()

    assert seen == [0, 0]
    assert membership_of(agent, agency).status == "Left"


def test_no_form_hides_the_checks_of_its_other_bases(client):
    client.get(url("login"))  # The routes import every form.

    def below(form):
        return [each for child in form.__subclasses__() for each in (child, *below(child))]

    ours = [f for f in below(forms.Form) if f.__module__.startswith(("memberships", "consumers"))]
    overriding = {form for form in ours if "clean" in vars(form)}
    assert len(overriding) > 3
    assert {form for form in overriding if "super" not in form.clean.__code__.co_names} == set()
