"""A card with no account stays one person's, through changed numbers and corrections."""

from datetime import date, timedelta

import pytest
from django.utils import timezone

from memberships.backoffice.base.components import url
from memberships.errors import AskedTooSoon, PermissionDenied, ValidationFailed
from memberships.models import Card
from memberships.operations import accounts, cards, leave, matching, staff
from memberships.operations.join_requests import approve_request
from tests.support import factories as make
from tests.support.api import Api, ok
from tests.support.import_pages import outcomes, previewed

OLD, NEW, FIRST, NAME = "+79995550101", "+79995550202", date(2021, 3, 1), "Иванов Иван"


def ids(agency, card):
    return {"actor": agency.head, "company_id": agency.id, "card_id": card.id}


def today(agency):
    return timezone.localdate(timezone=agency.zone)


def test_a_leaver_is_known_by_their_accounts_new_number(agency, operator, office):
    agent = make.hire(agency, card={"started_on": FIRST}, phone=OLD, full_name=NAME)
    make.dismiss(agency, agent, do_not_rehire=True)
    accounts.change_phone(actor=operator, user_id=agent.id, phone=NEW)

    with pytest.raises(ValidationFailed, match="overlaps"):
        make.employee(agency, phone=NEW, started_on=date(2022, 1, 1))
    tab = previewed(agency, f"ФИО;Телефон;Принят\n{NAME};{NEW};01.01.2022")
    assert "By your records this person left" in tab.text
    card = make.employee(agency, phone=NEW, started_on=today(agency) + timedelta(days=1))
    assert "not to be rehired" in office.get(url("invite_cards", agency.id), {"id": card.id}).text


def test_a_card_that_is_taken_overlaps_none_of_its_new_owners_periods(agency, head):
    agent = make.hire(agency, card={"started_on": FIRST}, phone=OLD)
    leave.leave_agency(actor=agent, company_id=agency.id)
    make.write_card(agency, agent, ended_on=date(2023, 5, 5))
    card = make.employee(agency, started_on=date(2022, 1, 1))

    with pytest.raises(ValidationFailed, match="overlaps"):
        approve_request(**ids(agency, card), request_id=make.asked(agency, agent).id)

    Card.objects.filter(id=card.id).update(phone=OLD)  # as an earlier release could store it
    card.refresh_from_db(), make.sign_in_as(agency, card, agent), card.refresh_from_db()
    assert card.days(agency.zone) == (date(2023, 5, 6), None)


def test_a_number_that_its_holder_has_given_up_is_not_texted(agency, operator):
    owner, card = make.UserFactory(phone=OLD), make.employee(agency, phone=OLD)
    accounts.change_phone(actor=operator, user_id=owner.id, phone=NEW)
    with pytest.raises(ValidationFailed, match="has changed it since"):
        staff.invite_card(**ids(agency, card))

    cards.change_card(**ids(agency, card), phone=NEW)
    assert staff.invite_card(**ids(agency, card)).invitation.phone == NEW


def test_a_manager_is_not_texted_by_an_import_nor_by_someone_below_them(agency, head):
    previewed(agency, f"ФИО;Телефон\n{NAME};{head.phone}").press()
    assert outcomes() == ["Added"]
    with pytest.raises(PermissionDenied):
        staff.invite_card(
            **ids(agency, Card.objects.get()) | {"actor": make.office_manager(agency)}
        )


def test_the_wait_after_a_termination_follows_the_cards_corrections(agency):
    owner, card = make.UserFactory(phone=NEW), make.employee(agency, phone=OLD)
    make.end_card(agency, card)

    cards.change_card(**ids(agency, card), phone=NEW)
    with pytest.raises(AskedTooSoon):
        make.asked(agency, owner)

    cards.change_card(**ids(agency, card), is_mistake=True)
    assert make.asked(agency, owner).status == "Pending"


def test_a_card_can_be_taken_back_after_the_stranger_was_terminated(agency):
    card = make.employee(agency, phone=OLD, started_on=FIRST)
    make.dismiss(agency, make.sign_in_as(agency, card))
    assert matching.take_card_back(**ids(agency, card)).days(agency.zone) == (FIRST, None)


def test_a_leaver_with_no_known_first_day_is_no_join_and_no_early_loss(agency, head):
    card, last = make.employee(agency), today(agency) - timedelta(days=120)
    make.end_card(agency, card, ended_on=last)

    span = {"from": str(FIRST), "until": str(today(agency))}
    found = ok(Api(head).get(f"companies/{agency.id}/turnover", span))
    assert (found["joined"], found["left"], found["lostWithin90Days"]["left"]) == (0, 1, 0)
    assert staff.reopen_card(**ids(agency, card)).days(agency.zone) == (today(agency), None)


def test_a_cleared_first_day_leaves_the_day_on_which_the_card_was_made(agency):
    card = make.employee(agency, started_on=today(agency) + timedelta(days=30))
    changed = cards.change_card(**ids(agency, card), started_on=None)
    assert changed.days(agency.zone) == (today(agency), None)
