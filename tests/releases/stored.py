"""A small installation with a row in every table, and what it answers. All of it is made up."""

import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from unittest import mock
from uuid import uuid4

from axes.models import AccessAttempt, AccessAttemptExpiration, AccessFailureLog
from django.apps import apps
from django.conf import settings
from django.contrib.admin.models import LogEntry
from django.contrib.auth.models import Group, Permission
from django.contrib.sessions.models import Session
from django.test import Client, override_settings
from rest_framework_simplejwt.tokens import AccessToken, RefreshToken

from consumers import integrity, progress, runner
from consumers.crm import operations as crm
from consumers.crm.models import ReportedDeal
from consumers.definition import enabled
from consumers.rewards import operations as rewards
from consumers.systems.operations.checks import keep_draft
from consumers.webhooks import operations as webhooks
from memberships.auth import agency_keys, codes, credentials, passwords
from memberships.auth.clients import Client as Visitor
from memberships.importing import imports
from memberships.models import (
    AskedMove,
    ChangeAlert,
    ConfirmationCode,
    Counter,
    FormOutcome,
    IdempotentResponse,
    LostAccount,
    OidcSession,
    RequestCount,
    SignInCode,
    StaffImport,
)
from memberships.operations import accounts, erase, join, leave, managers
from memberships.operations.handover import Handover
from memberships.operations.import_history import Period, import_history
from memberships.operations.shared import oidc_links
from outbox import db
from outbox.envelopes import Envelope
from outbox.models import (
    Gap,
    Heartbeat,
    Horizon,
    PartitionEnd,
    RecoveredEvent,
    SeenVersion,
    StalledKey,
)
from pin_identity.local import programs
from tests.support import factories as make
from tests.support.api import Api
from tests.support.forms import Tab
from tests.support.pages import exported, uploaded
from tests.support.pipeline import MEMBERSHIPS, Pipeline
from tests.support.second_factor import enrolled
from tests.support.sign_in import at_home, signed_in
from tests.support.systems import a_handover, add_system

FAR = datetime(2199, 1, 1, tzinfo=UTC)
"""Whatever expires does so then, so that the answers do not depend on the day of the test."""


def record(server):
    """Returns the dump, and calls with the answers that they got just after it was made."""
    lifetime = FAR - db.now()
    with (
        override_settings(PIN_INVITATION_LIFETIME=lifetime, PIN_SMS_URL="log"),
        mock.patch.object(AccessToken, "lifetime", lifetime),
        mock.patch.object(RefreshToken, "lifetime", lifetime),
    ):
        return _record(server)


def _record(server):
    calls = _fill()
    if empty := [m._meta.db_table for m in apps.get_models(True) if not m._base_manager.exists()]:
        raise SystemExit(f"Give these tables a row in {__name__}: {', '.join(empty)}.")
    dump = programs.run(server.bin / "pg_dump", "--no-owner", "--no-privileges", server.url)
    for call in calls:
        call["answer"] = answer(call)
        assert call["answer"]["status"] < 300, (call["path"], call["answer"])
    return re.sub(r"(?m)^\\(un)?restrict .*\n", "", dump), calls  # An older psql lacks these.


def answer(call):
    if "session" in call:
        client = Client()
        client.cookies[settings.SESSION_COOKIE_NAME] = call["session"]
        page = client.get(call["path"], follow=True)
        is_signed_in = not re.search('name="username"|value="phone"', page.text)
        return {"status": page.status_code, "signedIn": is_signed_in}
    headers = call.get("headers", {})
    response = Api(token=call["token"]).call(call["method"], call["path"], call["body"], **headers)
    body = response.json() if response.content else None
    return {"status": response.status_code, "body": sorted(body) if call["is_fresh"] else body}


