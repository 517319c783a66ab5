"""Lists of users as systems really export them."""

import io

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from consumers.systems.models import Draft
from consumers.systems.user_lists import UserList
from memberships.backoffice.base.components import url
from memberships.errors import ValidationFailed
from tests.support.api import Api, ok
from tests.support.forms import Tab
from tests.support.saved_files import SAVED_AS
from tests.support.systems import bring, findings

BITRIX = """ID;Активность;Имя;Фамилия;E-Mail;Мобильный телефон;Дата регистрации
1;Да;Зоя;Ветлугина;zoya@example.com;+7 999 555-01-01;14.02.2020
2;Нет;Фёдор;Яшмин;fyodor@example.com;;01.03.2021
3;Да;Илья;Липин;;;01.03.2021
"""


def read(content):
    listed = UserList.of(content.encode() if isinstance(content, str) else content, {})
    return [(user.login, user.is_active) for user in listed.users()]


@pytest.mark.parametrize("saved_as", SAVED_AS)
def test_a_list_is_read_however_it_is_saved(saved_as):
    right = [("zoya@example.com", True), ("fyodor@example.com", False), ("Липин Илья", True)]
    assert read(SAVED_AS[saved_as](BITRIX)) == right


@pytest.mark.parametrize(
    "content",
    [
        "Логин;Статус\na1;Приглашён\nb2;Заблокирован",
        "Username,Status\na1,Active\nb2,Suspended",
        "Пользователи\nЛогин;Уволен\na1;Нет\nb2;Да\nИтого;2",
        "Логин;Заблокирован\na1;\nb2;✔",
        "Логин;Активен\na1;\nb2;0",
        "Логин;Дата увольнения;Активен\na1;01.03.2020;Да\nb2;;Нет",
    ],
)
def test_an_account_is_active_unless_its_row_plainly_says_that_it_is_not(content):
    assert read(content) == [("a1", True), ("b2", False)]


@pytest.mark.parametrize("top", ["", "E-mail\n", "Логин\n"])
def test_one_column_is_of_logins(top):
    assert read(f"{top}a1@example.com\nb2@example.com") == [
        ("a1@example.com", True),
        ("b2@example.com", True),
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("Логин;ФИО\na;А Б\n#REF!;В Г", "Row 3"),
        ("Логин;ФИО", "no rows"),
        ("Логин\n" + "x" * 300, "at most 254"),
    ],
)
def test_a_list_that_cannot_be_read_whole_is_refused(content, cause):
    with pytest.raises(ValidationFailed, match=cause):
        read(content)


def test_the_columns_are_asked_once(agency, crm, office):
    def brought(answer):
        tab = Tab(office, url("bring_users", agency.id, crm.id))
        content = f"Кто;ФИО;Вход разрешён\nzoya;Ветлугина Зоя;{answer}".encode()
        tab.press(file=SimpleUploadedFile("users", content))
        return tab

    assert "“CRM” is checked" in brought("Да").press(column_0="login", column_2="is_active")
    assert (findings(agency), Draft.objects.count()) == ({"zoya": "InUse"}, 0)
    assert "Newly confirmed as closed: 1" in brought("Нет").text
    assert findings(agency) == {"zoya": "Closed"}


@pytest.mark.parametrize("logins", ["a", "x\ny"])
def test_a_list_that_lacks_most_accounts_changes_nothing_until_a_manager_says(
    agency, crm, office, logins
):
    bring(agency, crm, "zoya\na\nb\nc", "Логин\n")
    before, path = findings(agency), f"companies/{agency.id}/systems/{crm.id}"

    answer = ok(
        Api(agency.head).upload(f"{path}/check", io.BytesIO(f"Логин\n{logins}".encode())), 202
    )

    assert ("lacks most" in answer["problem"], findings(agency)) == (True, before)
    assert url("check_users", agency.id, crm.id) in office.get(url("home", agency.id)).text
    tab = Tab(office, url("check_users", agency.id, crm.id))
    assert "most of the accounts that were active" in tab.text
    tab.press()
    assert (findings(agency)["zoya"], ok(Api(agency.head).get(path))["problem"]) == ("Closed", None)


@pytest.mark.parametrize(
    ("content", "right"),
    [
        ("Логин;Статус;Активен\nzoya;Уволен;Да", [("zoya", True)]),
        ("ivan\nzoya\nmail\ntotal", [(each, True) for each in ("ivan", "zoya", "mail", "total")]),
        (
            "ФИО;E-Mail;Внутренний телефон\nЛипин Илья;i@example.com;101\n"
            "Кедров Олег;o@example.com;101",
            [("i@example.com", True), ("o@example.com", True)],
        ),
        (
            "ФИО;Внутренний телефон\nЛипин Илья;101\nКедров Олег;101\nВязов Пётр;102",
            [("Липин Илья (101)", True), ("Кедров Олег (101)", True), ("102", True)],
        ),
        (
            "First Name [Required],Last Name [Required],Email Address [Required],Status [READ ONLY]"
            "\nЗоя,Ветлугина,z@example.com,Suspended",
            [("z@example.com", False)],
        ),
    ],
)
def test_no_open_account_is_lost_in_the_reading(content, right):
    assert read(content) == right


def test_a_row_that_names_nobody_refuses_the_list():
    with pytest.raises(ValidationFailed, match="Row 3: It has no login"):
        read("ID;Логин;Активен\n1;zoya;Да\n2;;Да")


def test_a_list_that_has_everyone_switched_off_is_doubted(agency, crm):
    bring(agency, crm, "".join(f"u{n};;;Да\n" for n in range(9)))
    assert bring(agency, crm, "".join(f"u{n};;;Нет\n" for n in range(9))) is None
