"""Everyone on the payroll has a card, whether or not they sign in."""

from datetime import date, timedelta

import pytest
from django.utils import timezone

from memberships.backoffice.base.components import url
from memberships.contracts import CardExit, PostingChanged
from memberships.errors import AskedTooSoon, PermissionDenied, ValidationFailed
from memberships.models import AuditEntry, Card, Invitation, Membership
from memberships.operations import (
    accounts,
    cards,
    companies,
    erase,
    join,
    leave,
    managers,
    mirror,
)
from memberships.operations.closing import close_company
from memberships.operations.handover import Handover
from memberships.operations.join_requests import approve_request
from memberships.queries import snapshots
from tests.support import factories as make
from tests.support.api import Api, ok, refused
from tests.support.factories import UserFactory, employee, end_card, hire, sign_in_as
from tests.support.forms import Tab
from tests.support.import_pages import previewed
from tests.support.jobs import run_due_exits
from tests.support.pipeline import emitted
from tests.support.sign_in import at_home, signed_in
from tests.support.wording import home_figures

PHONE, FIRST = "+79995550101", date(2021, 3, 1)


@pytest.fixture(autouse=True)
def _invariants_hold():
    yield
    assert snapshots.violations() == []


@pytest.fixture
def card(agency):
    make.configure(agency, usual_items=["Ключ"])
    return employee(agency, phone=PHONE, started_on=FIRST, office="Север", personnel_number="7")


@pytest.fixture
def source():
    return make.source_key()


def path(agency, *parts):
    return "/".join(map(str, ["companies", agency.id, "cards", *parts]))


def on_the_team(agency):
    return home_figures(signed_in(agency.head).get(url("home", agency.id)))[0]


def test_a_card_is_made_and_read_and_gives_no_right_or_event(agency, head):
    stranger, api = UserFactory(phone=PHONE), Api(head)
    given = {"fullName": "Счётова Вера", "email": "v@example.com", "startedOn": "2021-03-01"}
    given |= {"metadata": {"1c_id": [1.5, None]}, "position": "Бухгалтер"}

    made = ok(api.post(path(agency), given | {"phone": "8 999 555-01-01"}), 201)

    assert made.items() >= (given | {"phone": PHONE, "membershipId": None, "lastDay": None}).items()
    assert api.results(path(agency)) == [made] == [ok(api.get(path(agency, made["id"])))]
    assert api.results(f"companies/{agency.id}/agents") == emitted() == []
    assert Api(stranger).get(path(agency)).status_code == 404
    assert "added Счётова Вера" in api.results(f"companies/{agency.id}/audit-log")[0]["text"]


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({}, "fullName"),
        ({"phone": PHONE}, "phone"),
        ({"fullName": "x", "email": "nobody"}, "email"),
        ({"fullName": "x", "startedOn": "1900-01-01"}, "startedOn"),
        ({"fullName": "x", "endedOn": "2020-01-01"}, "startedOn"),
        ({"fullName": "x", "leftBecause": "x"}, "leftBecause"),
        ({"fullName": "x", "metadata": []}, "metadata"),
        ({"fullName": "x", "metadata": {"a": "я" * 2048}}, "metadata"),
        ({"fullName": "x", "metadata": {"\0": 1}}, "metadata"),
    ],
)
def test_a_bad_card_is_refused_with_its_cause(agency, head, card, body, field):
    assert list(ok(Api(head).post(path(agency), body), 400)["errors"]) == [field]


def test_a_membership_takes_the_card_by_its_own_invitation(agency, head, card, pipeline, sms):
    cards.change_card(actor=head, company_id=agency.id, card_id=card.id, office="Юг")
    sent = ok(Api(head).post(path(agency, card.id, "invite")), 201)
    pipeline.deliver()
    agent = UserFactory(phone=PHONE, full_name="Верочка")

    joined = ok(Api(agent).post(f"me/agent-invitations/{sent['id']}/accept"))

    kept = {"id": str(card.id), "startedOn": "2021-03-01", "office": "Юг", "personnelNumber": "7"}
    assert joined["card"].items() >= kept.items()
    assert [str(item) for item in Card.objects.get().items.all()] == ["Ключ"]
    assert [each["EndedBy"] for each in emitted(PostingChanged.topic)] == ["Transfer", None]
    pipeline.deliver()
    [text] = sms.to(PHONE)
    assert "агент" not in text
    assert not [n for n in Api(agent).results("me/notifications") if n["kind"] == "transferred"]
    assert "1 Mar 2021" in at_home(agent).get("/me/").text
    assert [each["id"] for each in Api(head).results(path(agency), search="верочка")] == [
        kept["id"]
    ]


