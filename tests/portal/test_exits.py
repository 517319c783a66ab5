from datetime import time, timedelta

import pytest
from django.urls import reverse
from django.utils import timezone

from memberships.backoffice.base.components import url
from memberships.models import Resignation
from tests.support.exits import executor_of
from tests.support.factories import (
    AgencyFactory,
    configure,
    dismiss,
    give_item,
    give_notice,
    hire,
    membership_of,
    office_manager,
    open_deal,
    pause,
    promote,
    reach_the_moment,
)
from tests.support.forms import Tab
from tests.support.jobs import run_due
from tests.support.sign_in import at_home, signed_in


def leaving(agency, agent):
    return Tab(at_home(agent), reverse("me:leave", args=[agency.id]))


def in_days(agency, days):
    return timezone.localdate(timezone=agency.zone) + timedelta(days=days)


def test_notice_runs_to_the_end_of_the_agencys_day_and_home_shows_and_withdraws_it():
    agency = AgencyFactory(time_zone="Asia/Vladivostok")
    agent, day = hire(agency), in_days(agency, 14)
    give_item(agency, agent, "Ключ от офиса")
    tab = leaving(agency, agent)
    assert "<li>Ключ от офиса</li>" in tab.text

    home = tab.press(notice="", last_day=day.isoformat())

    ends = timezone.localtime(Resignation.objects.get().effective_at, agency.zone)
    assert ends.date() == day
    assert ends.time() == time(23, 59)
    assert "You have given notice, and leave on" in home
    assert "<li>Ключ от офиса</li>" in home

    home = Tab(tab.client, reverse("me:withdraw_notice", args=[agency.id])).press()
    assert "given notice" not in home
    assert "Ключ" not in home


@pytest.mark.parametrize(
    ("button", "days", "error"),
    [
        ({"notice": ""}, None, "Choose your last working day."),
        ({}, 3, "You chose a day."),
        ({"notice": ""}, -1, "Choose a day from today"),
        ({"notice": ""}, 400, "Choose a day from today"),
    ],
)
def test_a_day_and_a_button_that_disagree_do_nothing(agency, agent, button, days, error):
    day = "" if days is None else in_days(agency, days).isoformat()
    assert error in leaving(agency, agent).press(last_day=day, **button)
    assert membership_of(agent, agency).status == "Active"
    assert Resignation.objects.count() == 0


def test_a_paused_agent_with_live_work_is_offered_only_notice_and_sees_no_work(agency, agent):
    open_deal(agency, agent, "Иванов")
    pause(agency, agent)
    tab = leaving(agency, agent)
    assert "Иванов" not in tab.text
    assert "Leave the agency now" not in tab.text
    tab.press(notice="", last_day=in_days(agency, 1).isoformat())
    assert Resignation.objects.count() == 1


@pytest.mark.parametrize("page", ["leave", "become_investor"])
def test_where_managers_choose_the_agent_is_offered_no_colleague(agency, head, agent, page):
    configure(agency, managers_choose_successors=True)
    colleague, deal = hire(agency), open_deal(agency, agent)
    tab = Tab(at_home(agent), reverse(f"me:{page}", args=[agency.id] * (page == "leave")))
    assert colleague.full_name not in tab.text
    tab.press(successors=[colleague.id])
    assert executor_of(deal) == head.id


def test_the_managers_home_asks_for_successors_until_they_are_named(agency, head, agent):
    colleague, office = hire(agency), signed_in(head)
    give_notice(agency, agent)
    [asking] = office.get(url("home", agency.id)).context["attention"]
    assert asking.text.endswith("Name who takes their work.")

    Tab(office, asking.url).press(successor=[colleague.id])
    assert "Name who takes" not in office.get(url("home", agency.id)).text

    deal = open_deal(agency, agent)
    reach_the_moment()
    run_due()
    assert executor_of(deal) == colleague.id


def test_an_administrator_is_not_asked_to_name_a_heads_successors(agency, agent):
    promote(agency, agent)
    give_notice(agency, agent)
    [told] = signed_in(office_manager(agency)).get(url("home", agency.id)).context["attention"]
    assert told.url == url("agent", agency.id, agent.id)


def test_an_exit_by_agreement_is_never_called_a_termination(agency, agent):
    dismiss(agency, agent, effective_at=timezone.now() + timedelta(days=1), by_agreement=True)
    client = at_home(agent)
    pages = [client.get("/me/").text]
    reach_the_moment()
    pages.append(client.get("/me/").text)
    run_due()
    pages += [client.get(path).text for path in ("/me/", "/me/record/")]

    assert [page for page in pages if "erminat" in page] == []
    assert "As agreed, your work here ends on" in pages[0]
    assert f"Your work with {agency.name} ended on" in pages[2]
