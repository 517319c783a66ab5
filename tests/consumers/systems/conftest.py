from datetime import date

import pytest

from tests.support import factories as make
from tests.support.systems import add_system, bring


@pytest.fixture
def zoya(agency):
    card = {"started_on": date(2020, 2, 14), "personnel_number": "11", "office": "Центр"}
    return make.hire(agency, card=card, full_name="Ветлугина Зоя", phone="+79995550101")


@pytest.fixture
def crm(agency, zoya):
    """Zoya has an account in it."""
    system = add_system(agency, url="https://crm.example.com/")
    bring(agency, system, "zoya;Ветлугина Зоя;8 999 555-01-01;Да")
    return system
