"""Lists as 1C and Bitrix24 write them. The comparison neither hides a dismissal nor invents one."""

import io
from datetime import date, datetime, time, timedelta

import pytest
from django.core.management import CommandError, call_command
from django.utils import timezone
from playwright.sync_api import expect

from memberships.backoffice.base.components import url
from memberships.models import Card, ImportMemory, Invitation, Membership
from memberships.operations import join
from memberships.spreadsheets import grounds, headings
from tests.support import factories as make
from tests.support.api import Api, ok
from tests.support.browser import PHONE, obstacles
from tests.support.comparing import HEADER, compared, groups, staff_of
from tests.support.forms import Tab
from tests.support.import_pages import outcomes, previewed
from tests.support.saved_files import SAMPLES, SAVED_AS, ZOYA, bad_rows, retyped, rows_of
from tests.support.sign_in import signed_in

NAME = "Ветлугина Зоя Павловна"
CARD = {"personnel_number": "0000-00011", "position": "Агент", "office": "Центр"}


@pytest.fixture
def zoya(agency):
    card = CARD | {"started_on": date(2020, 2, 14)}
    return make.hire(agency, card=card, full_name=NAME, phone=ZOYA)


def sent(agency, content):
    file = io.BytesIO(content.encode() if isinstance(content, str) else content)
    return Api(agency.head).upload(f"companies/{agency.id}/staff-comparison", file)


def found(agency, content):
    answer = ok(sent(agency, content))
    return groups(answer) | ({"same": answer["same"]} if answer["same"] else {})


def ticked(page):
    return page.count(" checked>")


def by_command(agency, tmp_path, content):
    (file := tmp_path / "list").write_bytes(content)
    call_command("import_memberships", str(file), "--company", str(agency.id), "--no-input")


@pytest.mark.parametrize("saved_as", ["as it is", "XLSX"])
@pytest.mark.parametrize(
    ("name", "by_api", "by_page"),
    [
        ("not-active", {"dismissed": [2], "badRows": [3]}, ["Dismissed", "Error"]),
        ("at-work-with-an-old-end", {"conflicts": [2]}, ["Conflict"]),
        ("two-jobs", {"passedOver": [2], "same": 1}, ["PassedOver", "Unchanged"]),
        ("another-name", {"conflicts": [2]}, ["Conflict"]),
        ("dotted-headings", {"dismissed": [2]}, ["Dismissed"]),
        ("empty-date", {"same": 1}, ["Unchanged"]),
        ("leaver-with-a-landline", {"dismissed": [2]}, ["Dismissed"]),
    ],
)
def test_each_sample(agency, zoya, saved_as, name, by_api, by_page):
    content = SAVED_AS[saved_as]((SAMPLES / f"comparison/{name}.csv").read_text())
    before = list(Card.objects.values())

    assert found(agency, content) == by_api
    tab = previewed(agency, content)
    assert ticked(tab.text) == ("dismissed" in by_api)
    tab.press()

    assert outcomes() == by_page
    assert (list(Card.objects.values()), Invitation.objects.count()) == (before, 1)


@pytest.mark.parametrize("way", ["page", "command"])
def test_group_rows_name_the_offices_and_the_list_then_compares_as_the_same(agency, tmp_path, way):
    content = (SAMPLES / "comparison/grouped-by-department.xlsx").read_bytes()
    assert found(agency, content) == {"new": [6, 8, 9], "passedOver": [5, 7]}

    previewed(agency, content).press() if way == "page" else by_command(agency, tmp_path, content)

    offices = Card.objects.order_by("phone").values_list("office_name", flat=True)
    assert list(offices) == ["Центр", "Север", "Север"]
    assert found(agency, content) == {"same": 3, "passedOver": [5, 7]}


def test_groups_with_no_heading_are_asked_about_and_a_bad_row_keeps_its_group(agency):
    content = "ФИО;Телефон;Всего\nСевер;;2\nЯшмин;555\nЛипин Илья Ильич\nУволенные\nНина;нет"
    (tab := previewed(agency, content, has_groups="on")).press()
    assert outcomes() == ["PassedOver", "Error", "Added", "PassedOver", "Error"]

    previewed(agency, retyped(bad_rows(tab), ";555;", f";{ZOYA};")).press()

    assert dict(Card.objects.values_list("full_name", "office_name")) == dict.fromkeys(
        ["Липин Илья Ильич", "Яшмин"], "Север"
    )


