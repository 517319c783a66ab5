"""A staff list gives everyone in it a card, whatever their position and their phone."""

from datetime import date, timedelta

from django.utils import timezone

from memberships.backoffice.base.components import url
from memberships.models import Card, Invitation, Membership
from memberships.operations import cards
from memberships.operations.items import add_item
from tests.support.api import Api, ok
from tests.support.factories import sign_in_as
from tests.support.forms import Tab
from tests.support.import_pages import outcomes, previewed
from tests.support.sign_in import signed_in
from tests.support.wording import home_figures

PHONE = "+79995550101"
LIST_OF_1C = """Сотрудник;Табельный номер;Должность;Подразделение;Дата приема;Дата увольнения;Причина;Телефон;E-mail
Агентова Анна Ильинична;0000-00001;Агент;Север;01.03.2021;;;8 (999) 555-01-01;anna@example.com
Брокеров Борис Ильич;0000-00002;Брокер;Юг;01.04.2021;;;8 (999) 555-01-02;
Счётова Вера Львовна;0000-00003;Бухгалтер;Север;01.05.2021;;;8 (999) 555-01-03;нет
Городской Глеб Львович;0000-00004;Агент;Юг;01.06.2021;;;8 (495) 123-45-67;
Безномерова Дина;;Уборщица;;;;;;
Бывший Егор Львович;0000-00006;Водитель;Юг;01.06.2021;01.06.2022;Ушёл к конкуренту;;
"""  # noqa: E501


def on_the_team(agency):
    return home_figures(signed_in(agency.head).get(url("home", agency.id)))[0]


def test_an_agency_goes_from_a_1c_list_to_a_true_headcount_with_no_sms(
    agency, office, pipeline, sms
):
    result = previewed(agency, LIST_OF_1C, texts=False, positions=["Агент", "Брокер"]).press()
    pipeline.deliver()

    assert (outcomes(), on_the_team(agency), sms.requests) == (["Added"] * 5 + ["Past"], 5, [])
    assert "absent from the file" not in result
    assert "“8 (495) 123-45-67” is not one mobile number" in result
    assert Card.objects.get(phone=PHONE).email == "anna@example.com"
    assert Card.objects.get(position="Водитель").left_because == "Ушёл к конкуренту"
    team = office.get(url("team", agency.id)).text
    assert (team.count('">Not signed in</span>'), "corrected" in team) == (5, False)
    previewed(agency, LIST_OF_1C, positions=["Агент", "Брокер"]).press()
    assert (outcomes(), Invitation.objects.count()) == (["Unchanged"] * 6, 0)

    assert "Invited: 2." in Tab(office, url("invite_everyone", agency.id)).press()
    pipeline.deliver()
    assert [len(sms.to(f"+7999555010{n}")) for n in (1, 2, 3)] == [1, 1, 0]


def test_those_whom_next_months_list_dismisses_are_terminated_with_or_without_an_account(agency):
    previewed(agency, LIST_OF_1C, texts=False, positions=["Агент", "Брокер"]).press()
    sign_in_as(agency, Card.objects.get(phone=PHONE))
    add_item(
        actor=agency.head,
        company_id=agency.id,
        card_id=Card.objects.get(position="Бухгалтер").id,
        name="Токен",
    )
    later = LIST_OF_1C.replace("2021;;;8 (999) 555-01-01", "2021;01.12.2025;по собственному;")
    tab = previewed(agency, later.replace("01.05.2021;;", "01.05.2021;01.12.2025;Переехала"))
    ticks = [Membership.objects.get().id, Card.objects.get(position="Бухгалтер").id]
    assert all(f'value="{id_}"' in tab.text for id_ in ticks)
    address = tab.address.replace("preview", "terminate")

    Tab(tab.client, f"{address}?id={ticks[0]}&id={ticks[1]}").press()

    ended = Card.objects.filter(ended_on=date(2025, 12, 1)).order_by("full_name")
    assert list(ended.values_list("listed_reason", "left_because")) == [
        ("SelfLeave", "по собственному"),
        ("ExcludedByAgency", "Переехала"),
    ]
    assert on_the_team(agency) == 3


def test_a_mistyped_or_shared_number_costs_nobody_their_card(agency):
    listed = "ФИО;Телефон\nОрлова Анна;89995550101\nЛисин Пётр;89995550101\nВолков Олег;8999555\n"
    phones = agency.cards.order_by("full_name").values_list("full_name", "phone")

    result = previewed(agency, listed, texts=False).press()

    assert list(phones.all()) == [("Волков Олег", ""), ("Лисин Пётр", ""), ("Орлова Анна", PHONE)]
    assert "Row 2 has the same phone" in result
    assert "“8999555” is not one mobile number" in result

    mended = "ФИО;Телефон\nЛисин Пётр;89995550101\nОрлова Анна;89995550101\nВолков Олег;89995550103"
    previewed(agency, mended, texts=False).press()

    assert [phone for _name, phone in phones.all()] == ["+79995550103", "", PHONE]


def test_someone_imported_with_no_first_day_is_no_join_until_they_are_given_one(agency, head):
    previewed(agency, f"ФИО;Телефон\nОрлова Анна;{PHONE}\nЛисин Пётр;\n", texts=False).press()
    today = timezone.localdate(timezone=agency.zone)
    span = f"companies/{agency.id}/turnover?from={today - timedelta(days=9)}&until={today}"
    sign_in_as(agency, Card.objects.get(phone=PHONE))

    assert (on_the_team(agency), ok(Api(head).get(span))["joined"]) == (2, 0)

    for card in agency.cards.all():
        first = today - timedelta(days=1)
        cards.change_card(actor=head, company_id=agency.id, card_id=card.id, started_on=first)

    assert ok(Api(head).get(span))["joined"] == 2
