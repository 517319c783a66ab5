"""A platform that owns its people's profiles keeps PIN in step, with a source key."""

import logging
from functools import partial

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command

from consumers.webhooks import operations as webhooks
from consumers.webhooks import recovery
from consumers.webhooks.models import Endpoint
from consumers.webhooks.sender import Sender
from memberships import access
from memberships.api import feed
from memberships.auth import agency_keys, credentials
from memberships.events import agency_events
from memberships.models import AuditEntry, ErasedIdentity, Invitation, Membership, OidcLink, User
from memberships.operations import accounts, closing, companies, leave, managers
from memberships.operations.shared import oidc_links
from outbox.models import Message
from tests.support.api import Api, ok, refused
from tests.support.factories import (
    AgencyFactory,
    UserFactory,
    add_office,
    configure,
    dismiss,
    hire,
    invited,
    office_head,
    office_manager,
    pause,
    promote,
    reach_the_moment,
    schedule,
    win_deal,
)
from tests.support.jobs import run_next
from tests.support.pipeline import MEMBERSHIPS, emitted
from tests.support.races import race
from tests.support.waiting import until

NEW = "+79991234567"
ANNA = {"phone": NEW, "fullName": "Anna", "type": "Agent", "externalId": "17", "subject": "s17"}


@pytest.fixture
def source(settings, capsys):
    settings.PIN_OIDC_ISSUER = "https://issuer.example"
    call_command("service_credential", "issue", "platform", "--source")
    return Api(token=capsys.readouterr().out.strip())


def written():
    return AuditEntry.objects.count(), Message.objects.count()


def sent_alerts(sms, phone):
    while run_next("ChangeAlert"):
        pass
    return [text.partition(". If you did not")[0] for text in sms.to(phone)]


def test_a_user_and_a_company_are_made_once_and_found_by_their_external_ids(source):
    user = ok(source.post("users", ANNA | {"externalId": 17, "email": "a@example.com"}), 201)
    body = {"externalId": "17", "name": "Дом", "type": "Agency", "headUserId": user["id"]}
    company, before = ok(source.post("companies", body), 201), written()

    assert (user["externalId"], user["subject"], user["emailConfirmed"]) == ("17", "s17", True)
    assert ok(source.post("users", ANNA | {"type": "Investor"}))["id"] == user["id"]
    assert ok(source.post("companies", body)) == company
    assert written() == before
    reader = Api(token=credentials.issue_credential(name="reader"))
    AgencyFactory()
    assert [each["id"] for each in reader.results("users", externalId="17")] == [user["id"]]
    assert reader.results("companies", externalId="17") == [company]
    assert reader.results("users", externalId="017") == []
    assert reader.get("users").status_code == 400
    for path, other in [
        ("users", ANNA | {"phone": "+79991234568"}),
        ("companies", body | {"name": "x"}),
    ]:
        assert list(source.post(path, other).json()["errors"]) == ["externalId"]
    assert (
        ok(source.patch(f"companies/{company['id']}", {"externalId": None}))["externalId"] is None
    )


def test_the_same_user_twice_at_once(source):
    answers = race(*[partial(source.post, "users", ANNA)] * 3)
    assert sorted(each.status_code for each in answers) == [200, 200, 201]


def test_only_the_source_gives_the_new_fields_and_it_sets_no_password(source, agency, head):
    writer = Api(token=credentials.issue_credential(name="writer", can_write=True))
    plain = {"phone": NEW, "fullName": "Anna", "type": "Agent"}
    for name, value in {"email": "a@example.com", "externalId": "1", "subject": "1"}.items():
        assert writer.post("users", plain | {name: value}).status_code == 403
    company = {"name": "x", "type": "Agency", "headUserId": head.id, "externalId": "1"}
    assert writer.post("companies", company).status_code == 403
    for api in (writer, Api(head)):
        assert api.patch(f"companies/{agency.id}", {"externalId": "1"}).status_code == 403
    assert source.post("users", plain | {"password": "correct horse battery"}).status_code == 403
    ok(writer.post("users", plain), 201)


def test_a_new_phone_has_every_effect_that_an_operators_has(source, agency, agent, sms):
    old, session = agent.phone, Api(agent)
    oidc_links.set_link(user_id=agent.id, subject="by-phone", by_phone=True)
    sent = invited(AgencyFactory(), old)

    ok(source.patch(f"users/{agent.id}", {"phone": NEW, "fullName": "Renamed"}))

    assert session.get("me").status_code == 401
    assert OidcLink.objects.count() == 0
    assert Invitation.objects.get(id=sent.id).status == "Revoked"
    assert list(agent.cards.values_list("phone", "full_name")) == [(NEW, "Renamed")]
    assert sent_alerts(sms, old) == ["Your PIN account now has another phone number"]
    assert str(AuditEntry.objects.get(action="user.phone_changed").actor) == "API: platform"