@pytest.mark.parametrize(
    ("name", "periods"),
    [
        ("comparison/two-jobs.csv", [(NAME, "0000-00011", None)]),
        ("comparison/empty-date.csv", [(NAME, "0000-00011", None)]),
        (
            "repeats/like-1c.csv",
            [
                ("Ветлугина Зоя Ильинична", "0000-00017", None),
                ("Яшмин Фёдор Львович", "0000-00009", "SelfLeave"),
            ],
        ),
    ],
)
def test_the_command_reads_them_too(agency, tmp_path, name, periods):
    make.configure(agency, agent_positions=["Агент", "Юрист"])
    by_command(agency, tmp_path, content := (SAMPLES / name).read_bytes())

    stored = Membership.objects.order_by("card__full_name")
    names = "card__full_name", "card__personnel_number", "leave_reason"
    assert list(stored.values_list(*names)) == periods
    assert "changed" not in found(agency, content)


def test_the_command_takes_no_leaver_for_a_worker_nor_the_reverse(agency, tmp_path, capsys):
    for more in ("Активен\n{};Нет", "Уволен;Состояние\n{};31.01.2021;Работа"):
        content = f"ФИО;Телефон;Принят;{more.format(f'{NAME};{ZOYA};14.02.2020')}"
        with pytest.raises(CommandError, match="Bad rows: 1"):
            by_command(agency, tmp_path, content.encode())


@pytest.mark.parametrize(
    ("heading", "working", "gone"),
    [
        ("Активен", "Да", "Нет"),
        ("ACTIVE", "Y", "N"),
        ("Активность", "true", "false"),
        ("Уволен", "Нет", "Да"),
        ("Уволен(а)?", "", "Истина"),
        ("В архиве", "0", "1"),
        ("Работает", "да", "уволена"),
        ("Уволен", "", "✔"),
        ("Не уволен", "Да", "Нет"),
        ("Трудоустроен", "Да", "Нет"),
    ],
)
def test_a_column_of_yes_and_no_says_who_has_left(heading, working, gone):
    rows = rows_of(f"ФИО;Телефон;{heading}\nА Б;{ZOYA};{working}\nВ Г;+79995550102;{gone}")
    assert [(row.outcome, row.is_leaver) for row in rows] == [("", False), ("", True)]


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ("Признак блокировки\n{};Да", "may say who has left"),
        ("Активные сделки\n{};0", "may say who has left"),
        ("Сокращенный день\n{};Да", "may say who has left"),
        ("Приказ об увольнении.Дата\n{};31.01.2021", "may say who has left"),
        ("Дата окончания договора\n{};31.01.2021", "A contract can be renewed"),
        ("Дата окончания (испытательный срок)\n{};31.01.2021", "A contract can be renewed"),
    ],
)
def test_a_column_that_may_or_may_not_say_so_is_asked_about(agency, zoya, more, cause):
    assert cause in sent(agency, f"ФИО;Телефон;{more.format(f'{NAME};{ZOYA}')}").json()["detail"]


@pytest.mark.parametrize(
    ("more", "right"),
    [
        ("Штатный\n{};Нет", {"same": 1}),
        ("Уволен\n{};Ложь", {"same": 1}),
        ("Уволен;Дата увольнения\n{};Нет;", {"same": 1}),
        ("Дата окончания договора;Дата увольнения\n{};31.01.2021;", {"same": 1}),
        ("Причина увольнения;Дата окончания договора\n{};;31.01.2021", {"conflicts": [2]}),
        ("Причина увольнения;Дата окончания договора\n{};ст. 79;31.01.2021", {"dismissed": [2]}),
        ("Статус пользователя\n{};Деактивирован", {"badRows": [2]}),
        ("Учетная запись\n{};Заблокирована", {"badRows": [2]}),
        ("Активен;Уволен\n{};Нет;31.12.2049", {"dismissed": [2]}),
        ("Подразделения\n{};«Центр»", {"same": 1}),
    ],
)
def test_what_other_columns_say(agency, zoya, more, right):
    assert found(agency, f"ФИО;Телефон;{more.format(f'{NAME};{ZOYA}')}") == right


def test_a_column_that_was_empty_is_asked_about_once_it_has_answers(agency, zoya):
    content = f"ФИО;Телефон;Заблокирован в CRM\n{NAME};{ZOYA};"
    previewed(agency, content).press()
    assert "may say who has left" in sent(agency, content + "Да").json()["detail"]
    previewed(agency, content + "Да", column_2="has_left").press()
    assert outcomes() == ["Dismissed"]