def test_a_phone_alone_only_suggests_and_a_manager_merges_the_two(agency, card, office):
    agent = hire(agency, phone=PHONE, card={"office": "Юг", "position": "Агент"})
    make.give_item(agency, agent, "SIM")
    assert on_the_team(agency) == 2
    assert "may be counted twice" in office.get(url("home", agency.id)).text

    assert "are one now" in Tab(office, url("match_card", agency.id, card.id)).press()

    kept = Card.objects.get()
    assert (kept.id, kept.agent_user, kept.started_on) == (card.id, agent, FIRST)
    assert (kept.office_name, kept.position, kept.personnel_number) == ("Юг", "Агент", "7")
    assert [str(item) for item in kept.items.all()] == ["Ключ", "SIM"]


@pytest.mark.parametrize("is_a_member", [False, True])
def test_the_source_key_confirms_a_match(agency, card, source, is_a_member):
    user = hire(agency) if is_a_member else UserFactory()
    ids = {"company_id": agency.id, "agent_user_id": user.id, "card_id": card.id}

    for _attempt in range(2):
        membership, _is_new = mirror.put_agent(actor=source, **ids, card={"position": "Брокер"})

    assert [(c.id, c.membership, c.position) for c in Card.objects.all()] == [
        (card.id, membership, "Брокер")
    ]


@pytest.mark.parametrize("has_a_card", [False, True])
def test_an_approval_keeps_the_invitations_card(agency, head, has_a_card):
    values = {"started_on": FIRST, "office": "Север", "personnel_number": "7"}
    if has_a_card:
        Api(head).post(path(agency, employee(agency, phone=PHONE, **values).id, "invite"))
    else:
        make.invited(agency, PHONE, card=values)
    request = make.asked(agency, phone=PHONE)

    approve_request(actor=head, company_id=agency.id, request_id=request.id, card={"position": "А"})

    kept = Card.objects.values_list("started_on", "office_name", "personnel_number", "position")
    assert list(kept) == [(FIRST, "Север", "7", "А")]


@pytest.mark.parametrize("leaves_first", [False, True])
def test_the_wrong_person_ends_on_a_card_of_their_own(agency, card, office, leaves_first):
    stranger = sign_in_as(agency, card, UserFactory(phone=PHONE, full_name=""))
    if leaves_first:
        leave.leave_agency(actor=stranger, company_id=agency.id)
        assert "Was it really them?" in office.get(url("home", agency.id)).text

    Tab(office, url("take_back", agency.id, card.id)).press()

    card.refresh_from_db(), stranger.refresh_from_db()
    assert (card.is_unclaimed, card.phone, card.started_on) == (True, "", FIRST)
    assert (card.office_name, [i.status for i in card.items.all()]) == ("Север", ["ToGive"])
    ended = Membership.objects.get()
    assert (ended.status, ended.card.is_mistake, ended.card.full_name) == ("Left", True, "")
    assert "Счётова" not in stranger.full_name + Api(stranger).get("me/data").text
    assert "Was it really them?" not in office.get(url("home", agency.id)).text
    assert [e["Status"] for e in emitted(CardExit.topic)] == ["Ended"] * leaves_first + [
        "TakenBack"
    ]


@pytest.mark.parametrize("strangers_name", ["", "Чужой Человек"])
def test_a_card_that_no_manager_named_keeps_no_name_of_the_wrong_person(
    agency, office, strangers_name
):
    card = employee(agency, phone=PHONE, full_name="")
    stranger = sign_in_as(agency, card, UserFactory(phone=PHONE, full_name=strangers_name))
    address = url("take_back", agency.id, card.id)
    assert address in office.get(url("agent", agency.id, stranger.id)).text

    tab = Tab(office, address)
    assert "Your employee stays on the team" in tab.text
    tab.press()

    card.refresh_from_db()
    assert (card.is_unclaimed, card.full_name, card.seen_name) == (True, "Name not known", "")
    assert "Чужой" not in card.search_text