def test_what_is_unchanged_signs_nobody_out_and_tells_nothing(source, agent, sms):
    oidc_links.set_link(user_id=agent.id, subject="s", by_phone=True)
    same = {"phone": agent.phone, "fullName": agent.full_name, "subject": "s", "email": ""}
    session, before = Api(agent), written()

    ok(source.patch(f"users/{agent.id}", same | {"externalId": None}))

    assert session.get("me").status_code == 200
    assert written() == before
    assert sent_alerts(sms, agent.phone) == []
    assert ok(source.patch(f"users/{agent.id}", {"phone": NEW}))["subject"] == "s"


def test_a_new_subject_is_told_and_ends_the_sign_ins_and_a_refusal_changes_nothing(
    source, agent, sms
):
    oidc_links.set_link(user_id=agent.id, subject="first")
    session, route = Api(agent), f"users/{agent.id}"
    assert (
        source.patch(route, {"subject": "second", "phone": UserFactory().phone}).status_code == 400
    )
    assert session.get("me").status_code == 200
    assert sent_alerts(sms, agent.phone) == []

    assert ok(source.patch(route, {"subject": "second"}))["subject"] == "second"

    assert session.get("me").status_code == 401
    assert sent_alerts(sms, agent.phone) == ["Your PIN account is now linked to another sign-in"]


def test_an_erasure_is_final_for_the_external_id_and_drops_an_unsent_alert(source, operator, sms):
    user = ok(source.post("users", ANNA, Idempotency_Key="k"), 201)
    ok(source.patch(f"users/{user['id']}", {"phone": "+79991234568"}))
    ok(Api(operator).post(f"users/{user['id']}/erase"), 204)

    replayed = source.post("users", ANNA, Idempotency_Key="k").json()
    assert replayed["externalId"] == ""
    assert replayed["subject"] == ""
    assert sent_alerts(sms, NEW) == []
    other = ok(source.post("users", ANNA | {"externalId": "another"}), 201)
    for again in (
        source.post("users", ANNA | {"phone": "+79991234569", "subject": None}),
        source.patch(f"users/{other['id']}", {"externalId": ANNA["externalId"]}),
    ):
        assert refused(again) == (409, "IDENTITY_USER_ERASED")
    assert User.objects.filter(external_id__isnull=False).count() == 1
    assert ErasedIdentity.objects.count() == 2


def test_putting_an_agent_makes_one_membership_and_touches_no_pause_or_end(source, agency):
    user = UserFactory(user_type="Investor")
    put = partial(source.call, "PUT", f"companies/{agency.id}/agents/{user.id}")
    card, to_manage = (
        {"card": {"office": "North"}},
        invited(agency, user.phone, role="agency_admin"),
    )

    answers = race(partial(put, card), partial(put, card))

    assert sorted(each.status_code for each in answers) == [200, 201]
    assert User.objects.get(id=user.id).type == "Agent"
    assert emitted(MEMBERSHIPS)[0]["InvitationId"] is None
    assert Invitation.objects.get(id=to_manage.id).status == "Pending"
    pause(agency, user)
    schedule(agency, user)
    before = written()
    again = ok(put(card | {"rejoin": True}))
    assert again["card"]["office"] == "North"
    assert all([again["pause"], again["scheduledTermination"]])
    assert written() == before
    assert ok(put({"card": {"position": "Agent"}}))["card"]["position"] == "Agent"


def test_after_an_exit_it_needs_rejoin(source, agency, head):
    gone, dismissed, manager = hire(agency), hire(agency), office_manager(agency)
    leave.leave_agency(actor=gone)
    dismiss(agency, dismissed)
    managers.remove_manager(actor=head, company_id=agency.id, user_id=manager.id)
    for user in (gone, dismissed, manager):
        put = partial(source.call, "PUT", f"companies/{agency.id}/agents/{user.id}")
        assert refused(put()) == (409, "IDENTITY_AGENT_HAS_LEFT")
        ok(put({"rejoin": True}), 201)
    statuses = [each["status"] for each in source.results(f"users/{gone.id}/memberships")]
    assert statuses == ["Active", "Left"]


def test_nobody_is_put_into_a_suspended_agency_or_while_blocked(source, agency, operator):
    blocked = accounts.block_user(actor=operator, user_id=UserFactory().id)
    assert source.call("PUT", f"companies/{agency.id}/agents/{blocked.id}").status_code == 400
    companies.suspend_company(actor=operator, company_id=agency.id)
    answer = source.call("PUT", f"companies/{agency.id}/agents/{UserFactory().id}")
    assert refused(answer)[1] == "IDENTITY_COMPANY_SUSPENDED"
    assert Membership.objects.count() == 0


def test_its_webhooks_stop_when_it_is_revoked(source, operator, agency, pipeline, program):
    hook = {"url": f"http://{program.address}/", "topics": [MEMBERSHIPS]}
    its = ok(source.post("webhooks", hook), 201)["id"]
    anothers = ok(Api(operator).post("webhooks", hook), 201)["id"]
    assert source.post("webhooks", hook).status_code == 400
    assert [each["id"] for each in source.results("webhooks")] == [its]
    assert source.call("DELETE", f"webhooks/{anothers}").status_code == 404
    hire(agency)
    pipeline.drain()

    credentials.revoke_credential(name="platform")

    sender = Sender()
    until(lambda: (sender.step(), program.requests)[1])
    sender.close()
    assert len(program.requests) == 1
    assert webhooks.follow_makers() == 1
    assert webhooks.follow_makers() == 0
    assert str(Endpoint.objects.get(is_stopped=True).id) == its
    assert not recovery.stopped_of_platform().exists()


