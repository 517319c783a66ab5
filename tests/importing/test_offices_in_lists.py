"""A list's name for an office need not be PIN's."""

from importlib import import_module

import pytest
from django.apps import apps

from memberships.errors import ValidationFailed
from memberships.models import Card, Office, Posting
from memberships.operations import offices
from tests.support import factories as make
from tests.support.api import Api, ok
from tests.support.comparing import HEADER, compared, groups, staff_of
from tests.support.import_pages import outcomes, previewed
from tests.support.saved_files import bad_rows, retyped

LINE = "Яшмин Фёдор;;9;{};;;;\n".format


@pytest.fixture
def fyodor(agency):
    return staff_of(agency, "Яшмин Фёдор", "9", office="Центр")


def rename(agency, old, new):
    office_id = agency.offices.get(name=old).id
    offices.change_office(actor=agency.head, company_id=agency.id, office_id=office_id, name=new)


def merge(agency, gone, kept):
    ids = {
        "office_id": agency.offices.get(name=gone).id,
        "into_id": make.add_office(agency, kept).id,
    }
    offices.merge_offices(actor=agency.head, company_id=agency.id, **ids)


@pytest.mark.parametrize("name", ["Центр", "Главный", "Центральный", "Цeнтp", "ЦEHTP"])
def test_a_former_name_or_a_look_alike_makes_no_office_and_moves_nobody(agency, fyodor, name):
    rename(agency, "Центр", "Главный"), merge(agency, "Главный", "Центральный")
    path = f"companies/{agency.id}/cards/{fyodor.cards.get().id}"

    previewed(agency, HEADER + LINE(name)).press()
    ok(Api(agency.head).patch(path, {"office": name}))

    assert outcomes() == ["Unchanged"]
    assert (Office.objects.get().name, Posting.objects.count()) == ("Центральный", 1)


def test_a_new_office_may_take_a_former_name_but_not_a_look_alike(agency, fyodor):
    rename(agency, "Центр", "Главный")
    make.add_office(agency, "Центр")
    assert groups(compared(agency, LINE("Центр"))) == {"changed": [2]}
    with pytest.raises(ValidationFailed, match="exists already"):
        offices.add_office(actor=agency.head, company_id=agency.id, name="Цeнтp")


def test_the_names_from_before_this_release_are_recalled_from_the_log(agency, fyodor):
    rename(agency, "Центр", "Главный"), merge(agency, "Главный", "Центральный")
    Office.objects.update(former_names=[])
    import_module("memberships.migrations.0042_former_office_names").recall_former_names(apps, None)
    assert Office.objects.get().former_names == ["Центр", "Главный"]


def test_the_preview_maps_a_new_name_to_an_office(agency, fyodor):
    content = HEADER + LINE("ОП Центральное") + "Липин Илья;;3;Юг;;;;"
    previewed(agency, content).press(office_0=Office.objects.get().id)

    assert outcomes() == ["Unchanged", "Added"]
    assert sorted(Card.objects.values_list("office_name", flat=True)) == ["Центр", "Юг"]
    assert "There is no office" not in previewed(agency, content).text


def test_the_default_office_moves_nobody_even_by_a_row_that_comes_back(agency, fyodor):
    make.add_office(agency, "Юг"), staff_of(agency, "Липин Илья", "3")
    moved = staff_of(agency, "Кедрова Нина", "4", office="Центр")
    content = f"{HEADER}{LINE('')}Липин Илья;;3;;;;;\nКедрова Нина;;4;;;31.02.2020;;"
    (tab := previewed(agency, content, office="Юг")).press()
    previewed(agency, retyped(bad_rows(tab), "31.02.", "01.02.")).press()

    assert str(moved.cards.get().started_on) == "2020-02-01"
    placed = Card.objects.order_by("full_name").values_list("office_name", flat=True)
    assert list(placed) == ["Центр", "Юг", "Центр"]


def test_an_office_that_only_leavers_name_is_made_closed(agency):
    past = "01.03.2019;01.03.2020;"
    lines = f"Яшмин Фёдор;;9;Старый;;{past}\nЛипин Илья;;3;Юг;;{past}\nКедрова Нина;;4;Юг;;;;"
    previewed(agency, HEADER + lines).press()
    assert dict(Office.objects.values_list("name", "is_closed")) == {"Старый": True, "Юг": False}
