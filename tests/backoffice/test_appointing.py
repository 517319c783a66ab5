"""The pages that make someone a head, or take that away, say who and what is concerned."""

import pytest
from django.core.management import call_command

from consumers.webhooks import operations as webhooks
from memberships.auth import agency_keys
from memberships.backoffice.base.components import url
from memberships.operations import companies
from memberships.operations.closing import close_company
from tests.support.factories import UserFactory, hire, membership_of, pause, promote
from tests.support.forms import Tab
from tests.support.pipeline import MEMBERSHIPS
from tests.support.sign_in import signed_in

STOPS = "these stop, and do not start again: the key “1C”, the webhook “example.com”."


@pytest.fixture
def maker(agency):
    promote(agency, user := hire(agency))
    own = {"actor": user, "company_id": agency.id}
    agency_keys.issue(**own, name="1C", can_write=True)
    webhooks.add(**own, url="https://example.com/", wanted=[MEMBERSHIPS])
    return user


def manager_role(user):
    return user.roles.exclude(role="agent").get().role


@pytest.mark.parametrize("is_paused", [False, True])
def test_changing_a_role_opens_at_the_present_one(agency, office, maker, is_paused):
    if is_paused:
        pause(agency, maker)
    address = url("appoint", agency.id, user_id=maker.id)
    tab = Tab(office, address)
    assert tab.values["user_id"] == str(maker.id)
    assert STOPS in tab.text

    tab.press()
    assert manager_role(maker) == "agency_head"
    Tab(office, address).press(role="agency_admin")
    assert manager_role(maker) == "agency_admin"


def test_every_way_to_demote_a_head_warns_of_their_keys_and_webhooks(agency, office, maker):
    assert STOPS in Tab(office, url("appoint", agency.id)).press(user_id=maker.id)
    assert manager_role(maker) == "agency_head"
    assert STOPS in office.get(url("remove_manager", agency.id, maker.id)).text
    assert STOPS in office.get(url("terminate", agency.id, membership_of(maker, agency).id)).text


@pytest.mark.parametrize("is_new", [True, False])
def test_a_number_that_is_someone_elses_needs_a_second_press(agency, operator, sms, is_new):
    stranger = UserFactory(full_name="Пётр Чужой")
    companies.suspend_company(actor=operator, company_id=agency.id)
    close_company(actor=operator, company_id=agency.id)
    address = url("create_agency") if is_new else url("reopen_agency", agency.id)
    tab = Tab(signed_in(operator), address)

    said = tab.press(name="Дом", head_phone=stranger.phone, head_name="Анна Своя")
    assert "belongs to the account of Пётр Чужой" in said
    assert not stranger.roles.exclude(company=None).exists()
    tab.press()
    assert manager_role(stranger) == "agency_head"


def test_the_command_says_whose_number_it_was(capsys):
    stranger = UserFactory(full_name="Пётр Чужой")
    call_command("create_agency", name="Дом", head_phone=stranger.phone, head_name="Анна Своя")
    assert "already had an account, named “Пётр Чужой”" in capsys.readouterr().err
