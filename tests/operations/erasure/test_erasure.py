import json
from datetime import timedelta
from decimal import Decimal
from functools import partial
from uuid import uuid4

import pytest
from django.contrib import messages
from django.contrib.sessions.models import Session
from django.core.management import call_command
from django.db import IntegrityError, connection, transaction
from django.test import Client

from consumers import runner
from consumers.definition import enabled
from consumers.models import DeadLetter
from consumers.notifications.models import Delivery
from consumers.rewards import operations as rewards
from memberships.auth import passwords
from memberships.backoffice.base.components import url
from memberships.errors import ValidationFailed
from memberships.models import AuditEntry, Consent, FormOutcome, Invitation, Membership, User
from memberships.models.audit import PERSONAL_KEYS
from memberships.operations import accounts, invite, leave, managers
from memberships.operations.erase import erase_user
from memberships.operations.handover import Handover
from outbox import db
from outbox.envelopes import Envelope
from pin_identity.local import programs
from tests.support import personal_columns
from tests.support.api import Api, ok, refused
from tests.support.factories import (
    PASSWORD,
    AgencyFactory,
    UserFactory,
    asked,
    dismiss,
    hire,
    invited,
    membership_of,
    office_manager,
    open_deal,
    reach_the_moment,
    win_deal,
)
from tests.support.forms import Tab
from tests.support.isolation import OPERATORS, POST_ONLY
from tests.support.jobs import run_due_exits
from tests.support.pages import every_url, furnished
from tests.support.pipeline import MEMBERSHIPS, emitted
from tests.support.races import queued_on
from tests.support.sign_in import at_home, signed_in

FIRST, SECOND = "+79261110007", "+79262220009"
RARE = ["Зюзюкин", "Zyzzyva", FIRST[2:], SECOND[2:], "quokka@", "rarenote"]


def erase(operator, user):
    return Api(operator).post(f"users/{user.id}/erase")


@pytest.fixture
def veteran(agency, head, operator, pipeline, sms, settings):
    """Someone who has been through every feature, and has left."""
    settings.PIN_PRIVACY_URL, keys = "https://example.com/privacy", iter(range(99))
    company = f"companies/{agency.id}"

    def post(path, body=None, status=200, actor=head):
        return ok(Api(actor).post(path, body, Idempotency_Key=str(next(keys))), status)

    stale = post(f"{company}/agent-invitations", {"phone": FIRST, "fullName": "Зюзюкин Ю."}, 201)
    post(f"{company}/agent-invitations/{stale['id']}/revoke")
    card = {"note": "rarenote 1", "personnelNumber": "0042"}
    sent = post(
        f"{company}/agent-invitations",
        {"phone": FIRST, "fullName": "Зюзюкин Юлий", "card": card},
        201,
    )
    phone = Client()
    phone.post("/join", {"phone": FIRST})
    phone.post("/join", {"code": sms.to(FIRST)[-1][:6]})
    phone.post("/join", {"full_name": "Зюзюкин Юлий"})
    phone.post("/join", {"invitation": sent["id"], "answer": "accept"})
    user = User.objects.get(phone=FIRST)
    accounts.change_profile(actor=user, full_name="Zyzzyva Julius", email="quokka@example.com")
    user = accounts.change_phone(actor=operator, user_id=user.id, phone=SECOND)
    user = passwords.set_password(actor=user, password=PASSWORD)
    agent, other = f"{company}/agents/{user.id}", AgencyFactory()
    path = f"{company}/memberships/{membership_of(user, agency).id}/card"
    ok(Api(head).call("PATCH", path, {"fullName": "Зюзюкин Ю. Ю.", "note": "rarenote 2"}))
    post(
        f"me/agent-invitations/{invited(other, SECOND, role='agency_admin').id}/accept", actor=user
    )
    for password in (PASSWORD, "wrong"):
        Client().post("/admin/login/", {"username": SECOND, "password": password})
    Api().post("auth/code", {"phone": SECOND})
    won = win_deal(agency, user, title="Client's flat")
    open_deal(agency, user, "Client's house")
    pipeline.drain()
    post(f"{company}/commissions/{won.id}/adjustments", {"amount": "5", "note": "rarenote 3"}, 201)
    post(f"{company}/commissions/{won.id}/pay")
    post(path.replace("/card", "/items"), {"name": "rarenote 7"}, 201)
    post(f"{agent}/pause", {"note": "rarenote 4"})
    Tab(signed_in(head), url("resume", agency.id, user.id, back=f"/admin/?q={SECOND[1:]}")).send()
    later = {
        "effectiveAt": "2099-01-01T00:00Z",
        "note": "rarenote 5",
        "successorAgentUserId": head.id,
    }
    post(f"{agent}/terminate", later, 202)
    reach_the_moment()
    run_due_exits()
    post(f"me/agent-invitations/{post(f'{agent}/reinstate', status=201)['id']}/accept", actor=user)
    post(f"{agent}/terminate", {"note": "rarenote 6", "successorAgentUserId": head.id})
    managers.remove_manager(actor=other.head, company_id=other.id, user_id=user.id)
    post(f"{agent}/reinstate", status=201)
    invited(other, SECOND, full_name="Zyzzyva")
    declined, _open = (asked(each, user) for each in (other, AgencyFactory()))
    post(f"companies/{other.id}/join-requests/{declined.id}/decline", actor=other.head)
    post("me/proofs", {"shows": "Record"}, 201, actor=user)
    pipeline.drain()
    Delivery.objects.filter(notification__recipient_id=user.id).update(
        error="550 quokka@example.com"
    )
    foreign = json.dumps(
        {"Name": "Зюзюкин Юлий", "Also": "Zyzzyva Julius", "Phone": SECOND}
    ).encode()
    runner.process(enabled()["crm"], [Envelope(MEMBERSHIPS, user.id, b"", foreign, {"To": FIRST})])
    return User.objects.get(id=user.id)