def test_ending_a_card_revokes_its_invitation_and_opens_its_exit(agency, head, card):
    api = Api(head)
    api.post(path(agency, card.id, "invite"))

    ended = ok(api.post(path(agency, card.id, "end"), {"leftBecause": "Я", "doNotRehire": True}))

    today = str(timezone.localdate(timezone=agency.zone))
    told = {"endedOn": today, "endReason": "ExcludedByAgency", "leftBecause": "Я"}
    assert ended.items() >= (told | {"doNotRehire": True}).items()
    assert Invitation.objects.get().status == "Revoked"
    assert [(e["CardId"], e["LastDay"]) for e in emitted(CardExit.topic)] == [(ended["id"], today)]
    [item] = (receipt := ok(api.get(path(agency, card.id, "exit"))))["items"]
    assert (receipt["closed"], item["status"]) == (False, "Due")
    assert "The exit of Счётова Вера is open" in signed_in(head).get(url("home", agency.id)).text
    api.patch(path(agency, card.id, "items", item["id"]), {"status": "Returned"})
    assert ok(api.get(path(agency, card.id, "exit")))["closed"]
    assert refused(api.post(path(agency, card.id, "end"))) == (409, "IDENTITY_CARD_ENDED")


@pytest.mark.parametrize("account", ["earlier", "later", "renumbered", "moved to it"])
def test_ending_a_card_is_a_decision_against_its_numbers_owner(agency, card, operator, account):
    make.configure(agency, open_enrollment=True)
    owner = UserFactory(phone=PHONE) if account in ("earlier", "renumbered") else UserFactory()
    if account == "renumbered":
        accounts.change_phone(actor=operator, user_id=owner.id, phone="+79995550102")
    end_card(agency, card)
    if account == "later":
        owner = UserFactory(phone=PHONE)
    elif account == "moved to it":
        accounts.change_phone(actor=operator, user_id=owner.id, phone=PHONE)
    owner.refresh_from_db()

    with pytest.raises(PermissionDenied):
        join.become_agent(actor=owner, company_id=agency.id)
    with pytest.raises(AskedTooSoon):
        make.asked(agency, owner)
    assert make.membership_of(hire(agency, owner), agency).status == "Active"


def test_an_invitation_after_the_exit_admits_an_account_that_is_made_for_it(agency, card):
    end_card(agency, card)
    sent = make.invited(agency, PHONE)
    assert (
        join.accept_invitation(actor=UserFactory(phone=PHONE), invitation_id=sent.id).card != card
    )


@pytest.mark.parametrize("card_is_first", [False, True])
def test_a_managers_card_is_bound_to_them_and_ends_with_their_removal(agency, head, card_is_first):
    user, admin = UserFactory(phone=PHONE), Api(make.office_manager(agency))
    card = employee(agency, phone=PHONE) if card_is_first else None
    join.accept_invitation(
        actor=user, invitation_id=make.invited(agency, PHONE, role="agency_admin").id
    )
    card = card or employee(agency, phone=PHONE)

    assert admin.patch(path(agency, card.id), {"note": "x"}).status_code == 403
    assert ok(Api(head).patch(path(agency, card.id), {"note": "x"}))["userId"] == str(user.id)
    assert refused(Api(head).post(path(agency, card.id, "end")))[0] == 409
    managers.remove_manager(actor=head, company_id=agency.id, user_id=user.id)

    assert on_the_team(agency) == 0


def test_the_head_of_an_office_reaches_only_its_cards(agency, two):
    api, theirs = Api(two.north_head), employee(agency, phone=PHONE, office="Юг")

    assert ok(api.post(path(agency), {"fullName": "Свой"}), 201)["office"] == "Север"
    assert refused(api.post(path(agency), {"phone": PHONE}))[0] == 409
    assert {each["fullName"] for each in api.results(path(agency))} == {"Свой", "Северов Иван"}
    for step in ("end", "invite"):
        assert api.post(path(agency, theirs.id, step)).status_code == 404


def test_an_erasure_takes_only_the_number_from_an_open_card_and_all_from_an_ended_one(
    agency, card, operator
):
    erase.erase_user(actor=operator, user_id=UserFactory(phone=PHONE).id)
    assert Card.objects.values_list("full_name", "phone").get() == ("Счётова Вера", "")

    personal = {"phone": PHONE, "email": "v@example.com", "metadata": {"паспорт": 1}}
    cards.change_card(actor=agency.head, company_id=agency.id, card_id=card.id, **personal)
    end_card(agency, card, left_because="Болезнь", do_not_rehire=True)
    own = Api(owner := UserFactory(phone=PHONE)).get("me/data").text
    assert ("Болезнь" in own, "doNotRehire" in own) == (True, False)
    erase.erase_user(actor=operator, user_id=owner.id)

    stored = str([*Card.objects.values(), *AuditEntry.objects.values("data"), *card.items.values()])
    assert not [
        each for each in ("Счётова", PHONE, "example", "паспорт", "Болезнь") if each in stored
    ]


