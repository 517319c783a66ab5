"""Offices, postings and the heads of offices."""

from datetime import UTC, datetime
from importlib import import_module
from uuid import UUID

import msgspec
import pytest
from django.apps import apps
from django.core.management import call_command
from django.db import connection

from consumers import integrity
from consumers.notifications.models import Notification
from memberships.backoffice.base.components import url
from memberships.contracts import AccessChanged, PostingChanged
from memberships.errors import MembershipNotActive, PermissionDenied, ValidationFailed
from memberships.lib import phones
from memberships.models import Company, Invitation, Membership, Office, User
from memberships.operations import join, managers, offices, terminate
from memberships.operations.handover import Handover
from memberships.operations.import_history import Period, import_history
from memberships.queries import snapshots
from outbox.models import Message
from tests.support.api import Api, ok, refused
from tests.support.factories import (
    UserFactory,
    add_office,
    bring_back,
    dismiss,
    hire,
    invited,
    office_head,
    office_manager,
    open_deal,
    pause,
    transfer,
    win_deal,
    write_card,
)
from tests.support.forms import Tab
from tests.support.jobs import run_due
from tests.support.pages import uploaded
from tests.support.pipeline import emitted
from tests.support.races import behind
from tests.support.sign_in import at_home, signed_in
from tests.support.stack import ONE_PROCESS, asker
from tests.support.wording import home_figures, numbers

LAST_YEAR = datetime(2025, 1, 1, tzinfo=UTC)


@pytest.fixture(autouse=True)
def _the_rules_hold_afterwards(_empty_database):
    yield
    assert snapshots.violations() == []


def team_of(user, agency, **query):
    found = Api(user).results(f"companies/{agency.id}/agents", **query)
    return sorted((each["agentFullName"], each["card"]["office"]) for each in found)


def rows_of(user, page, agency, **query):
    return signed_in(user).get(url(page, agency.id), query).context["cl"].result_list


def test_an_office_is_added_renamed_and_closed_once_it_is_empty(agency, head):
    api, route = Api(head), f"companies/{agency.id}/offices"
    office = ok(api.post(route, {"name": "На Речной"}), 201)
    assert "exists already" in ok(api.post(route, {"name": "наРЕЧНОЙ"}), 400)["detail"]
    agent, one = (
        hire(agency, card={"office": "на  речной"}, full_name="А"),
        f"{route}/{office['id']}",
    )

    assert ok(api.patch(one, {"name": "Речной"})) == office | {"name": "Речной"}
    assert team_of(head, agency, search="речной") == [("А", "Речной")]
    assert "still work" in ok(api.patch(one, {"closed": True}), 400)["detail"]
    dismiss(agency, agent)
    assert ok(api.patch(one, {"closed": True}))["closed"] is True
    bring_back(agency, agent)
    assert team_of(head, agency, status="Active") == [("А", "")]
    with pytest.raises(ValidationFailed, match="is closed"):
        write_card(agency, agent, office="Речной")


def test_a_transfer_moves_sight_at_once_and_keeps_the_past(agency, head, two, pipeline):
    import_history(
        company_id=agency.id,
        periods=[Period(1, "+79970000001", "Б", LAST_YEAR, None, None, office="Север")],
    )
    agent, route = Membership.objects.earliest("joined_at").agent_user, f"companies/{agency.id}"
    pipeline.drain()
    Notification.objects.all().delete()

    moved = ok(Api(head).post(f"{route}/agents/{agent.id}/transfer", {"officeId": two.south.id}))
    pipeline.drain()

    assert (moved["card"]["office"], moved["card"]["officeId"]) == ("Юг", str(two.south.id))
    assert team_of(two.north_head, agency) == [("Северов Иван", "Север")]
    assert team_of(head, agency, officeId=two.south.id) == [("Б", "Юг"), ("Южин Пётр", "Юг")]
    assert team_of(head, agency, asOf="2025-06-01T00:00Z", officeId=two.north.id) == [
        ("Б", "Север")
    ]
    assert [r.office_name for r in rows_of(head, "team", agency, on="01.06.2025")] == ["Север"]
    export = signed_in(head).get(url("team", agency.id), {"on": "01.06.2025", "export": "csv"})
    assert "Север" in export.getvalue().decode()
    _first, ended, begun = emitted(PostingChanged.topic, key=str(agent.id))
    assert ended["EndedBy"] == "Transfer"
    assert ended["Until"] == begun["Since"]
    assert begun["Until"] is None
    assert set(Notification.objects.values_list("recipient_id", "template")) == {
        (agent.id, "agent.transferred"),
        (two.north_head.id, "manager.transferred_out"),
        (two.south_head.id, "manager.transferred_in"),
    }
    assert "в офис «Юг»" in Api(agent).results("me/notifications")[0]["text"]
    assert "Юг" in at_home(agent).get("/me/").text
    assert [p["officeName"] for p in ok(Api(agent).get("me/data"))["postings"]] == ["Север", "Юг"]