@pytest.mark.parametrize(
    ("above", "titles", "office"),
    [
        ("Подразделение", "Отдел активных продаж", "Отдел активных продаж"),
        ("Подразделение", "Офис Углич;;1,5", "Офис Углич"),
        ("Подразделение;;Количество", "Центр (1);;1", "Центр"),
        ("Подразделение", "<Не указано>", None),
        ("Подразделение\nДолжность", "Юг\nАгент\nКим Ия;5\nЮрист", "Юг"),
    ],
)
def test_each_group_ends_the_one_before(above, titles, office):
    first = "Север\nАгент" if "Должность" in above else "Север"
    rows = rows_of(
        f"{above}\nСотрудник;Таб. номер;Ставок\n{first}\nЛипин Илья;3\n{titles}\n{NAME};11"
    )
    people = [row for row in rows if row.outcome != "PassedOver"]
    assert [row.outcome for row in people] == [""] * len(people)
    assert (people[0].card["office"], people[-1].card.get("office")) == ("Север", office)


def test_a_like_name_beside_someone_at_work_is_a_conflict(agency):
    previewed(agency, HEADER + "Петрова Марина Ивановна;;;;;01.03.2021;;").press()
    assert found(agency, f"{HEADER}Петрова Карина Ивановна;{ZOYA};;;;01.03.2021;;") == {
        "conflicts": [2]
    }


def test_the_command_skips_a_leavers_second_job_and_closes_no_office_with_staff(agency, tmp_path):
    lines = f"{NAME};{ZOYA};3;Юг;Агент;14.02.2020;10.11.2026;ст. 80\n"
    lines += f"{NAME} (совм.);{ZOYA};31;Юг;Агент;14.02.2021;10.11.2026;ст. 80\n"
    by_command(agency, tmp_path, f"{HEADER}{lines}Ким Ия;;4;Юг;Бухгалтер;14.02.2020;;".encode())
    assert (Card.objects.get().personnel_number, agency.offices.get().is_closed) == ("3", False)


def test_a_column_that_an_earlier_release_could_not_read_is_read_now(agency, zoya):
    content = (SAMPLES / "comparison/not-active.csv").read_bytes()
    previewed(agency, content, column_2="skip")
    assert "dismissed" not in found(agency, content)
    memory = ImportMemory.objects.get()
    del memory.layouts[0]["knows_all_roles"]
    memory.save()

    assert found(agency, content)["dismissed"] == [2]


@pytest.mark.parametrize(
    ("row", "right", "is_ticked"),
    [
        ("{N};8 999 555-01-01, 8 916 555-00-00;;;;;10.11.2026;", {"dismissed": [2]}, True),
        ("{N};555-01;11;;;;10.11.2026;", {"dismissed": [2]}, True),
        ("{N};7,999E+10;11;;;;;", {"same": 1}, False),
        ("{N};{Z};11;;;;#REF!;", {"dismissed": [2]}, False),
        ("{N};{Z};11;;;31.02.2020;10.11.2026;", {"dismissed": [2]}, False),
        ("{N} (ув.);{Z};;;;;;", {"dismissed": [2]}, True),
        ("{N};{Z};31;Север;Юрист;01.06.2023;10.11.2026;", {"dismissed": [2]}, False),
        ("{N} (внутр. совм.);{Z};31;Север;Юрист;01.06.2023;;", {"passedOver": [2]}, False),
        (
            "{N};{Z};11;;;;;\n{N} (совм.);;31;;;01.06.2023;10.11.2026;",
            {"passedOver": [3], "same": 1},
            False,
        ),
        ("{N};{Z};11;;;;;\n{N};{Z};31;Север;Юрист;;;", {"passedOver": [3], "same": 1}, False),
        (
            "{N};{Z};31;Север;Юрист;01.06.2023;;\n{N} (осн.);{Z};11;;;14.02.2020;10.11.2026;",
            {"passedOver": [2], "dismissed": [3]},
            False,
        ),
        (
            "{N} (подработка);{Z};31;;;;;\n{N} [осн.];{Z};11;;;;;",
            {"passedOver": [2], "same": 1},
            False,
        ),
        (
            "{N};;31;Север;;;;\n{N} (осн., 0,5 ст.);{Z};11;;;;;",
            {"passedOver": [2], "same": 1},
            False,
        ),
        ("{N} (внутр. совм-во);{Z};;Север;Юрист;01.06.2023;10.11.2026;", {"dismissed": [2]}, False),
        ("{N} (внутр. совм.);{Z};;Север;Юрист;01.06.2023;;", {"passedOver": [2]}, False),
        ("{N};8 999 555-01-01 8 916 555-00-00;;;;;10.11.2026;", {"dismissed": [2]}, True),
        ("Лунина Зоя;{Z};;;;;10.11.2026;", {"dismissed": [2]}, False),
        ("Лунина;{Z};11;;;;;", {"same": 1}, False),
        ("Лунина Вера Павловна;{Z};11;;;;;", {"conflicts": [2]}, False),
        ("Лунина Зоя Павловна;{Z};11;;;;;", {"changed": [2]}, False),
    ],
)
def test_whom_a_row_is_about(agency, zoya, row, right, is_ticked):
    content = HEADER + row.format(N=NAME, Z=ZOYA)
    assert found(agency, content) == right
    assert ticked(previewed(agency, content).text) == is_ticked


