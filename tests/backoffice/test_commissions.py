from datetime import timedelta
from decimal import Decimal

import pytest
from django.core.exceptions import ValidationError
from django.utils import timezone, translation

from consumers.rewards import operations as rewards
from consumers.rewards.backoffice.fields import AmountField
from memberships.backoffice.base.components import url
from memberships.lib.formats import money
from memberships.operations import erase
from tests.support.factories import AgencyFactory, dismiss, hire, win_deal
from tests.support.forms import Tab
from tests.support.isolation import text_of


@pytest.fixture
def deals(agency, agent, pipeline):
    """The agent is overpaid by 200 for one, and is owed 5,000 for another."""
    won = [win_deal(agency, agent, "1200", "Студия"), win_deal(agency, agent, "5000", "Гараж")]
    win_deal(other := AgencyFactory(), hire(other), title="Студия")
    pipeline.drain()
    ids = {"actor": agency.head, "company_id": agency.id, "commission_id": won[0].id}
    rewards.pay_commission(**ids)
    rewards.adjust_commission(**ids, amount=Decimal(-200), note="Опечатка")
    return won


@pytest.mark.parametrize("language", ["en", "ru"])
def test_a_field_takes_what_either_language_prints(language):
    with translation.override(language):
        typed = [money(Decimal("200000.5")), "200,000.50", "200 000,50", "200000.5", "200000,5"]
        assert {AmountField("").clean(each) for each in typed} == {Decimal("200000.50")}


def test_a_comma_before_three_digits_is_never_guessed_at():
    assert AmountField("").clean("200,000") == 200_000
    with translation.override("ru"), pytest.raises(ValidationError):
        AmountField("").clean("200,000")
    with pytest.raises(ValidationError):
        AmountField("").clean("0,500")


def test_amounts_name_their_currency_in_the_log_too(office, agency, deals, settings):
    assert "marked 1,200.00\xa0RUB for" in office.get(url("audit_log", agency.id)).text
    with translation.override("ru"):
        assert money(Decimal(1_200_000)) == "1\xa0200\xa0000,00\xa0₽"
        settings.PIN_CURRENCY = "USD"
        assert money(Decimal(1)) == "1,00\xa0$"


def test_the_statement_is_exported_with_its_balances(office, agency, agent, deals):
    def exported(**period):
        file = office.get(url("statement", agency.id, agent.id, export="csv", **period))
        return [line.split(";") for line in file.getvalue().decode("utf-8-sig").splitlines()]

    today = timezone.localdate(timezone=agency.zone)
    assert [row[1:] for row in exported()] == [
        ["Deal", "What happened", "Note", "Amount, RUB", "Balance, RUB"],
        ["", "Opening balance", "", "", "0,00"],
        ["Студия", "Deal won", "", "1200,00", "1200,00"],
        ["Гараж", "Deal won", "", "5000,00", "6200,00"],
        ["Студия", "Payment", "", "-1200,00", "5000,00"],
        ["Студия", "Adjustment", "Опечатка", "-200,00", "4800,00"],
        ["", "Closing balance", "", "", "4800,00"],
    ]
    assert exported()[2][0].startswith(f"{today:%d.%m.%Y} ")
    later = today + timedelta(2)
    assert [(row[0], row[-1]) for row in exported(since=later, until=later)[1:]] == [
        (f"{later:%d.%m.%Y}", "4800,00")
    ] * 2
    assert "<v>4800" in text_of(office.get(url("statement", agency.id, agent.id, export="xlsx")))


def test_balances_are_exported(office, agency, agent, deals):
    lines = text_of(office.get(url("balances", agency.id, export="csv"))).splitlines()
    assert lines[1:] == [f"{agent};2;6000,00;1200,00;4800,00"]
    assert "<v>2</v>" in text_of(office.get(url("balances", agency.id, export="xlsx")))


@pytest.mark.parametrize("page", ["commissions", "balances"])
def test_the_agencys_totals_are_shown_and_amounts_are_aligned(office, agency, deals, page):
    shown = office.get(url(page, agency.id))
    sums = [amount.removesuffix("\xa0RUB") for _label, amount in shown.context["figures"]]
    assert sums == ["6,000.00", "1,200.00", "4,800.00"]
    assert 'class="field-earned_sum pin-amount"' in shown.text


def test_commissions_are_found_by_deal_and_an_agents_filter_is_shown(office, agency, agent, deals):
    found = office.get(url("commissions", agency.id, q="студ")).context["cl"].result_list
    assert [row.id for row in found] == [deals[0].id]
    text = office.get(url("commissions", agency.id, agent=agent.id)).text
    assert f"Only the commissions of {agent} are shown." in text


def test_paying_warns_of_an_overpayment_on_another_deal(office, agency, agent, deals):
    warning = f"{agent} was overpaid by 200.00\xa0RUB for “Студия”"
    assert warning in Tab(office, url("pay", agency.id, deals[1].id)).text
    assert warning in Tab(office, url("pay_many", agency.id, id=deals[1].id)).text


def test_the_refusal_to_erase_names_the_agency_and_the_sum(agency, agent, deals):
    dismiss(agency, agent)
    assert f"{agency.name}, 4,800.00\xa0RUB" in erase.obstacle(agent, must_wait=False)
