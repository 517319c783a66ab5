"""The places, the search, People, Reports and a person's page."""

from datetime import date, timedelta

import pytest
from django.utils import timezone

from memberships.backoffice.base.components import url
from memberships.backoffice.base.site import site
from memberships.importing.draft import sheets_of
from memberships.models import ScheduledTermination
from memberships.operations.handover import Handover
from outbox import db
from pin_identity.backoffice import MENU
from tests.support import factories as make
from tests.support.exits import executor_of
from tests.support.forms import Tab
from tests.support.jobs import run_due
from tests.support.sign_in import signed_in


def places(page):
    return {str(each.title): each.is_current for each in page.context["menu"][0]}


def names(page):
    return [card.full_name for card in page.context["cl"].result_list]


def test_every_page_lies_under_a_tab_of_the_menu():
    tabs = {tab.route for group in MENU for place in group for tab in place.tabs}
    loose = {r.name for r in site.get_urls() if getattr(r.callback, "tab", None) not in tabs}

    assert loose == {
        *("index", "login", "forgot_password", "set_password"),
        *("logout", "language", "secret_saved"),
    }


def test_the_place_is_highlighted_on_a_page_deep_inside_it(office, agency, agent):
    page = office.get(url("new_key", agency.id))

    assert places(page) == {
        "Home": False,
        "People": False,
        "Joining and leaving": False,
        "Access": False,
        "Reports": False,
        "Work and money": False,
        "Settings": True,
    }


def test_an_agency_can_hide_work_and_money(office, agency, agent):
    Tab(office, url("settings", agency.id)).press(hides_work="on")

    team, person = office.get(url("team", agency.id)), office.get(url("agent", agency.id, agent.id))
    assert ("Work and money" in places(team), "Live deals" in team.text) == (False, False)
    assert [section.name for section in person.context["sections"]] == ["things"]
    assert places(office.get(url("work", agency.id)))["Work and money"]


def test_search_puts_those_at_work_first(office, agency):
    make.dismiss(agency, make.hire(agency, full_name="Ёлкина Анна"))
    make.invited(agency, "+79991234567", full_name="Елкина Вера")
    make.employee(agency, full_name="Ёлкина Яна"), make.hire(agency, full_name="Другая")

    groups = office.get(url("search", agency.id, q="елк")).context["groups"]

    assert [(group.title, [str(hit.name) for hit in group.hits]) for group in groups] == [
        ("Working", ["Ёлкина Яна"]),
        ("Invited", ["Елкина Вера"]),
        ("Left", ["Ёлкина Анна"]),
    ]


def test_search_finds_a_manager_who_has_no_card(office, agency):
    admin = make.office_manager(agency)

    [group] = office.get(url("search", agency.id, q=admin.phone)).context["groups"]

    assert url("cut_off", agency.id, admin.id) in office.get(group.hits[0].url).text


def test_the_tabs_part_those_who_work_from_those_who_left_and_sort_by_tenure(office, agency):
    today = timezone.localdate(timezone=agency.zone)
    for name, days in [("Б", 5), ("А", 0), ("В", 400)]:
        make.employee(agency, full_name=name, started_on=today - timedelta(days))
        gone = make.employee(agency, full_name=f"{name}ывший", started_on=today - timedelta(days))
        make.end_card(agency, gone)

    working, left = (
        office.get(url(tab, agency.id, o=o)) for tab, o in [("team", 6), ("leavers", -7)]
    )

    assert (names(working), names(left)) == (["А", "Б", "В"], ["Вывший", "Бывший", "Аывший"])
    assert "Under a day" in working.text


def test_invitations_are_resent_in_bulk(office, agency, pipeline, sms):
    sent = [make.invited(agency, f"+7999123456{n}") for n in range(3)]
    pipeline.deliver()

    tab = Tab(office, f"{url('resend_many', agency.id)}?id={sent[0].id}&id={sent[1].id}")

    assert "Sent again: 2." in tab.press()
    pipeline.deliver()
    assert [len(sms.to(each.phone)) for each in sent] == [2, 2, 1]


def test_a_persons_history_is_one_list_latest_first(office, agency, two):
    agent = two.northerner
    make.transfer(agency, agent, two.south), make.pause(agency, agent), make.dismiss(agency, agent)

    history = office.get(url("agent", agency.id, agent.id)).context["history"]

    words = ["Terminated", "was paused", "“Юг”", "“Север”", "Invited by"]
    assert [word in str(step.what) for word, step in zip(words, history, strict=True)] == [True] * 5


def test_terminate_offers_their_own_office_first_with_the_least_busy_on_top(office, agency, two):
    busy, idle = (make.hire(agency, card={"office": "Север"}, full_name=n) for n in ("Аня", "Яна"))
    make.open_deal(agency, busy)
    deal, period = (
        make.open_deal(agency, two.northerner),
        make.membership_of(two.northerner, agency),
    )
    tab = Tab(office, url("terminate", agency.id, period.id))

    offered = tab.page.context["form"].first_fields()[0].field.widget.choices
    assert [(id_, label[-1]) for id_, label in offered] == [(idle.id, "0"), (busy.id, "1")]
    assert [panel.is_folded for panel in tab.page.context["panels"]] == [True]
    tab.press(nearby=idle.id)
    assert executor_of(deal) == idle.id