@pytest.mark.parametrize(
    "none",
    [
        "01.01.0001 0:00:00",
        "00.00.0000",
        "0000-00-00",
        "31.12.3999",
        "30.12.1899",
        "0",
        "NULL",
        "01.01.01",
        "1/1/0001 12:00:00 AM",
        "<Пустая дата>",
    ],
)
def test_a_date_that_stands_for_none(none):
    [row] = rows_of(f"ФИО;Телефон;Принят;Уволен\n{NAME};{ZOYA};{none};{none}")
    assert (row.outcome, row.is_leaver, row.first_day) == ("", False, None)


@pytest.mark.parametrize(
    "above",
    [
        'Отбор:;Дата увольнения Не заполнено\n;Подразделение Равно "Центр"',
        "Штатные сотрудники\nОтбор: Уволен Равно Нет",
        "Параметры:;Дата;Сотрудник",
        'Отбор:;Организация Равно "Дом" И\n;Дата увольнения Не заполнено',
        "Показывать уволенных: Нет",
    ],
)
def test_a_reports_own_settings_are_not_its_headings(above):
    [row] = rows_of(f"{above}\nСотрудник;Табельный номер;Дата увольнения\n{NAME};11;")
    assert (row.outcome, row.full_name, row.personnel_number, row.is_leaver) == (
        "",
        NAME,
        "11",
        False,
    )


def test_a_heading_may_be_the_path_to_its_field():
    right = {
        "Сотрудник.Физическое лицо.Дата рождения": "other_date",
        "Сотрудник.Текущее подразделение.Наименование": "office",
        "Сотрудник.Наименование": "full_name",
        "Сотрудник.Физическое лицо": "full_name",
        "Сотрудник, Телефон мобильный": "phone",
        "Ф.И.О.": "full_name",
        "Подразделение.Руководитель.ФИО": None,
    }
    assert {heading: headings.role(heading) for heading in right} == right


def test_reasons_as_the_labour_code_has_them():
    right = {
        "п. 3 ч. 1 ст. 77 ТК РФ": "SelfLeave",
        "ст.80 ТК": "SelfLeave",
        "ч. 4 ст. 71": "SelfLeave",
        "По собственному желанию в связи с переездом": "SelfLeave",
        "Собственное желание (ст. 71)": "SelfLeave",
        "пункт третий части первой статьи 77": "SelfLeave",
        "Соглашение сторон": "ByAgreement",
        "Пункт 1 части первой статьи 77 Трудового кодекса": "ByAgreement",
        "пп. «а» п. 6 ч. 1 ст. 81": "ExcludedByAgency",
        "ч. 1 ст. 71 ТК РФ": "ExcludedByAgency",
        "Сокращение численности или штата": "ExcludedByAgency",
        "ст. 77 п. 2": "Left",
        "Истечение срока трудового договора": "Left",
        "не по собственному желанию": None,
        "ст. 77": None,
        "Ушёл к конкуренту": None,
    }
    assert {words: grounds.of(words) for words in right} == right


@pytest.mark.parametrize("has_signed_in", [True, False])
def test_someone_who_left_before_they_came_into_pin_is_dismissed_and_not_ticked(
    agency, office, has_signed_in
):
    card = make.employee(agency, full_name=NAME, phone=ZOYA)
    has_signed_in and make.sign_in_as(agency, card)
    lines = f"{NAME};{ZOYA};;;;14.02.2020;10.11.2026;"
    answer = compared(agency, lines)
    assert (groups(answer), answer["dismissed"][0]["inDoubt"]) == ({"dismissed": [2]}, True)
    tab = previewed(agency, HEADER + lines)
    assert (ticked(tab.text), "before they came into PIN" in tab.text) == (0, True)

    address = tab.address.replace("preview", "terminate")
    Tab(office, f"{address}?id={card.membership_id or card.id}").press()

    assert Card.objects.get().days(agency.zone) == (date(2020, 2, 14), date(2026, 11, 10))


