"""A phone number passes to someone else, or was someone else's all along."""

import json
from datetime import UTC, date, datetime
from importlib import import_module

import pytest

from memberships.backoffice.base.components import url
from memberships.errors import NotFound
from memberships.models import Card, Invitation, User
from memberships.operations import accounts, erase, join
from outbox import db
from tests.support.api import Api, ok
from tests.support.factories import (
    UserFactory,
    bring_back,
    dismiss,
    hire,
    invited,
    pause,
    write_card,
)
from tests.support.forms import Tab
from tests.support.sign_in import at_home, signed_in

OLD, NEW = "+79991234567", "+79991234568"
ABOUT_HER = {"full_name": "Анна Тайнова", "note": "Тайна: в декрете"}


def data_of(user):
    return json.dumps(ok(Api(user).get("me/data")), ensure_ascii=False)


def written_about(agency, phone):
    moment = datetime(2020, 1, 1, tzinfo=UTC)
    past = {"started_on": date(2020, 1, 1), "ended_on": date(2020, 1, 1), "listed_until": moment}
    Card.objects.create(company=agency, phone=phone, listed_from=moment, **past, **ABOUT_HER)
    return invited(agency, phone, full_name=ABOUT_HER["full_name"], card=ABOUT_HER)


@pytest.mark.parametrize("how", ["herself", "operator", "erasure", "both", "earlier release"])
def test_the_next_holder_of_a_number_gets_nothing_of_hers(agency, operator, how):
    her = UserFactory(phone=OLD)
    invitation = written_about(agency, OLD)
    if how == "operator":
        her = accounts.change_phone(actor=operator, user_id=her.id, phone=NEW)
    elif how != "erasure":
        her = accounts.change_own_phone(actor=her, phone=NEW)
    if how == "earlier release":
        Invitation.objects.update(status="Pending", former_holder=None)
        Card.objects.update(former_holder=None)
        for statement in import_module("memberships.migrations.0022_ways_in_data").HOLDERS:
            db.query(statement, None)
    if how in ("erasure", "both"):
        erase.erase_user(actor=her, user_id=her.id)
        assert "Тайн" not in str([*Card.objects.values(), *Invitation.objects.values()])
    else:
        assert data_of(her).count(ABOUT_HER["note"]) == 1

    stranger = UserFactory(phone=OLD, full_name="")

    assert "Тайн" not in data_of(stranger) + at_home(stranger).get("/join", follow=True).text
    assert (
        Api(agency.head).results(f"companies/{agency.id}/agent-invitations", status="Pending") == []
    )
    with pytest.raises(NotFound):
        join.become_agent(actor=stranger, invitation_id=invitation.id)


def test_a_stranger_accepts_an_invitation_to_a_mistyped_number(agency, head):
    stranger = UserFactory(full_name="Борис Чужой")
    hire(agency, stranger, card=ABOUT_HER | {"personnel_number": "Тайн-1"})
    office, route = signed_in(head), f"companies/{agency.id}/agents"
    for page in (url("team", agency.id), url("agent", agency.id, stranger.id)):
        assert "Борис Чужой" in office.get(page).text
    assert Api(head).results(route)[0]["card"]["accountName"] == "Борис Чужой"
    write_card(agency, stranger, note="Тайна вторая")
    dismiss(agency, stranger)
    assert Api(head).results(route, status="Left")[0]["card"]["accountName"] == ""

    write_card(agency, stranger, is_mistake=True)

    assert "Тайн" not in data_of(User.objects.get(id=stranger.id))
    assert "Тайн" not in str([*Card.objects.values(), *Invitation.objects.values()])
    erase.erase_user(actor=stranger, user_id=stranger.id)


def test_a_mistake_takes_back_the_name_and_every_note_through_a_reinstatement(agency, head):
    stranger = UserFactory(full_name="")
    first = invited(agency, stranger.phone, full_name=ABOUT_HER["full_name"], card=ABOUT_HER)
    assert "Тайн" not in data_of(stranger)
    join.become_agent(actor=stranger, invitation_id=first.id)
    assert "had no name" in signed_in(head).get(url("agent", agency.id, stranger.id)).text
    pause(agency, stranger, note="Тайна паузы")
    dismiss(agency, stranger, note="Тайна ухода")
    bring_back(agency, stranger)
    dismiss(agency, stranger)

    write_card(agency, stranger, is_mistake=True)

    assert "Тайн" not in data_of(User.objects.get(id=stranger.id))


def test_the_same_name_in_another_order_is_not_pointed_out(agency):
    agent = hire(agency, UserFactory(full_name="пётр Ёлкин"), card={"full_name": "Елкин Петр"})
    assert agent.cards.get().other_name == ""


def test_an_operator_takes_a_number_from_an_account_with_no_history(agency, agent, operator):
    second, busy = UserFactory(phone=NEW), hire(agency)
    assert "Had another number?" in at_home(second).get("/me/").text
    assert "Had another number?" not in at_home(agent).get("/me/").text
    invitation = invited(agency, NEW, role="agency_admin")
    tab = Tab(signed_in(operator), url("change_phone", agent.id))
    assert "the number can be taken from it" in tab.press(phone=NEW)
    assert "has a history" in tab.press(phone=busy.phone, takes="on")

    tab.press(phone=NEW, takes="on")

    assert User.objects.get(id=second.id).erased_at
    assert (moved := User.objects.get(phone=NEW)) == agent
    assert [each["id"] for each in Api(moved).results("me/agent-invitations")] == [
        str(invitation.id)
    ]
