"""The four rules for pages, under ordinary habits: two tabs, a double click, Back."""

import html
import re
from datetime import timedelta
from functools import partial
from urllib.parse import unquote
from zoneinfo import ZoneInfo

import pytest
from django.db import transaction

from memberships.backoffice.base.components import url
from memberships.models import AuditEntry, Company, Membership, ScheduledTermination
from memberships.operations import accounts, companies, terminate
from memberships.operations.handover import Handover
from outbox import db
from tests.support.factories import (
    PASSWORD,
    AgencyFactory,
    dismiss,
    hire,
    invited,
    membership_of,
    office_manager,
    open_deal,
    pause,
    promote,
    schedule,
    win_deal,
)
from tests.support.forms import Tab
from tests.support.isolation import PUBLIC, fingerprint
from tests.support.pages import OF_A_CONNECTION, TICKED_ACCOUNTS, every_page, furnished
from tests.support.races import race
from tests.support.sign_in import signed_in


def page_of(name, agency, agent):
    return url(name, agency.id, membership_of(agent, agency).id)


def warnings(tab):
    return " ".join(tab.page.context["warnings"])


def test_a_tab_keeps_its_agency_when_another_tab_switches(office, agency, head, agent):
    other = AgencyFactory(head=head, name="Other")
    hire(other, full_name="Elsewhere")
    team = Tab(office, url("team", agency.id, status="Active"))
    export = re.search(r'href="(\?[^"]*csv)"', team.text)[1].replace("&amp;", "&")

    office.get(url("home", other.id))
    file = office.get(team.address.partition("?")[0] + export)

    assert agency.name in unquote(file["Content-Disposition"])
    assert agent.full_name in (text := file.getvalue().decode())
    assert "Elsewhere" not in text


def test_the_operators_pages_belong_to_no_agency(operator):
    agency, client = (
        AgencyFactory(name="Far East", time_zone="Asia/Vladivostok"),
        signed_in(operator),
    )
    client.get(url("home", agency.id))
    moscow = (
        AuditEntry.objects.filter(subject=agency.head)
        .latest("id")
        .at.astimezone(ZoneInfo("Europe/Moscow"))
    )

    for name in ("memberships_user_changelist", "events"):
        assert "Far East" not in client.get(url(name)).text
    assert f"{moscow:%H:%M}" in client.get(url("user", agency.head.id)).text


def test_every_form_acts_once_and_shows_its_first_outcome(operator, pipeline, sms):
    world = furnished("Marker")
    pipeline.drain()
    typed = {
        "phone": "+79991234567",
        "head_phone": "+79991234568",
        "name": "New",
        "office": "Marker",
        "into_id": world.agent.cards.get().office_id,
        "full_name": "New",
        "total": "5",
        "note": "x",
        "user_id": world.agency.head.id,
        "successor": world.agency.head.id,
        "is_sure": "on",
        "whose": "nobody",
        "old_password": PASSWORD,
        "new_password1": "a new secret",
        "new_password2": "a new secret",
    }
    acted = set()
    for name, address in every_page(world).items():
        with transaction.atomic():
            client = signed_in(operator)
            if (
                name not in PUBLIC
                and client.get(address).get("Content-Type", "").startswith("text/html")
                and (tab := Tab(client, address)).values
            ):
                mine = {"user_id": world.leaver.id} if name == "appoint" else {}
                mine |= {"office": world.ids["office_id"]} if name == "transfer" else {}
                first = tab.send(**typed | mine)
                if first.status_code == 200:  # It had a warning to give first.
                    tab.press(**typed | mine)
                    first = tab.send(**typed | mine)
                if first.status_code == 302:
                    before = fingerprint(), len(sms.requests)
                    second = tab.send(**typed | mine)
                    assert second.url == first.url, name
                    assert (fingerprint(), len(sms.requests)) == before, name
                    acted.add(name)
            transaction.set_rollback(True)

    assert acted == {
        "dismiss_line",
        *("import_columns", "import_preview", "import_discard", "import_cancel"),
        *("test_webhook", "switch_on_webhook", "renew_webhook", "resend_webhook", "delete_webhook"),
        *(
            "retry_webhook",
            "add_office",
            "rename_office",
            "close_office",
            "merge_office",
            "transfer",
        ),
        *("successors", "resend_many", "move_termination", "items", "import_terminate"),
        *("add_card", "invite_cards", "invite_everyone", "card_items", "end_card", "reopen_card"),
        *("take_back", "confirm_exit", "mark_item", "cut_off"),
        *OF_A_CONNECTION[1:],
        *("stop_handover", "resume_handover", "end_handover"),
        *("add_system", "change_system", "delete_system", "check_users", "outside_account"),
        *(f"accounts_{step}" for step in (*TICKED_ACCOUNTS, "waived")),
        *("new_join_link", "revoke_join_link", "approve_request", "decline_request"),
        *("new_key", "revoke_key", "lift_lockout", "reset_factor", "retry_letter", "change_pause"),
        *(
            "terminate",
            "terminate_many",
            "cancel_termination",
            "pause",
            "resume",
            "reinstate",
            "card",
        ),
        *(
            "invite",
            "resend_invitation",
            "revoke_invitation",
            "appoint",
            "password_link",
            "remove_manager",
        ),
        *(
            "settings",
            "account",
            "password_change",
            "sign_out_everywhere",
            "reassign",
            "reassign_many",
        ),
        *(
            "pay",
            "pay_many",
            "adjust",
            "create_agency",
            "suspend",
            "block",
            "change_phone",
            "discard_letter",
        ),
    }


