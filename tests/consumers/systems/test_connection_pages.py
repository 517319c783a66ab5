"""Connecting a system as a head does."""

import pytest

from memberships.backoffice.base.components import url
from tests.support import factories as make
from tests.support.forms import Tab
from tests.support.systems import a_handover, add_system, connect, settle


def test_a_connection_is_tested_and_watches_before_it_closes(
    bitrix, agency, zoya, office, pipeline
):
    hers, bitrix.scopes = bitrix.add("zoya@example.com", "Ветлугина Зоя"), ["user"]
    manual, tab = add_system(agency, "Bitrix24"), Tab(office, url("connect", agency.id))
    assert "whole address" in tab.press(secret="portal.example.com")
    assert "portal.example.com" not in tab.text
    assert "PIN is testing it" in tab.press(secret=bitrix.connection["secret"])

    settle(pipeline), make.dismiss(agency, zoya), settle(pipeline)
    page = office.get(url("connection", agency.id, manual.id)).text
    assert all(each in page for each in ("“CRM (crm)”", "PIN would close: 1", "only watches"))
    assert (bitrix.is_active(hers), bitrix.secret in page) == (True, False)

    Tab(office, url("start_closing", agency.id, manual.id)).press(), settle(pipeline)
    assert not bitrix.is_active(hers)


def test_a_wrong_secret_is_said_on_the_connections_page_and_on_home(bitrix, agency, office):
    bitrix.secret = "another"
    system = connect(agency, bitrix)
    for address in (url("connection", agency.id, system.id), url("home", agency.id)):
        assert "rejects the secret" in office.get(address).text


def test_the_pages_of_an_exit_say_what_pin_does_and_that_a_system_is_down(
    yandex, agency, zoya, office, pipeline
):
    yandex.add("zoya@example.com"), connect(agency, yandex)
    period = make.membership_of(zoya, agency)
    said = "PIN itself closes these accounts, and checks that they are closed: CRM (zoya@"
    assert said in office.get(url("terminate", agency.id, period.id)).text
    yandex.interfere = lambda request: (503, {})
    make.dismiss(agency, zoya), settle(pipeline)
    for address in (url("exit", agency.id, period.id), url("home", agency.id)):
        assert "does not answer" in office.get(address).text


@pytest.mark.parametrize(("host", "warns"), [("portal.invalid", False), ("other.invalid", True)])
def test_a_new_address_warns_of_an_unfinished_handover(agency, office, host, warns):
    make.end_card(agency, card := make.employee(agency))
    system = a_handover(agency, card).account.system
    tab = Tab(office, url("reconnect", agency.id, system.id))
    assert ("ends unfinished" in tab.press(secret=f"https://{host}/rest/1/new/")) == warns
