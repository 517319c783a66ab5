"""What the list of people, and its export, say about each card."""

from datetime import date, timedelta

import pytest
from django.utils import timezone

from memberships.access import Caller
from memberships.backoffice.base.components import url
from memberships.backoffice.base.statuses import first_day, tenure_of
from memberships.importing.draft import sheets_of
from memberships.lib.formats import NOTHING, day
from memberships.models import Card
from memberships.models.card import NO_FIRST_DAY
from memberships.operations import accounts, invite, mirror
from tests.support import factories as make
from tests.support.factories import UserFactory, employee, end_card, hire
from tests.support.forms import Tab
from tests.support.import_pages import previewed
from tests.support.sign_in import signed_in

PHONE, FIRST = "+79995550101", date(2021, 3, 1)


@pytest.mark.parametrize("language", ["en", "ru"])
def test_the_export_names_each_state_and_an_import_reads_it_back(agency, head, language):
    names = ["Возвращён Иван", "Заявкин Пётр", "Ошибкин Олег", "Согласов Лев"]
    back, going, mistake, agreed = (
        hire(agency, card={"started_on": FIRST}, full_name=n) for n in names
    )
    make.dismiss(agency, back), make.bring_back(agency, back), make.give_notice(agency, going)
    make.dismiss(agency, mistake), make.write_card(agency, mistake, is_mistake=True)
    make.dismiss(agency, agreed, by_agreement=True, left_because="Устал")
    office = signed_in(head)
    office.cookies["django_language"] = language
    files = [
        office.get(url("team", agency.id), {"export": "csv", "o": 0, "status": status}).getvalue()
        for status in ("All", "SetAside")
    ]
    if language == "en":
        sheets = [sheets_of(file, is_pasted=False)[0].rows[1:] for file in files]
        assert [[(row[2], row[5], row[8]) for _n, row in rows] for rows in sheets] == [
            [("On the team", "", ""), ("On notice", "", ""), ("Former", "Left by agreement", "")],
            [("Entered by mistake", "", ""), ("Termination undone", "", "")],
        ]

    other = make.AgencyFactory()
    for file in files:
        previewed(other, file).press()

    read = other.cards.order_by("full_name").values_list(
        "full_name", "listed_reason", "left_because"
    )
    assert list(read) == [
        (names[0], "", ""),
        (names[1], "", ""),
        (names[3], "ByAgreement", "Устал"),
    ]


def test_only_a_managers_own_change_of_a_first_day_is_marked_as_corrected(agency, office):
    source, user = make.source_key(), UserFactory()
    ids = {"company_id": agency.id, "agent_user_id": user.id}
    mirror.put_agent(actor=Caller.of(source), **ids, card={"started_on": FIRST})
    page = office.get(url("agent", agency.id, user.id)).text
    assert ("corrected" in page, "Open enrolment" in page, "Added by" in page) == (
        False,
        False,
        True,
    )

    make.write_card(agency, user, started_on=FIRST - timedelta(days=1))

    assert "corrected" in office.get(url("agent", agency.id, user.id)).text


def test_search_finds_those_who_are_only_invited(agency, office):
    make.invited(agency, PHONE, full_name="Жданова Ия")
    assert "Жданова Ия" in office.get(url("team", agency.id), {"q": "ждан"}).text


def test_a_paused_managers_card_is_marked_in_the_list(agency, office):
    admin = make.office_manager(agency)
    employee(agency, phone=admin.phone)
    make.pause(agency, admin)

    page = office.get(url("team", agency.id), {"status": "Paused"}).text

    assert page.count('">Paused</span>') == 1


@pytest.mark.parametrize("is_imported", [False, True])
def test_a_leaver_whose_first_day_nobody_gave_is_shown_with_none(agency, office, is_imported):
    if is_imported:
        previewed(agency, f"ФИО;Телефон\nОрлова Анна;{PHONE}\n", texts=False).press()
    else:
        employee(agency, full_name="Орлова Анна", phone=PHONE)
    last = timezone.localdate(timezone=agency.zone) - timedelta(days=10)
    end_card(agency, Card.objects.get(), ended_on=last)

    card = Card.objects.get(NO_FIRST_DAY)
    file = office.get(url("team", agency.id), {"export": "csv", "status": "All"}).getvalue()
    [(_number, row)] = sheets_of(file, is_pasted=False)[0].rows[1:]

    assert (first_day(card), tenure_of(card)) == (NOTHING, NOTHING)
    assert (row[3], row[-2], row[-1][:10]) == ("", "", last.isoformat())


def test_the_comparisons_report_invents_no_first_day_for_someone_absent(agency):
    previewed(agency, f"ФИО;Телефон\nОрлова Анна;{PHONE}\n", texts=False).press()
    tab = previewed(agency, "ФИО;Телефон\nЛисин Пётр;+79995550102\n", texts=False)

    file = signed_in(agency.head).get(tab.address, {"comparison": 1}).getvalue()

    _number, absent = sheets_of(file, is_pasted=False)[0].rows[-1]
    assert [cell for cell in absent if cell][1:] == ["Орлова Анна", "+7 999 555-01-01"]


def test_a_request_shows_a_past_period_with_no_first_day_by_its_last(agency, office):
    last = timezone.localdate(timezone=agency.zone) - timedelta(days=10)
    end_card(agency, employee(agency, phone=PHONE), ended_on=last, end_reason="SelfLeave")
    make.asked(agency, phone=PHONE)

    assert f"until {day(last)}" in office.get(url("join_requests", agency.id)).text


def test_a_manager_is_found_by_the_name_that_the_list_shows(agency, office):
    admin = hire(agency, full_name="Маша", card={"full_name": "Иванова Мария"})
    make.promote(agency, admin, "agency_admin")

    for search in ("иванова", admin.phone):
        found = office.get(url("managers", agency.id), {"q": search}).context["cl"].result_list
        assert [each.user for each in found] == [admin]


def test_a_paused_manager_can_be_cut_off_from_the_list_of_managers(agency, head, office):
    admin = make.office_manager(agency)
    cut_off, pausing = (url(page, agency.id, admin.id) for page in ("cut_off", "pause"))
    make.pause(agency, admin)
    assert cut_off in office.get(url("managers", agency.id)).text

    Tab(office, cut_off).press()

    assert cut_off not in office.get(url("managers", agency.id)).text
    assert "cut off since" in office.get(pausing, follow=True).text


def test_a_searchs_link_to_more_opens_the_same_people(agency, head, office):
    revoked, *_open = (
        make.invited(agency, f"+7999555020{n}", full_name="Жданова") for n in range(10)
    )
    invite.revoke_invitation(actor=head, company_id=agency.id, invitation_id=revoked.id)
    for number in range(9):
        accounts.change_profile(actor=make.office_manager(agency), full_name=f"Жданова {number}")

    groups = office.get(url("search", agency.id), {"q": "ждан"}).context["groups"]

    assert [office.get(group.more_url).context["cl"].result_count for group in groups] == [9, 9]