def test_the_head_of_an_office_moves_people_only_between_their_own(agency, two):
    for office in (two.south, None):
        with pytest.raises(ValidationFailed):
            transfer(agency, two.northerner, office, by=two.north_head)
    path = f"companies/{agency.id}/memberships/{two.northerner.memberships.get().id}/card"
    answers = [Api(two.north_head).patch(path, {"office": name}) for name in ("Юг", "Новый", "")]
    assert {each.content for each in answers} == {answers[0].content}
    assert answers[0].status_code == 400
    assert Office.objects.count() == 2

    transfer(agency, two.northerner, two.south, by=office_head(agency, two.north, two.south))

    assert team_of(two.north_head, agency) == []


def test_they_can_do_nothing_to_a_manager_posted_to_their_office(agency, two):
    other = two.northerner
    managers.appoint_manager(
        actor=agency.head, company_id=agency.id, user_id=other.id, role="agency_admin"
    )
    api, route = Api(two.north_head), f"companies/{agency.id}"
    answers = [api.post(f"{route}/agents/{other.id}/{step}") for step in ("pause", "terminate")]
    answers.append(
        api.patch(f"{route}/memberships/{other.memberships.get().id}/card", {"note": "x"})
    )
    assert [each.status_code for each in answers] == [403] * 3


def test_whom_they_invite_joins_their_office_and_they_hear_only_of_their_own(agency, two, pipeline):
    pipeline.drain()
    Notification.objects.all().delete()
    newcomer = UserFactory()
    Tab(signed_in(two.north_head), url("invite", agency.id)).press(phone=newcomer.phone)
    join.become_agent(actor=newcomer, invitation_id=Invitation.objects.get(phone=newcomer.phone).id)
    pause(agency, two.southerner)
    dismiss(agency, newcomer)
    pipeline.drain()

    def heard(user):
        return sorted(each["kind"] for each in Api(user).results("me/notifications"))

    assert heard(two.north_head) == ["excluded", "joined"]
    assert heard(two.south_head) == ["paused"]
    assert [
        (e["OfficeId"], e["EndedBy"]) for e in emitted(PostingChanged.topic, key=str(newcomer.id))
    ] == [
        (str(two.north.id), None),
        (str(two.north.id), "Exit"),
    ]


def test_a_rejoin_elsewhere_takes_the_whole_history_along(agency, two):
    dismiss(agency, two.northerner)
    assert team_of(two.north_head, agency) == [("Северов Иван", "Север")]
    hire(agency, two.northerner, card={"office": "Юг"})
    assert team_of(two.north_head, agency) == []
    assert len(team_of(two.south_head, agency)) == 3


def test_the_role_needs_offices_excludes_the_others_and_is_told(agency, head, two):
    api, route = Api(head), f"companies/{agency.id}/managers/{(admin := office_manager(agency)).id}"
    both = sorted(str(office.id) for office in (two.north, two.south))
    for wrong in ({"role": "office_head"}, {"role": "agency_admin", "officeIds": both}):
        assert refused(api.call("PUT", route, wrong)) == (400, "VALIDATION_FAILED")

    for ids in (both, both[:1]):
        assert (
            ok(api.call("PUT", route, {"role": "office_head", "officeIds": ids}))["officeIds"]
            == ids
        )
        [told] = emitted(AccessChanged.topic, key=str(admin.id))[-1]["Roles"]
        assert (told["Role"], told["OfficeIds"]) == ("office_head", ids)


@pytest.mark.parametrize("obstacle", ["pause", "second factor"])
def test_what_withholds_a_managers_rights_withholds_theirs(agency, operator, two, obstacle):
    if obstacle == "pause":
        pause(agency, two.north_head)
    else:
        type(agency).objects.update(requires_second_factor=True)
    assert Api(two.north_head).get(f"companies/{agency.id}/agents").status_code in (403, 404)


def test_the_access_check(agency, head, two):
    def ask(user, permission, **more):
        return Api(user).get(
            "access/check", {"permission": permission, "companyId": agency.id, **more}
        )

    offices_ = [{}, {"officeId": two.north.id}, {"officeId": two.south.id}, {"officeId": agency.id}]
    for user, right in ((two.north_head, [403, 204, 403, 403]), (head, [204, 204, 204, 403])):
        assert [
            ask(user, "identity.users.manage", **each).status_code for each in offices_
        ] == right
    assert ask(two.northerner, "identity.users.view", officeId=two.north.id).status_code == 403
    assert ask(two.northerner, "chessboard.book")["X-Office-Id"] == str(two.north.id)
    own = ask(two.north_head, "chessboard.book")
    assert (own["X-Office-Id"], own["X-Roles"]) == ("", "office_head")