def _fill():
    operator, pipeline = make.OperatorFactory(), Pipeline()
    agency, other = make.AgencyFactory(name="Белый квартал"), make.AgencyFactory()
    head, manager = agency.head, make.office_manager(agency)
    agent, going, gone, quitter, blocked = (make.hire(agency) for _ in range(5))
    make.hire(other, agent)
    accounts.change_profile(actor=agent, full_name="Ёлкин Пётр", email="petr@example.com")
    accounts.block_user(actor=operator, user_id=blocked.id)
    began = datetime(2020, 2, 1, tzinfo=UTC)
    past = Period(1, "+79970000001", "Былова Анна", began, began + timedelta(400), "SelfLeave")
    import_history(company_id=agency.id, periods=[past])
    deal, won = make.open_deal(agency, gone), make.win_deal(agency, agent)
    crm.assign_role(actor=gone, seen=deal, role="CoAgent", user_id=going.id)
    crm.add_task(actor=gone, seen=deal, task_type="Meeting", due_at=FAR, assignee_id=going.id)
    make.dismiss(agency, gone, handover=Handover(agent.id), note="Переезд")
    make.dismiss(agency, going, effective_at=FAR, handover=Handover(head.id), note="По плану")
    make.invited(agency, gone.phone)
    programs_key = _fill_more(agency, leaver=gone)
    pipeline.deliver()
    commission = {"actor": head, "company_id": agency.id, "commission_id": won.id}
    rewards.adjust_commission(**commission, amount=Decimal("10.50"), note="Опечатка")
    rewards.pay_commission(**commission)
    runner.process(enabled()["crm"], [Envelope(MEMBERSHIPS, uuid4(), b"", b"{", {})])

    service = credentials.issue_credential(name="crm")
    sessions = {user: _session(user) for user in (head, operator)}
    sessions[agent] = at_home(agent).session.session_key
    tokens = {user: _sign_in(user) for user in (operator, head, manager, agent, gone)}
    Api().post("auth/token/refresh", {"refresh": tokens[manager]["refresh"]})
    Api().post("auth/sign-out", {"refresh": _sign_in(gone)["refresh"]})
    passwords.request_password_link(phone=quitter.phone, client="127.0.0.1")
    Api().post("auth/token", {"phone": quitter.phone, "password": "wrong"})
    with mock.patch("secrets.randbelow", return_value=123456):
        Api().post("auth/code", {"phone": agent.phone})

    def call(user, path, body=None, *, is_fresh=False, **more):
        token = tokens[user]["access"] if user in tokens else user
        asked = {"token": token, "method": "POST" if body else "GET", "path": path, "body": body}
        return {**asked, "is_fresh": is_fresh, **more}

    company, process = f"companies/{agency.id}", f"/api/agent/crm/deals/{deal.id}"
    key = {"Idempotency-Key": "released"}
    repeat = call(head, f"{company}/agent-invitations", {"phone": "+79970000002"}, headers=key)
    answer(repeat)
    pipeline.deliver()
    progress.advance()
    list(integrity.check())
    leave.leave_agency(actor=quitter)  # Its events stay unpublished.
    _fill_the_rest(operator)

    own = ["", "/agency-memberships", "/agent-invitations", "/notifications", "/commissions"]
    own += ["/performance", "/chats"]
    lists = ["agents", "agents?search=елкин", "agents?status=Left", f"agents/{going.id}"]
    lists += ["colleagues", "managers", "agent-invitations", "audit-log", "commissions"]
    platform = ["events?limit=200", "memberships/snapshot", company, f"users/{agent.id}"]
    return [
        *(call(user, f"me{path}") for user in (agent, gone, head) for path in own),
        *(call(manager, f"{company}/{path}") for path in lists),
        *(call(reader, path) for reader in (service, operator) for path in platform),
        *(call(agent, path) for path in (process, f"{process}/tasks", "/api/agent/crm/statistics")),
        call(agent, f"access/check?permission=chessboard.book&companyId={agency.id}"),
        call(programs_key, f"{company}/agents"),
        repeat,
        *(
            {"session": sessions[user], "path": path}
            for user, path in _pages(agency, agent, going, operator)
        ),
        call(None, "auth/token/refresh", {"refresh": tokens[agent]["refresh"]}, is_fresh=True),
        call(None, "auth/token", {"phone": head.phone, "password": make.PASSWORD}, is_fresh=True),
        call(None, "auth/code/confirm", {"phone": agent.phone, "code": "123456"}, is_fresh=True),
    ]


