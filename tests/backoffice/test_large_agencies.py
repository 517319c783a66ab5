"""Where a page takes another way because the agency is large, it finds the same."""

import pytest

from consumers.crm import backoffice as crm
from memberships import queries
from memberships.access import rights_of
from memberships.backoffice.base import forms
from memberships.backoffice.base.components import url
from memberships.queries import searching
from tests.support.factories import AgencyFactory, hire, open_deal, write_card
from tests.support.sign_in import signed_in


@pytest.mark.parametrize("few", [0, 1, 200])
def test_a_search_finds_the_same_cards_however_many_match(agency, monkeypatch, few):
    monkeypatch.setattr(searching, "_FEW", few)
    for name in ("Ольга Ёлкина", "Ольга Ким", "Пётр Ольгин"):
        hire(agency, full_name=name)
    hire(AgencyFactory(), full_name="Ольга Чужая")

    def found(text):
        return sorted(
            row.card.full_name
            for row in queries.roster(rights_of(agency.head, agency.id), search=text)
        )

    assert found("ОЛЬГА") == ["Ольга Ёлкина", "Ольга Ким"]
    assert found("елк о.") == ["Ольга Ёлкина"]
    assert found("ольг пе") == ["Пётр Ольгин"]
    assert found("чужая") == []


def test_each_office_is_offered_once(agency):
    for office in ("Юг", "Север", "Юг", ""):
        write_card(agency, hire(agency), office=office)
    write_card(other := AgencyFactory(), hire(other), office="Запад")

    assert list(map(str, queries.offices(rights_of(agency.head, agency.id)))) == ["Север", "Юг"]


def test_with_much_work_the_executor_is_searched_for(agency, head, monkeypatch):
    monkeypatch.setattr(crm, "COUNT_AHEAD", 1)
    monkeypatch.setattr(forms, "_LISTED", 1)
    first, second = hire(agency, full_name="Анна"), hire(agency, full_name="Борис")
    open_deal(agency, first, "Студия")
    open_deal(agency, second, "Гараж")

    page = signed_in(head).get(url("work", agency.id, executor=first.id)).text

    assert "pin/picker.js" in page
    assert f'value="{first.id}" selected' in page
    assert "Студия" in page
    assert "Гараж" not in page
    assert "Борис" not in page