def test_the_front_names_the_office_too(processes, agency, two):
    answer = asker(processes.serve(*ONE_PROCESS), agency, two.northerner)()
    assert answer.headers["X-Office-Id"] == str(two.north.id)


def test_lists_and_totals_filter_by_office(agency, head, two, pipeline):
    for agent, amount in ((two.northerner, "100"), (two.southerner, "7000")):
        open_deal(agency, agent, agent.full_name)
        win_deal(agency, agent, amount)
    pipeline.drain()
    client = signed_in(head)
    for page in ("team", "work", "commissions", "balances", "audit_log"):
        shown = client.get(url(page, agency.id), {"office": two.north.id}).text.partition("<tbody>")
        assert "Северов" in shown[2], page
        assert "Южин" not in shown[2], page
        assert "7,100" not in shown[0], page
    home = client.get(url("home", agency.id)).context
    assert [numbers(row[1:]) for row in home["panels"][0].rows] == [[1, 1, 0], [1, 1, 0]]
    assert home_figures(client.get(url("home", agency.id), {"office": two.north.id}))[0] == 1


def test_an_agency_with_no_offices_sees_none_of_this(agency, head, agent):
    card = agent.cards.get().id
    pages = [
        url(n, agency.id) for n in ("home", "team", "work", "commissions", "invite", "appoint")
    ]
    for page in [*pages, url("agent", agency.id, agent.id), url("card", agency.id, card)]:
        content = signed_in(head).get(page).text.partition("<main")[2].replace("back-office", "")
        assert [word for word in ("ffice", "Transfer") if word in content] == [], page


def test_a_merge_takes_people_history_heads_and_invitations(agency, head, two, pipeline):
    waiting = invited(agency, "+79970000001", card={"office": "Юг"})
    ids = {"company_id": agency.id, "office_id": two.south.id, "into_id": two.north.id}
    with pytest.raises(PermissionDenied):
        offices.merge_offices(actor=office_manager(agency), **ids)

    Tab(signed_in(head), url("merge_office", agency.id, two.south.id)).press(into_id=two.north.id)
    pipeline.drain()

    everyone = [("Северов Иван", "Север"), ("Южин Пётр", "Север")]
    assert team_of(two.north_head, agency) == team_of(two.south_head, agency) == everyone
    assert (
        list(Office.objects.all()) == [Invitation.objects.get(id=waiting.id).office] == [two.north]
    )
    assert emitted(PostingChanged.topic, key=str(two.southerner.id))[-1]["OfficeId"] == str(
        two.north.id
    )
    assert [problem for found in integrity.check() for problem in found] == []


def test_an_imports_preview_names_the_offices_that_it_would_make(agency, head, two):
    text = "Телефон\tОфис\n+79970000001\tсевер\n+79970000002\tВосток\n+79970000003\t"
    job, client = uploaded(agency, text), signed_in(head)
    page = Tab(client, url("import_columns", agency.id, job.id)).press(office="Юг")
    assert "There is no office “Восток” here." in page
    assert Office.objects.count() == 2

    Tab(client, url("import_preview", agency.id, job.id)).press(texts_agents="on")
    run_due()

    sent = Invitation.objects.filter(status="Pending").order_by("phone")
    assert [each.office.name for each in sent] == ["Север", "Восток", "Юг"]


def test_a_transfer_that_wins_the_lock_stops_the_old_heads_termination(agency, two):
    who = {"company_id": agency.id, "agent_user_id": two.northerner.id}
    [terminated] = behind(
        lambda: transfer(agency, two.northerner, two.south),
        lambda: terminate.terminate_membership(actor=two.north_head, **who),
    )
    assert isinstance(terminated, MembershipNotActive)
    assert team_of(two.south_head, agency, status="Active")[0] == ("Северов Иван", "Юг")


def test_a_platform_moves_in_with_its_offices(tmp_path):
    agency, boss, agent, head = (f"00000000-0000-4000-8000-00000000000{n}" for n in "1234")
    files = {
        "companies": f"id,name,type,status,time_zone\n{agency},Дом,Agency,Active,",
        "users": f"id,phone,full_name,type,email\n{boss},+79970000001,А,Employee,\n"
        f"{agent},+79970000002,Б,Agent,\n{head},+79970000003,В,Employee,",
        "managers": f"company_id,user_id,role,offices\n{agency},{boss},office_head,Север; Юг\n"
        f"{agency},{head},agency_head,",
        "memberships": f"id,agent_user_id,company_id,joined_at,left_at,leave_reason,office\n"
        f"{agent},{agent},{agency},2025-01-01T00:00Z,,,север",
    }
    for name, text in files.items():
        (tmp_path / f"{name}.csv").write_text(text)
    call_command("import_platform", tmp_path, "--no-input")
    assert team_of(User.objects.get(id=boss), Company.objects.get()) == [("Б", "Север")]