def test_a_result_that_is_opened_later_names_only_those_whom_it_still_concerns(agency, office):
    gone = staff_of(agency, "Яшмин Фёдор", "9")
    tab = previewed(agency, f"{HEADER}{NAME};{ZOYA};;;;;;\nЯшмин Фёдор;;9;;;;10.11.2026;")
    assert "1 person who works here is dismissed" in tab.press()

    invitation = Invitation.objects.get(phone=ZOYA)
    join.accept_invitation(actor=make.UserFactory(phone=ZOYA), invitation_id=invitation.id)
    make.hire(agency), make.dismiss(agency, gone)

    page = office.get(tab.address).text
    assert [words in page for words in ("absent from", "ismissed in the file", "checkbox")] == [
        False
    ] * 3


def test_someone_who_was_spared_is_not_ticked_again(agency, office):
    busy, _spared = staff_of(agency, "Яшмин Фёдор", "9"), staff_of(agency, "Липин Илья", "3")
    make.open_deal(agency, busy)
    tab = previewed(agency, f"{HEADER}Яшмин Фёдор;;9;;;;10.11.2026;\nЛипин Илья;;3;;;;10.11.2026;")
    assert ticked(tab.text) == 2
    address = tab.address.replace("preview", "terminate")
    terminating = Tab(office, f"{address}?id={make.membership_of(busy, agency).id}")
    back = office.get(terminating.address).context["back_url"]
    assert ticked(office.get(back).text) == 1

    assert "Яшмин Фёдор: " in terminating.press()

    page = office.get(tab.address).text
    assert (ticked(page), '"Яшмин Фёдор" checked>' in page) == (1, True)


@pytest.mark.parametrize(
    ("first", "again"),
    [("Яшмин Фёдор", "Яшмен Фёдор"), (NAME, NAME[:-1]), ("Ким Анна", "Кин Анна")],
)
def test_a_corrected_name_with_the_same_dates_is_offered_as_the_same_person(agency, first, again):
    line = "{};;;;;01.03.2019;01.03.2020;\n".format
    previewed(agency, HEADER + line(first)).press()
    assert found(agency, HEADER + line(first) + line(again)) == {"history": [3], "same": 1}

    tab = previewed(agency, HEADER + line(again))
    assert f"{first} → {again}" in tab.text
    tab.press()

    assert Card.objects.get().full_name == again


def test_a_last_day_that_is_to_come_is_offered_to_be_scheduled(agency, zoya, office):
    last = timezone.localdate(timezone=agency.zone) + timedelta(days=10)
    content = f"{HEADER}{NAME};{ZOYA};;;;;{last:%d.%m.%Y};ст. 80"
    assert found(agency, content) == {"leaving": [2], "same": 1}
    address = url("terminate", agency.id, make.membership_of(zoya, agency).id, last_day=last)
    assert address in previewed(agency, content).text

    Tab(office, address).press()

    due = make.membership_of(zoya, agency).terminations.get().effective_at
    assert due == datetime.combine(last, time(23, 59), agency.zone)
    assert found(agency, content) == {"same": 1}


@pytest.mark.slow
@pytest.mark.parametrize(
    "size", [{"width": 1440, "height": 900}, PHONE["viewport"]], ids=["desk", "phone"]
)
def test_a_long_preview_leads_with_its_decisions_and_keeps_confirm_in_view(
    agency, zoya, size, browse
):
    lines = [f"Агент {n} Новый;+7996{n:07};;;;;;" for n in range(200)]
    tab = previewed(agency, HEADER + "\n".join([*lines, f"{NAME};{ZOYA};;;;;10.11.2026;"]))
    page = browse(tab.address, session=signed_in(agency.head), viewport=size)

    expect(page.get_by_role("button", name="Confirm the import")).to_be_in_viewport()
    assert page.evaluate("document.body.scrollHeight") < 2 * size["height"]
    assert obstacles(page) == []
    expect(page.get_by_text("Агент 7 Новый")).to_be_hidden()
    page.get_by_text("In the file, not here: 200").click()
    expect(page.get_by_text("Агент 7 Новый")).to_be_visible()
    expect(page.get_by_role("button", name="Confirm the import")).to_be_in_viewport()