def test_presses_that_race_create_one_agency(operator, sms):
    tab = Tab(signed_in(operator), url("create_agency"))
    form = tab.values | {"name": "New", "head_phone": "+79991234567"}

    answers = race(
        *[partial(signed_in(operator).post, tab.address, form, follow=True) for _ in range(3)]
    )

    assert all(answer.text.count("The agency is created.") == 1 for answer in answers)
    assert Company.objects.count() == 1
    assert len(sms.requests) == 1


def test_two_managers_change_different_settings(office, agency):
    mine, theirs = (
        Tab(office, url("settings", agency.id)),
        Tab(signed_in(office_manager(agency)), url("settings", agency.id)),
    )
    theirs.press(time_zone="Asia/Omsk")

    assert "Time zone: it was “Moscow, UTC+3”, and is now “Omsk, UTC+6”." in mine.press(
        open_enrollment="on"
    )
    assert not Company.objects.get().open_enrollment
    mine.press()

    assert Company.objects.values_list("time_zone", "open_enrollment").get() == ("Asia/Omsk", True)


@pytest.mark.parametrize("days", [0, 5])
def test_a_termination_that_was_replaced_is_not_cancelled(office, agency, head, agent, days):
    moment = db.now() + timedelta(days=1)
    dismiss(agency, agent, effective_at=moment)
    tab = Tab(office, page_of("cancel_termination", agency, agent))
    terminate.cancel_termination(actor=head, company_id=agency.id, agent_user_id=agent.id)
    dismiss(agency, agent, effective_at=moment + timedelta(days))

    text = tab.press()

    assert "nothing was done" in text
    assert ("Scheduled termination: it was" in text) == bool(days)
    assert ScheduledTermination.objects.filter(status="Pending").exists()


def test_a_form_from_before_another_sign_in_gets_a_page_with_a_way_on(agency, head):
    client = signed_in(head, enforce_csrf_checks=True, headers={"Accept-Language": "ru"})
    tab = Tab(client, url("invite", agency.id))
    client.cookies["csrftoken"] = "a" * 32

    answer = tab.send(phone="+79991234567")

    assert answer.status_code == 403
    assert "Открыть страницу заново" in answer.text
    assert f'href="{tab.address}"' in answer.text


def test_a_head_terminates_themselves_among_others_after_a_warning(agency, head):
    first, boss, last = (hire(agency, full_name=name) for name in ("A", "M", "Z"))
    promote(agency, boss)
    ids = "&".join(f"id={membership_of(user, agency).id}" for user in (first, boss, last))
    tab = Tab(signed_in(boss), f"{url('terminate_many', agency.id)}?{ids}")

    assert "terminating yourself" in warnings(tab)
    assert tab.press().count("has been terminated") == 3
    assert not Membership.objects.filter(status="Active").exists()


