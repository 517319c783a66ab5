from datetime import date

import pytest

from pin_identity.local.scim import ScimServer
from tests.support import factories as make
from tests.support.outside.bitrix24 import Bitrix24
from tests.support.outside.scim import Scim2Server
from tests.support.outside.yandex360 import Yandex360
from tests.support.systems import add_system, bring


@pytest.fixture
def zoya(agency):
    card = {"started_on": date(2020, 2, 14), "personnel_number": "11", "office": "Центр"}
    card["email"] = "zoya@example.com"
    return make.hire(agency, card=card, full_name="Ветлугина Зоя", phone="+79995550101")


@pytest.fixture
def crm(agency, zoya):
    """Zoya has an account in it."""
    system = add_system(agency, url="https://crm.example.com/")
    bring(agency, system, "zoya;Ветлугина Зоя;8 999 555-01-01;Да")
    return system


@pytest.fixture
def _loopback(settings):
    settings.PIN_WEBHOOK_PRIVATE_HOSTS = ["127.0.0.1"]


@pytest.fixture(scope="session")
def scim_server(tmp_path_factory):
    server = ScimServer(tmp_path_factory.mktemp("scim") / "log")
    server.start()
    yield server
    server.stop()


@pytest.fixture
def scim(scim_server, _loopback):
    with Scim2Server(scim_server) as outside:
        yield outside


@pytest.fixture
def bitrix(_loopback):
    with Bitrix24() as outside:
        yield outside


@pytest.fixture
def yandex(_loopback):
    with Yandex360() as outside:
        yield outside