def test_labels_become_offices(agency, head):
    labels = ["Центральный", "центральный", "Центральный", "Офис 1", " офис1", ""]
    people = [hire(agency) for _label in labels]
    dismiss(agency, people[1])
    for person, label in zip(people, labels, strict=True):
        person.cards.update(office_name=label)
    Invitation.objects.filter(id=invited(agency, "+79970000001").id).update(
        card={"office": "ОФИС 1"}
    )

    with connection.schema_editor() as editor:
        import_module("memberships.migrations.0024_labels_become_offices").make_offices(
            apps, editor
        )

    assert [person.cards.get().office_name.lower().replace(" ", "") for person in people] == [
        *["центральный"] * 3,
        "офис1",
        "офис1",
        "",
    ]
    assert Office.objects.count() == 2
    assert people[1].cards.get().office_name == "Центральный"
    assert Invitation.objects.get(status="Pending").office == people[3].cards.get().office
    messages = Message.objects.filter(topic=PostingChanged.topic)
    told = {msgspec.json.decode(each.payload, type=PostingChanged) for each in messages}
    assert len(told) == 5
    assert told == set(snapshots.postings(UUID(int=0), 10))
    assert {each.headers["Backfill"] for each in messages} == {"true"}


def test_a_period_in_another_office_is_seen_and_not_edited_and_a_mistake_gives_it_back(agency, two):
    old = dismiss(agency, two.southerner)
    hire(agency, two.southerner, card={"office": "Север"})
    new = dismiss(agency, two.southerner)

    def patch(period, **body):
        path = f"companies/{agency.id}/memberships/{period.id}/card"
        return Api(two.north_head).patch(path, body).status_code

    assert [patch(old, office="Север"), patch(new, enteredByMistake=True)] == [403, 200]
    assert ("Южин Пётр", "Юг") in team_of(two.south_head, agency)
    assert team_of(two.north_head, agency) == [("Северов Иван", "Север")]


def test_a_transfer_leaves_the_join_behind_and_no_phone_in_old_notices(agency, head, two, pipeline):
    nameless = hire(agency, card={"office": "Север"}, full_name="")
    transfer(agency, nameless, two.south)
    pipeline.drain()
    client = signed_in(head)
    table = client.get(url("home", agency.id)).context["panels"][0].rows
    tiles = client.get(url("home", agency.id), {"office": two.north.id})
    assert [numbers(row[1:]) for row in table] == [[1, 2, 0], [2, 1, 0]]
    assert home_figures(tiles) == [1, 2, 0]
    texts = [
        str(Api(boss).results("me/notifications")) for boss in (two.north_head, two.south_head)
    ]
    assert [phones.display(nameless.phone) in text for text in texts] == [False, True]


def test_work_that_they_take_on_stays_in_their_list(agency, two):
    deal = open_deal(agency, two.northerner)
    who = {"company_id": agency.id, "agent_user_id": two.northerner.id}
    terminate.terminate_membership(
        actor=two.north_head, **who, handover=Handover(two.north_head.id)
    )
    assert rows_of(two.north_head, "work", agency) == [deal]


def test_an_invitation_to_head_an_office_counts_as_a_head_and_a_repeat_makes_no_office(agency):
    empty, staffed = add_office(agency, "А"), add_office(agency, "Б")
    invited(agency, "+79970000001", role="office_head", office_ids=[empty.id])
    ids = {"company_id": agency.id, "office_id": empty.id, "into_id": staffed.id}
    with pytest.raises(PermissionDenied):
        offices.merge_offices(actor=office_manager(agency), **ids)
    for name in ("А", "Новый"):
        assert invited(agency, "+79970000002", card={"office": name}).office == empty
    assert Office.objects.count() == 2


def test_inviting_back_is_not_offered_once_an_administrator_has(agency, two):
    dismiss(agency, two.northerner)
    client, ids = signed_in(two.north_head), (agency.id, two.northerner.id)
    assert "Invite again" in client.get(url("agent", *ids)).text

    invited(agency, two.northerner.phone, card={"office": "Юг"})

    assert "Invite again" not in client.get(url("agent", *ids)).text
    assert "Ask an administrator" in client.get(url("reinstate", *ids)).context["obstacle"]


def test_a_nameless_colleague_of_another_office_is_shown_with_that_office(agency, two):
    hire(agency, card={"office": "Юг"}, full_name="")
    found = signed_in(two.north_head).get(url("colleagues", agency.id)).json()["results"]
    assert "A colleague, Юг" in [each["text"] for each in found]
