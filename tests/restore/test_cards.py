"""A recovery ends again the cards that had no account in the backup."""

from datetime import date

import pytest

from memberships.models import Card, Invitation
from memberships.operations import matching, staff
from memberships.restore.confirmation import confirm_restore
from tests.support import factories as make
from tests.support.api import refused
from tests.support.restore import anew, recover
from tests.support.ways_in import DENIED, enrol

PHONE = "+79995550001"


@pytest.mark.parametrize("has_account", [True, False])
def test_an_ended_card_is_ended_again_and_its_owner_stays_out(backup, agency, has_account):
    make.configure(agency, open_enrollment=True, usual_items=["Key"])
    owner = has_account and make.UserFactory(phone=PHONE)
    card = make.employee(agency, phone=PHONE, started_on=date(2020, 1, 1))
    reopened = make.employee(agency)
    backup.take()
    make.end_card(agency, card, ended_on=date(2021, 1, 1)), make.end_card(agency, reopened)
    staff.reopen_card(actor=agency.head, company_id=agency.id, card_id=reopened.id)

    backup.restore()
    recover()
    confirm_restore(actor=anew(agency.head), company_id=agency.id)

    last_days = {card.id: date(2021, 1, 1), reopened.id: None}
    assert dict(Card.objects.values_list("id", "ended_on")) == last_days
    assert card.items.get().status == "Due"
    assert refused(enrol(anew(owner) if owner else make.UserFactory(phone=PHONE), agency)) == DENIED


def test_someone_who_took_a_card_and_went_after_the_backup_ends_on_that_card(backup, agency):
    card, owner = make.employee(agency, phone=PHONE), make.UserFactory(phone=PHONE)
    backup.take()
    make.dismiss(agency, make.sign_in_as(agency, card, owner))

    backup.restore()
    recover()

    ended = Card.objects.get()
    assert (ended.id, ended.membership.agent_user_id) == (card.id, owner.id)
    assert ended.listed_reason == "ExcludedByAgency"


def test_a_cards_invitation_that_is_sent_again_is_still_the_cards(backup, agency):
    card = make.employee(agency, phone=PHONE)
    sent = staff.invite_card(actor=agency.head, company_id=agency.id, card_id=card.id).invitation
    backup.take()

    backup.restore()
    recover()
    confirm_restore(actor=anew(agency.head), company_id=agency.id, send_again=[sent.id])

    assert Invitation.objects.exclude(id=sent.id).get(status="Pending").for_card == card


@pytest.mark.parametrize("came_first", [True, False])
@pytest.mark.parametrize("name", ["Счётова Вера", ""])
def test_a_card_that_was_taken_back_is_taken_back_again(backup, agency, came_first, name):
    card = make.employee(agency, phone=PHONE, started_on=date(2020, 1, 1), full_name=name)
    stranger = make.UserFactory(phone=PHONE)
    came_first and make.sign_in_as(agency, card, stranger)
    backup.take()
    came_first or make.sign_in_as(agency, card, stranger)
    matching.take_card_back(actor=agency.head, company_id=agency.id, card_id=card.id)

    backup.restore()
    recover()

    kept, theirs = Card.objects.get(id=card.id), Card.objects.get(agent_user=stranger)
    assert (kept.is_unclaimed, kept.phone, kept.started_on) == (True, "", date(2020, 1, 1))
    assert kept.full_name == (name or "Name not known")
    assert (theirs.is_mistake, theirs.membership.status) == (True, "Left")