def spellings(text):
    """A dump writes bytes in hexadecimal."""
    return text.lower(), text.encode().hex(), json.dumps(text)[1:-1].encode().hex()


def found_in_a_dump(postgres):
    dump = programs.run(postgres.bin / "pg_dump", "--data-only", postgres.url).lower()
    dump += repr([session.get_decoded() for session in Session.objects.all()]).lower()
    return [text for text in RARE if any(each in dump for each in spellings(text))]


def test_nothing_of_an_erased_person_is_left_in_the_database(
    veteran, agency, head, operator, postgres, pipeline
):
    token, memberships = Api(veteran), list(Membership.objects.values())
    assert found_in_a_dump(postgres) == RARE

    ok(erase(operator, veteran), 204)
    pipeline.deliver()

    assert found_in_a_dump(postgres) == []
    assert list(Membership.objects.values()) == memberships
    assert [each["status"] for each in memberships] == ["Left", "Left"]
    latest = ok(Api(head).get(f"companies/{agency.id}/agents/{veteran.id}"))
    assert latest["agentFullName"] == ""
    assert latest["agentPhone"] == ""
    assert latest["card"]["personnelNumber"] == "0042"
    assert Api(head).results(f"companies/{agency.id}/commissions")[0]["paid"] == "1005.00"
    assert AuditEntry.objects.filter(action="user.erased").count() == 3
    assert (
        emitted("pin.identity.users.v1")[-1].items()
        >= {"Status": "Blocked", "Erased": True}.items()
    )
    assert emitted("pin.identity.access.v1")[-1]["Status"] == "Blocked"
    assert token.get("me").status_code == 401
    assert UserFactory(phone=SECOND).id != veteran.id
    call_command("check_integrity")
    keys = {key for data in AuditEntry.objects.values_list("data", flat=True) for key in data}
    assert keys - {*PERSONAL_KEYS, *personal_columns.KEPT_AUDIT_KEYS.split()} == set()


def test_an_export_has_all_of_it_and_nothing_of_others(veteran, head):
    answer = Api(veteran).get("me/data")

    for text in [*RARE, *(f"rarenote {n}" for n in range(1, 7)), "1000.00", "example.com/privacy"]:
        assert text in answer.text
    for text in ("Client's", head.full_name, head.phone, str(head.id)):
        assert text not in answer.text
    assert len(answer.json()["memberships"]) == 2


def test_every_column_that_can_hold_text_is_classified():
    found = db.query(
        "SELECT table_name::text, column_name::text FROM information_schema.columns"
        " WHERE table_schema = 'public' AND data_type ~ 'char|text|json|bytea|inet|ARRAY'"
    )
    groups = [*personal_columns.ERASED.items(), *personal_columns.KEPT.items()]
    assert sorted(found) == sorted(
        (table, name) for table, names in groups for name in names.split()
    )


def test_every_page_still_opens(operator, pipeline):
    world = furnished("Marker")
    leave.become_investor(
        actor=world.agent,
        handover=Handover(by_process={world.ids["process_id"]: world.agency.head.id}),
    )
    pipeline.drain()
    rewards.pay_commission(
        actor=operator, company_id=world.agency.id, commission_id=world.ids["commission_id"]
    )
    erase_user(actor=operator, user_id=world.agent.id)

    def not_opened(user):
        client = signed_in(user)
        found = {name: client.get(url, follow=True).status_code for name, url in every_url(world)}
        return {name: status for name, status in found.items() if status != 200}

    platforms = {name for name, _ in every_url(world) if name.startswith("platform_")}
    # These are given the id of an agency's webhook, and the erased person is no longer a manager.
    missing = platforms - {"platform_log", "platform_webhooks", "platform_add_webhook"}
    missing |= {"password_link", "remove_manager"}
    # An erasure deletes the draft imports and the exports of every agency that knew the person.
    missing |= {f"import_{step}" for step in ("columns", "preview", "discard", "result", "cancel")}
    missing |= {"import_reading", "import_terminate", "export"}
    for_anyone = dict.fromkeys(POST_ONLY, 405) | dict.fromkeys(missing, 404)
    assert not_opened(operator) == for_anyone
    assert not_opened(world.agency.head) == for_anyone | dict.fromkeys(OPERATORS | platforms, 403)