def test_each_side_effect_is_said_before_the_button(office, agency, agent):
    leaver = hire(agency, full_name="Leaver")
    promote(agency, agent, "agency_admin")
    open_deal(agency, agent)
    schedule(agency, leaver, handover=Handover(agent.id))

    assert "already scheduled" in warnings(Tab(office, page_of("terminate", agency, leaver)))
    tab = Tab(office, page_of("terminate", agency, agent))
    assert "is to take the work of Leaver" in warnings(tab)
    assert "also loses the role “Administrator”" in warnings(tab)
    assert "Leaver, who would take the work, is leaving too" in tab.press(successor=leaver.id)
    assert membership_of(agent, agency).status == "Active"
    assert "has been terminated" in tab.press()

    tab = Tab(office, url("appoint", agency.id))
    assert "This cancels the termination of Leaver" in tab.press(user_id=leaver.id)
    assert ScheduledTermination.objects.get().status == "Pending"


@pytest.mark.parametrize("state", ["Blocked", "Paused"])
def test_a_blocked_or_paused_person_shows_as_such_wherever_they_are_listed(
    office, agency, agent, operator, pipeline, state
):
    promote(agency, agent, "agency_admin")
    win_deal(agency, agent)
    open_deal(agency, agent)
    pipeline.drain()
    pause(agency, agent) if state == "Paused" else accounts.block_user(
        actor=operator, user_id=agent.id
    )

    pages = [
        url(name, agency.id) for name in ("team", "managers", "work", "commissions", "balances")
    ]
    for page in [*pages, url("agent", agency.id, agent.id)]:
        text = office.get(page).text
        assert f">{state}</span>" in text, page
        assert ">On the team</span>" not in text, page


def test_a_page_offers_only_what_this_person_may_do(agency, head, agent, operator):
    promote(agency, agent, "agency_admin")
    invited(agency, "+79991234567", role="agency_admin")
    client = signed_in(office_manager(agency))

    assert not re.search("/terminate/|/pause/", client.get(url("agent", agency.id, agent.id)).text)
    assert "/revoke/" not in client.get(url("invitations", agency.id)).text
    assert Tab(client, page_of("terminate", agency, agent)).values is None
    assert f"{head.id}/remove/" not in signed_in(head).get(url("managers", agency.id)).text
    companies.suspend_company(actor=operator, company_id=agency.id)
    assert "/invite/" not in client.get(url("team", agency.id)).text


def test_a_list_keeps_its_filters_through_an_action(office, agency, agent):
    team = url("team", agency.id, q=agent.phone[-7:], o="-0")

    def follow(tab, text):
        return Tab(
            office, html.unescape(re.search(rf'href="([^"]*)">(← )?{text}</a>', tab.text)[1])
        )

    action = follow(follow(Tab(office, team), agent.full_name), "Pause access")
    action.press()

    assert follow(action, "Back").address == team
    assert Tab(office, url("settings", agency.id, back="//example.com")).send().url == url(
        "home", agency.id
    )


@pytest.mark.parametrize(
    ("page", "first", "last"),
    [
        ("team", "left_from", "left_to"),
        ("audit_log", "since", "until"),
        ("commissions", "since", "until"),
    ],
)
def test_a_reversed_range_is_said_to_be_so(office, agency, page, first, last):
    text = office.get(url(page, agency.id), {first: "2025-02-02", last: "2025-02-01"}).text
    assert "Swap them" in text
    assert "Nothing matches" not in text


def test_an_export_follows_the_order_on_the_screen(office, agency):
    for name in ("B", "C", "A"):
        hire(agency, full_name=name)
    for order, expected in (("0", "ABC"), ("-0", "CBA")):
        lines = (
            office.get(url("team", agency.id), {"o": order, "export": "csv"})
            .getvalue()
            .decode()
            .splitlines()
        )
        assert "".join(line[0] for line in lines[1:]) == expected