def _fill_more(agency, *, leaver):
    """Returns the secret of one of the agency's keys."""
    by_head = {"actor": agency.head, "company_id": agency.id}
    make.pause(agency, make.hire(agency, card={"office": "Север"}), note="Отпуск")
    make.office_head(agency, agency.offices.get())
    managers.remove_manager(**by_head, user_id=make.office_manager(agency).id)
    make.invited(agency, "+79970000003", role="agency_head")
    joiner = make.UserFactory()
    invitation = make.invited(agency, joiner.phone)
    join.become_agent(actor=joiner, invitation_id=invitation.id, policy_url="https://example.com/")
    _link(joiner, "at-the-issuer")
    enrolled(make.office_manager(agency))
    make.give_item(agency, notifier := make.hire(agency), "Ключ от офиса")
    make.give_notice(agency, notifier)
    make.proof_of(notifier)
    make.asked(agency)
    codes.send_code(phone=leaver.phone, client=Visitor("127.0.0.1", "ru"), purpose=codes.ERASURE)

    system, card = add_system(agency, usual=True), make.membership_of(leaver, agency).card
    system.needs.get_or_create(card_id=make.membership_of(notifier, agency).card.id)
    keep_draft(**by_head, system_id=system.id, content="Логин;Имя\nvera;Вера".encode())
    a_handover(agency, card).moves.create(kind="deals", item_id=1, successor_id=agency.head.id)

    make.refused_batch(agency)
    exported(agency)
    imports.remember(**by_head, lesson=lambda memory: None)
    uploaded(agency, "+79970000004")
    job = uploaded(agency, "+79970000005")
    imports.confirm(**by_head, job_id=job.id, headings=[])
    Tab(signed_in(agency.head), f"/admin/agency/{agency.id}/invite/").send(phone="+79970000006")

    hook, _secret = webhooks.add(**by_head, url="https://example.com/pin", wanted=[MEMBERSHIPS])
    webhooks.send_test(**by_head, endpoint_id=hook.id)
    hook.deliveries.get().attempts.create(at=db.now(), status=500, milliseconds=1)
    return agency_keys.issue(**by_head, name="1C", can_write=True)[1]


def _pages(agency, agent, going, operator):
    """The addresses that the manual shows, and those that an SMS links to."""
    of_head = ["", f"agency/{agency.id}/", f"agency/{agency.id}/agents/{going.id}/"]
    yield from ((agency.head, f"/admin/{path}") for path in of_head)
    yield operator, "/admin/"
    yield from ((agent, path) for path in ("/me/", "/me/record/", "/join"))


@override_settings(PIN_OIDC_ISSUER="https://issuer.example.com")
def _link(user, subject):
    oidc_links.set_link(user_id=user.id, subject=subject)


def _sign_in(user):
    return Api().post("auth/token", {"phone": user.phone, "password": make.PASSWORD}).json()


def _session(user):
    client = Client()
    client.post("/admin/login/", {"username": user.phone, "password": make.PASSWORD})
    return client.session.session_key


def _fill_the_rest(operator):
    """Tables that only a fault or a worker fills, and those that libraries bring unasked."""
    now = db.now()
    for model in (IdempotentResponse, SignInCode, ConfirmationCode, FormOutcome, StaffImport):
        model.objects.update(expires_at=FAR)
    Session.objects.update(expire_date=FAR)
    Counter.objects.create(name="conflicts", value=1)
    RequestCount.objects.create(route="/", method="GET", status=302, bucket=0, number=1, seconds=0)
    Heartbeat.objects.create(worker="publisher", at=now)
    Horizon.objects.create(id=1, position=0)
    LostAccount.objects.create(id=uuid4(), is_blocked=True, is_erased=False)
    SeenVersion.objects.create(aggregate_id=uuid4(), topic=MEMBERSHIPS, version=2)
    RecoveredEvent.objects.create(message_id=uuid4())
    Gap.objects.create(after=0, until=1)
    PartitionEnd.objects.create(topic=MEMBERSHIPS, partition=0, offset=0)
    OidcSession.objects.create(id=uuid4(), first_seen_at=now)
    _link(erased := make.UserFactory(), "erased-at-the-issuer")
    erase.erase_user(actor=operator, user_id=erased.id)
    ChangeAlert.objects.create(
        user=operator, phone=operator.phone, is_about_phone=True, expires_at=FAR
    )
    ids = {name: uuid4() for name in ("id", "company_id", "executor_id")}
    ReportedDeal.objects.create(**ids, external_id="1", outcome="Lost", closed_at=now)
    ids = ("company_id", "from_user_id", "to_user_id", "process_id")
    AskedMove.objects.create(**{name: uuid4() for name in ids})
    StalledKey.objects.create(topic=MEMBERSHIPS, key="x", attempts=1, retry_at=now, error="Timeout")
    AccessFailureLog.objects.create(username=operator.phone)
    AccessAttemptExpiration.objects.create(
        access_attempt=AccessAttempt.objects.get(), expires_at=now
    )
    LogEntry.objects.create(user=operator, action_flag=1, object_repr="Unused")
    Group.objects.create(name="Unused").permissions.add(Permission.objects.first())