def test_who_cannot_be_erased_yet(agency, head, agent, operator, pipeline, settings):
    own = partial(Api(agent).post, "me/erase")
    deal = win_deal(agency, agent)
    for user in (agent, office_manager(agency), operator):
        assert refused(erase(operator, user)) == (409, "IDENTITY_USER_STILL_WORKS")

    leave.leave_agency(actor=agent)
    for _ in ("not yet consumed", "accrued"):
        assert refused(erase(operator, agent)) == refused(own()) == (409, "IDENTITY_USER_IS_OWED")
        pipeline.drain()

    rewards.pay_commission(actor=head, company_id=agency.id, commission_id=deal.id)
    assert refused(own()) == (409, "IDENTITY_USER_LEFT_RECENTLY")
    settings.PIN_ERASURE_WAIT = timedelta(0)
    ok(own(), 204)


def test_it_is_final(agency, head, agent, operator):
    ended = dismiss(agency, agent)
    ok(erase(operator, agent), 204)
    ok(erase(operator, agent), 204)

    for step in (accounts.unblock_user, partial(accounts.change_phone, phone=FIRST)):
        with pytest.raises(ValidationFailed):
            step(actor=operator, user_id=agent.id)
    assert Api(head).post(f"companies/{agency.id}/agents/{agent.id}/reinstate").status_code == 400
    assert (
        Api(head)
        .call("PATCH", f"companies/{agency.id}/memberships/{ended.id}/card", {"fullName": "Back"})
        .status_code
        == 400
    )
    with pytest.raises(IntegrityError):
        User.objects.filter(id=agent.id).update(status="Active")


def test_invitations_to_the_numbers_other_holders_stay(agency, head, operator):
    earlier = hire(agency, phone=FIRST, full_name="Earlier")
    accounts.change_phone(actor=operator, user_id=earlier.id, phone="+79991234567")
    user = UserFactory(phone=FIRST)
    invite.decline_invitation(actor=user, invitation_id=invited(agency, FIRST).id)
    accounts.change_phone(actor=operator, user_id=user.id, phone=SECOND)
    invited(agency, FIRST)

    erase(operator, user)

    assert list(Invitation.objects.order_by("created_at").values_list("phone", flat=True)) == [
        FIRST,
        "",
        FIRST,
    ]


@pytest.mark.parametrize(
    "sql",
    [
        """UPDATE audit_log SET data = data || '{"note": "forged"}'""",
        """UPDATE audit_log SET data = data || '{"role": ""}' WHERE data ? 'role'""",
        "UPDATE audit_log SET data = data - 'phone' WHERE data ? 'phone'",
        """UPDATE audit_log SET data = data || '{"phone": ""}', at = now() WHERE data ? 'phone'""",
        "UPDATE rewards_ledger SET note = 'forged'",
        "UPDATE rewards_ledger SET note = '', amount = 0",
        "DELETE FROM rewards_ledger",
    ],
)
def test_the_log_and_the_ledger_allow_no_other_change(agency, head, agent, pipeline, sql):
    deal = win_deal(agency, agent)
    pipeline.drain()
    rewards.adjust_commission(
        actor=head, company_id=agency.id, commission_id=deal.id, amount=Decimal(1), note="x"
    )
    rule = "append_only" if "audit_log" in sql else "rewards_history_is_kept"
    with pytest.raises(IntegrityError, match=rule):
        db.query(sql)


@pytest.mark.parametrize("order", [1, -1])
def test_an_erasure_races_a_reinstatement(agency, head, agent, operator, order):
    dismiss(agency, agent)
    calls = [
        partial(erase, operator, agent),
        partial(Api(head).post, f"companies/{agency.id}/agents/{agent.id}/reinstate"),
    ]

    erased, offered = queued_on(agent, *calls[::order])[::order]

    assert erased.status_code == 204
    assert offered.status_code == (400 if order == 1 else 201)
    assert set(Invitation.objects.values_list("phone", flat=True)) == {""}
    assert not Invitation.objects.filter(status="Pending").exists()