def test_a_platforms_own_permission_counts_for_its_roles_in_their_agency(
    source, agency, head, agent, settings
):
    settings.PIN_PERMISSIONS = {"listings.publish": ["agent", "office_head"]}
    boss, other = office_head(agency, add_office(agency, "North")), AgencyFactory()
    pause(agency, paused := hire(agency))

    def check(user, **where):
        return (
            Api(user).get("access/check", {"permission": "listings.publish", **where}).status_code
        )

    assert [check(each, companyId=agency.id) for each in (agent, boss, head, paused)] == [
        204,
        204,
        403,
        403,
    ]
    assert check(agent, companyId=other.id) == 403
    assert check(agent) == 403

    schedule(other, hire(other, agent))
    reach_the_moment()
    [held] = ok(source.get(f"users/{agent.id}/access"))["agencies"]
    assert (held["companyId"], held["roles"]) == (str(agency.id), ["agent"])
    assert held["permissions"] == [
        *("catalog.view", "chessboard.book", "chessboard.view", "crm.processes.work"),
        *("identity.agency.member", "listings.publish"),
    ]
    assert ok(source.get(f"users/{paused.id}/access")) == {"agencies": []}


def test_an_unknown_permission_is_403_and_says_so(agency, agent, caplog):
    def asked(permission):
        with caplog.at_level(logging.WARNING):
            answer = Api(agent).get(
                "access/check", {"permission": permission, "companyId": agency.id}
            )
        return refused(answer), answer.json().get("unknownPermission")

    assert asked("identity.users.view") == ((403, "PERMISSION_DENIED"), None)
    assert asked("listings.publsh") == ((403, "PERMISSION_DENIED"), "listings.publsh")
    assert [each.message for each in caplog.records if each.levelname == "WARNING"] == [
        "The permission 'listings.publsh' is unknown: PIN_PERMISSIONS lacks it."
    ]


@pytest.mark.parametrize(
    ("declared", "cause"),
    [
        ({"identity.users.manage": ["agent"]}, "cannot redefine"),
        ({"a b": ["agent"]}, "has the name 'a b'"),
        ({"listings": ["investor"]}, "the roles are agent"),
    ],
)
def test_a_wrong_declaration_stops_the_start(settings, declared, cause):
    settings.PIN_PERMISSIONS = declared
    with pytest.raises(ImproperlyConfigured, match=cause):
        access.check_declared()


def test_an_agencys_key_reads_what_its_webhooks_get(agency, head, pipeline, program, monkeypatch):
    by_head, other = {"actor": head, "company_id": agency.id}, AgencyFactory()
    key, route = (
        Api(token=agency_keys.issue(**by_head, name="x", can_write=False)[1]),
        f"companies/{agency.id}/events",
    )
    pipeline.drain()
    address = f"{route}?after={ok(key.get(route))['position']}"
    hook, _secret = webhooks.add(
        **by_head, url=f"http://{program.address}/", wanted=agency_events.topics()
    )
    win_deal(agency, agent := hire(agency))
    win_deal(other, hire(other, agent))
    configure(other, name=f'"CompanyId":"{agency.id}"')
    promote(agency, agent)
    pipeline.drain()
    monkeypatch.setattr(feed, "MOST_PASSED", 4)

    events = []
    while address:
        page = ok(key.get(address))
        events, address = events + page["results"], page["next"]

    assert {each["messageId"] for each in events} == {
        str(d.message_id) for d in hook.deliveries.all()
    }
    assert [each["topic"].split(".")[2] for each in events] == [
        *["company-invitation-changed"] * 2,
        *("agent-membership-changed", "deal-members-changed", "deal-closed"),
    ]
    assert set(events[0]["headers"]) == {"MessageId", "EventType", "ContractVersion", "OccurredAt"}
    assert key.get(route, {"topic": "pin.identity.access.v1"}).status_code == 400


def test_a_repeated_appointment_undoes_nothing_that_the_agency_decided(
    source, agency, head, operator
):
    def put(user, **more):
        route = f"companies/{agency.id}/managers/{user.id}"
        return source.call("PUT", route, {"role": "agency_admin", **more})

    dismissed, removed, leaving = (hire(agency) for _ in range(3))
    assert [put(user).status_code for user in (dismissed, removed, removed)] == [200] * 3
    dismiss(agency, dismissed)
    managers.remove_manager(actor=head, company_id=agency.id, user_id=removed.id)
    schedule(agency, leaving)

    for user in (dismissed, removed, leaving):
        assert refused(put(user)) == (409, "IDENTITY_AGENT_HAS_LEFT")
        ok(put(user, rejoin=True))
    companies.suspend_company(actor=operator, company_id=agency.id)
    closing.close_company(actor=operator, company_id=agency.id)
    assert refused(put(head, role="agency_head", rejoin=True)) == (409, "IDENTITY_COMPANY_CLOSED")