def test_closing_an_agency_ends_its_cards_and_a_held_up_termination_as_it_was(
    agency, card, operator
):
    agent, successor = hire(agency), hire(agency)
    make.open_deal(agency, agent)
    make.schedule(agency, agent, handover=Handover(successor.id))
    leave.leave_agency(actor=successor, company_id=agency.id)
    make.reach_the_moment(), run_due_exits()
    companies.suspend_company(actor=operator, company_id=agency.id)

    close_company(actor=operator, company_id=agency.id)

    card.refresh_from_db()
    assert (card.listed_reason, card.items.get().status) == ("ByAgreement", "Due")
    assert (agent.cards.get().listed_reason, agent.cards.get().by_agreement) == (
        "ExcludedByAgency",
        False,
    )


def test_each_exit_takes_a_reason_and_the_mark_outlasts_leaving_first(agency, office):
    dismissed, resigning, escaping = (hire(agency) for _ in range(3))
    moved = "Переезд в другой город"
    tab = Tab(office, url("terminate", agency.id, make.membership_of(dismissed, agency).id))
    assert "Moved to another town" in tab.text
    tab.press(left_because=moved, by_agreement="on")
    with pytest.raises(ValidationFailed, match="Choose one of the agency's reasons"):
        make.give_notice(agency, resigning, left_because="Надоели")
    make.give_notice(agency, resigning, left_because=moved.upper())
    make.schedule(agency, escaping, left_because="Кража", do_not_rehire=True)
    leave.leave_agency(actor=escaping, company_id=agency.id)
    make.reach_the_moment(), run_due_exits()

    ended = [each.cards.get() for each in (dismissed, resigning, escaping)]
    assert [(c.listed_reason, c.left_because, c.do_not_rehire) for c in ended] == [
        ("ByAgreement", moved, False),
        ("SelfLeave", moved, False),
        ("SelfLeave", "Кража", True),
    ]
    assert "ehire" not in Api(escaping).get("me/agency-memberships").text
    assert "ehire" not in Api(escaping).get("me/data").text


@pytest.mark.parametrize("way", ["invitation", "approval", "import"])
def test_taking_on_someone_who_is_not_to_be_rehired_needs_a_second_press(agency, office, way):
    gone = hire(agency, full_name="Воров Илья")
    card = make.dismiss(agency, gone, by_agreement=True, do_not_rehire=True).card
    days = {"started_on": date(2019, 1, 1), "ended_on": date(2020, 1, 1)}
    make.write_card(agency, gone, **days)
    typed = {"phone": gone.phone} if way == "invitation" else {}
    if way == "import":
        tab = previewed(agency, f"ФИО;Телефон;Принят\n{card};{gone.phone};01.03.2021")
    elif way == "approval":
        tab = Tab(office, url("approve_request", agency.id, make.asked(agency, gone).id))
    else:
        tab = Tab(office, url("invite", agency.id))

    assert "not to be rehired: Воров Илья" in tab.press(**typed)
    assert Invitation.objects.count() == 1
    tab.press(**typed)
    assert Invitation.objects.count() == 2


def test_a_first_office_is_no_transfer(agency, agent, pipeline):
    make.transfer(agency, agent, make.add_office(agency, "Север"))
    pipeline.drain()

    assert [each["BeganBy"] for each in emitted(PostingChanged.topic)] == ["Join"]
    assert [each["kind"] for each in Api(agent).results("me/notifications")] == ["joined"]
    assert not AuditEntry.objects.filter(action="card.transferred")


def test_a_reinstated_agents_record_has_one_period_from_their_first_day(agency):
    agent = hire(agency, card={"started_on": FIRST})
    make.dismiss(agency, agent), make.bring_back(agency, agent)

    page = at_home(agent).get(make.proof_of(agent).url, {"lang": "en"})

    assert page.context["proven"]["tables"][0].rows == [[agency.name, "1 Mar 2021", "—"]]


def test_an_invitations_first_day_inside_an_earlier_period_is_dropped(agency):
    make.dismiss(agency, agent := hire(agency, card={"started_on": FIRST}))
    hire(agency, agent, card={"started_on": FIRST + timedelta(days=9)})
    assert make.membership_of(agent, agency).card.started_on is None