@pytest.mark.parametrize("order", [1, -1])
def test_an_erasure_races_an_acceptance(agency, operator, order):
    user = UserFactory()
    calls = [
        partial(erase, operator, user),
        partial(Api(user).post, f"me/agent-invitations/{invited(agency, user.phone).id}/accept"),
    ]

    erased, accepted = queued_on(user, *calls[::order])[::order]

    assert (erased.status_code, accepted.status_code) == ((204, 403) if order == 1 else (409, 200))
    assert Membership.objects.exists() == (order == -1)


@pytest.mark.parametrize("policy", ["", "https://example.com/privacy"])
def test_an_acceptance_on_the_page_records_the_policy_that_it_linked_to(
    agency, sms, settings, policy
):
    settings.PIN_PRIVACY_URL, user, phone = policy, UserFactory(), Client()
    invitation = invited(agency, user.phone)
    phone.post("/join", {"phone": user.phone})
    page = phone.post("/join", {"code": sms.to(user.phone)[-1][:6]}, follow=True)

    phone.post("/join", {"invitation": invitation.id, "answer": "accept"})

    assert (f'href="{policy}"' in page.text) == bool(policy)
    assert list(Consent.objects.values_list("user", "policy_url")) == [(user.id, policy)] * bool(
        policy
    )


def dead_letter(value, **headers):
    message = Envelope(MEMBERSHIPS, uuid4(), b"", value.encode(), headers)
    runner.process(enabled()["crm"], [message])
    return DeadLetter.objects.filter(message_id=message.message_id)


@pytest.mark.parametrize("name", ["A", "Active", '", "'])
def test_an_erasure_changes_nothing_but_personal_data(agency, head, operator, name):
    office = signed_in(head)
    user, other = hire(agency, full_name=name), hire(agency, full_name="Anna")
    Tab(office, url("pause", agency.id, other.id)).send()
    Tab(office, url("terminate", agency.id, membership_of(user, agency).id)).send()
    event = {"AgentUserId": str(user.id), "Status": "Active"}
    plain, cut = json.dumps(event), json.dumps(event)[:-1]
    others = json.dumps({"AgentUserId": str(other.id), "Name": name})
    named = json.dumps(event | {"Who": {"Name": name, "Phone": user.phone}, "Note": "Act A"})
    letters = [dead_letter(value) for value in (plain, cut, others, named)]

    ok(erase(operator, user), 204)

    *untouched, blanked = (bytes(letter.get().value).decode() for letter in letters)
    assert untouched == [plain, cut, others]
    assert json.loads(blanked) == event | {"Who": {"Name": "", "Phone": ""}, "Note": "Act A"}
    said = sorted(FormOutcome.objects.values_list("messages", flat=True))
    assert said == [[], [[messages.SUCCESS, "The access of Anna is paused."]]]


def test_an_erasure_reads_none_of_other_peoples_rows(agency, agent, operator):
    """Each of these tables gets 3,000 rows about others, and PostgreSQL counts what is read."""
    some_id, some_phone = "gen_random_uuid()::text", "'7995' || lpad(n::text, 7, '0')"
    crowd = {
        "django_session": "(session_key, session_data, expire_date) SELECT n, '', now()",
        "session_subjects": f"(session_id, about) SELECT n, ARRAY[{some_id}]",
        "form_outcomes": "(key, location, messages, is_running, about, expires_at)"
        f" SELECT n, '', '[]', false, ARRAY[{some_id}], now()",
        "idempotent_responses": "(user_id, key, fingerprint, status, headers, body, about,"
        f" expires_at) SELECT gen_random_uuid(), n, '', 200, '{{}}', '', ARRAY[{some_id}], now()",
        "consumer_dead_letters": "(consumer, topic, message_id, key, value, headers, error, about,"
        " failed_at) SELECT '', '', gen_random_uuid(), '', '', '{}', '',"
        f" ARRAY[{some_id}], now()",
        "audit_log": "(at, action, company_id, data) SELECT now(), 'user.phone_changed',"
        f" '{agency.id}', jsonb_build_object('invitationId', {some_id}, 'oldPhone', {some_phone})",
    }
    for table, rows in crowd.items():
        db.query(f"INSERT INTO {table} {rows} FROM generate_series(1, 3000) n")
    own = at_home(agent).session.session_key
    dismiss(agency, agent)
    db.query("VACUUM ANALYZE")
    connection.close()  # A new connection has counted nothing yet.

    with transaction.atomic():
        erase_user(actor=operator, user_id=agent.id)
        read = db.query(
            "SELECT relname, seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables"
        )

    assert {table: count for table, count in read if table in crowd and count > 50} == {}
    assert Session.objects.count() == 3000
    assert not Session.objects.filter(pk=own).exists()