def test_a_terminations_date_changes_and_all_else_stays(office, agency, agent, pipeline, sms):
    deal, heir = make.open_deal(agency, agent), make.hire(agency)
    period = make.schedule(agency, agent, handover=Handover(heir.id), note="Why", by_agreement=True)
    pipeline.deliver()
    when = timezone.localtime(db.now() + timedelta(days=9), agency.zone).replace(
        second=0, microsecond=0
    )
    tab = Tab(office, url("move_termination", agency.id, period.id))

    assert "This field is required." in tab.press(effective_at="")
    assert "yet to come" in tab.press(effective_at="01.01.2020 10:00")
    tab.press(effective_at=f"{when:%d.%m.%Y %H:%M}")

    stored = ScheduledTermination.objects.get()
    assert (stored.effective_at, stored.note, stored.by_agreement) == (when, "Why", True)
    pipeline.deliver()
    assert ["As agreed" in text for text in sms.to(agent.phone)] == [True, True]
    make.reach_the_moment()
    assert (
        "can no longer be changed"
        in Tab(office, url("move_termination", agency.id, period.id)).text
    )
    run_due()
    assert executor_of(deal) == heir.id


@pytest.mark.parametrize("file_format", ["csv", "xlsx"])
def test_a_report_is_exported_whole_by_month_and_by_office(office, agency, file_format):
    make.add_office(agency, "Север")
    make.employee(agency, started_on=date(2024, 12, 1), office="Север")
    gone = make.employee(agency, started_on=date(2025, 1, 12))
    make.end_card(agency, gone, ended_on=date(2025, 2, 7), left_because="=Переезд")
    span = {"since": "01.01.2025", "until": "28.02.2025", "export": file_format}

    [sheet] = sheets_of(office.get(url("reports", agency.id, **span)).getvalue(), is_pasted=False)

    head, *rows = ([str(cell).replace(",", ".") for cell in row] for _number, row in sheet.rows)
    assert [(row[0], *map(float, row[3:9])) for row in rows] == [
        ("Total", 1, 1, 1.46, 68.6, 1, 1),  # 59 and 27 person-days, over 59 days
        ("Jan 25", 1, 0, 1.65, 0, 1, 1),
        ("Feb 25", 0, 1, 1.25, 80, 0, 0),
        ("Север", 0, 0, 1, 0, 0, 0),
        ("No office", 1, 1, 0.46, 218.52, 1, 1),
    ]
    assert (head[-2], float(rows[0][-2])) == ("“=Переезд”", 1)


def test_a_long_span_is_by_year_and_a_backward_one_is_refused(office, agency):
    long = office.get(url("reports", agency.id, since="01.06.2019", until="01.02.2023"))
    backward = office.get(url("reports", agency.id, since="01.06.2024", until="01.02.2023"))

    assert [label for label, _row in long.context["view"].periods] == list(
        map(str, range(2019, 2024))
    )
    assert ("Swap them" in backward.text, "topics" in backward.context) == (True, False)


def test_routine_news_is_one_line_and_a_resignation_is_texted(agency, head, pipeline, sms):
    agents = [make.hire(agency) for _ in range(5)]
    make.give_notice(agency, agents[0])
    pipeline.deliver()
    client = signed_in(head)

    listed = client.get(url("notifications_notification_changelist")).context["cl"].result_list

    assert sorted(each.template for each in listed) == ["manager.joined", "manager.resigning"]
    assert f"People who have joined {agency}: 5." in [each.text for each in listed]
    assert "Unread notifications: 2" in client.get(url("home", agency.id)).text
    assert ["has given notice" in text for text in sms.to(head.phone)] == [True]


def test_an_unknown_address_in_an_agency_offers_the_search(office, agency):
    page = office.get(url("home", agency.id) + "nowhere/")
    assert (page.status_code, f'action="{url("search", agency.id)}"' in page.text) == (404, True)


def test_naming_successors_says_that_it_takes_the_choice_from_the_agent(office, agency, agent):
    make.give_notice(agency, agent)
    page = office.get(url("successors", agency.id, make.membership_of(agent, agency).id))
    assert "which the agent cannot change" in page.text


def test_an_offices_list_of_early_losses_says_whom_it_leaves_out(office, agency, two):
    address, said = url("team", agency.id, lost_early="on"), "count in the figure"
    assert said in signed_in(two.north_head).get(address).text
    assert said not in office.get(address).text


def test_a_new_agencys_first_exit_is_no_turnover_of_thousands_of_percent(office, agency, agent):
    make.dismiss(agency, agent)
    figures = office.get(url("home", agency.id)).context["figures"]
    assert [str(value) for _label, value in figures[3:]] == ["—"]
