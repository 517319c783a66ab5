"""Data stored by a release opens whole."""

import json
import re
from datetime import date, timedelta

import jwt
import pytest
from django.contrib.sessions.models import Session
from django.core.management import call_command
from django.test import Client

from consumers.crm.models import RosterEntry
from memberships.auth import tokens
from memberships.models import (
    Card,
    Export,
    IdempotentResponse,
    Invitation,
    Job,
    JoinLink,
    Membership,
    Proof,
    ScheduledTermination,
    StaffImport,
    User,
)
from outbox import db, installation
from outbox.models import Message
from tests.releases import files, stored
from tests.support import servers
from tests.support.factories import reach_the_moment
from tests.support.jobs import run_due_exits, run_next

WITHDRAWN_ADDRESSES = [
    f"/admin/{path}/"
    for path in (
        *("memberships/membership", "memberships/invitation", "memberships/roleassignment"),
        *("memberships/auditentry", "crm/process", "rewards/commission", "settings"),
    )
]
"""The changelog tells of these."""
MOVED = {
    # Tokens are encrypted now, and the test compares them apart.
    "join_links": "token",
    "proofs": "token",
    # These belong to a card now, and a test of their own follows them.
    "issued_items": "membership_id",
    # It is computed, and has more words now.
    "agent_cards": "search_text",
    # What waited is a job now, and has a test of its own.
    "change_alerts": "attempt_at",
    "email_link_requests": "user_id attempt_at expires_at",
    "exports": "attempt_at done total exporter",
    "password_link_requests": "phone attempt_at expires_at",
    "resignations": "attempt_at",
    "scheduled_terminations": "attempt_at",
    "staff_imports": "attempt_at reading_step stage",
}


@pytest.fixture(params=files.RELEASES, ids=lambda folder: folder.name)
def release(request, postgres, use_copy):
    """Django is pointed at the release's dump, restored and not yet migrated."""
    files.load_dump(request.param, postgres, use_copy("template0"))
    return request.param


def columns():
    return dict(
        db.query(
            "SELECT table_name::text, string_agg(quote_ident(column_name), ', ')"
            " FROM information_schema.columns WHERE table_schema = 'public' GROUP BY 1"
        )
    )


def rows(tables):
    return {
        (table, row)
        for table, names in tables.items()
        for (row,) in db.query(f"SELECT ROW({names})::text FROM {table}")
    }


def without_added_fields(answer, like):
    if isinstance(answer, dict) and isinstance(like, dict):
        return {n: without_added_fields(v, like[n]) for n, v in answer.items() if n in like}
    if isinstance(answer, list) and isinstance(like, list) and len(answer) == len(like):
        return list(map(without_added_fields, answer, like))
    return answer


def as_released(answer):
    """The changelog tells that amounts, zones, a role and a notice are worded otherwise now."""
    text = json.dumps(answer, ensure_ascii=False).replace("(Moscow, UTC+3)", "(UTC+03)")
    text = text.replace("“Administrator”", "“Office manager”")
    text = text.replace("See who takes their work.", "Name a successor.")
    return json.loads(re.sub(r"([\d,.]+)\xa0RUB", lambda sum_: sum_[1].replace(",", ""), text))


def with_a_new_token(call):
    """The first release's access tokens are refused, and their holders get new ones."""
    token = call.get("token") or ""
    if token.count(".") != 2 or jwt.get_unverified_header(token)["alg"] != "HS256":
        return call
    assert stored.answer(call)["status"] == 401
    holder = User.objects.get(id=jwt.decode(token, options={"verify_signature": False})["user_id"])
    return call | {"token": tokens.issue(holder)["access"]}


def test_a_releases_dump_migrates_whole_and_gives_the_same_answers(release, settings, request):
    settings.PIN_SMS_URL = "log"
    tables = columns()
    tokens_of = {
        model: dict(db.query(f"SELECT id, token FROM {model._meta.db_table}"))
        for model in (JoinLink, Proof)
        if "token" in tables.get(model._meta.db_table, "").split(", ")
    }
    assert {table for table, _ in rows(tables)} == set(tables)
    for table in tables.keys() & MOVED.keys():
        kept = [name for name in tables.pop(table).split(", ") if name not in MOVED[table].split()]
        tables |= {table: ", ".join(kept)} if kept else {}
    before = rows(tables)
    prefix, unconfirmed = "pin-identity.", []
    if int(release.name) >= 3:
        [(prefix,)] = db.query("SELECT group_prefix FROM outbox_life")
        unconfirmed = ["petr@example.com"]

    call_command("migrate", verbosity=0)

    assert before - rows(tables) == set()
    call_command("recover_after_restore", "--nothing-lost")  # A dump is a move.
    assert not Membership.objects.filter(card=None).exists()
    assert installation.group("crm") == f"{prefix}crm"
    assert [user.email for user in User.objects.filter(email_confirmed=False)] == unconfirmed
    for call in files.read_json(release / "calls.json.gz"):
        if call["path"] in WITHDRAWN_ADDRESSES:
            assert stored.answer(call)["status"] == 404
            continue
        now = without_added_fields(stored.answer(with_a_new_token(call)), call["answer"])
        assert as_released(now) == as_released(call["answer"]), call["path"]

    for model, released in tokens_of.items():
        assert {link.id: link.token for link in model.objects.all()} == released
        assert {Client().get(link.url).status_code for link in model.objects.all()} == {200}

    for session in Session.objects.all():
        held = session.get_decoded()
        assert (held.get("_auth_user_id") or held["me_id"]) in session.subjects.about
    assert "79970000002" in IdempotentResponse.objects.get().about

    assert Message.objects.filter(position=None).exists()
    going = ScheduledTermination.objects.get(status="Pending").membership_id
    reach_the_moment()
    run_due_exits()
    request.getfixturevalue("pipeline").drain()

    assert Membership.objects.get(id=going).status == RosterEntry.objects.get(pk=going).status
    assert Membership.objects.get(id=going).status == "Left"
    call_command("check_integrity")


@pytest.mark.slow
def test_this_checkout_can_be_recorded_with_a_row_in_every_table(postgres):
    servers.empty_database()
    call_command("migrate", verbosity=0)  # puts back the rows that Django gives a new database

    dump, calls = stored.record(postgres)

    assert "Белый квартал" in dump
    assert {call["answer"]["status"] for call in calls} <= {200, 201, 204}


def test_what_waited_in_the_third_release_is_done_as_jobs(postgres, use_copy):
    files.load_dump(files.RELEASES[2], postgres, use_copy("template0"))
    db.query("UPDATE exports SET content = NULL, attempt_at = now()")
    db.query("UPDATE staff_imports SET stage = 'Draft', content = '+79990001001', is_pasted = true")

    call_command("migrate", verbosity=0)

    waiting = {"DueExit", "PasswordLink", "EmailLink", "ChangeAlert", "ReadImport", "Export"}
    assert set(Job.objects.values_list("kind", flat=True)) == waiting
    call_command("recover_after_restore", "--nothing-lost")
    Job.objects.update(expires_at=None)
    run_next("Export"), run_next("ReadImport")
    assert Export.objects.get().content
    assert StaffImport.objects.filter(stage="Draft").exclude(outline=None).count() == 1


@pytest.mark.parametrize("is_new", [True, False])
def test_things_and_those_invited_with_a_past_first_day_come_onto_cards(postgres, use_copy, is_new):
    files.load_dump(files.RELEASES[2], postgres, use_copy("template0"))
    things = db.query("SELECT id, membership_id FROM issued_items ORDER BY id")
    [(sent_id,)] = db.query(
        "UPDATE company_invitations SET card = %s WHERE id = (SELECT id FROM company_invitations"
        " WHERE status = 'Pending' AND role = 'agent' AND reinstates_id IS NULL LIMIT 1)"
        " RETURNING id",
        [json.dumps({"started_on": "2020-02-01", "position": "Агент"})],
    )
    if is_new:
        db.query("UPDATE company_invitations SET phone = '+79995550101' WHERE id = %s", [sent_id])

    call_command("migrate", verbosity=0)

    moved = Card.objects.filter(items__id__in=dict(things)).order_by("items__id")
    assert list(moved.values_list("items__id", "membership")) == things
    sent = Invitation.objects.get(id=sent_id)
    card = sent.for_card
    earlier = Card.objects.filter(company=sent.company, phone=sent.phone).exclude(id=card.id)
    first = date(2020, 2, 1) if is_new else earlier.get().days(sent.company.zone)[1] + timedelta(1)
    assert (card.started_on, card.position, card.phone) == (first, "Агент", sent.phone)
    assert card.is_unclaimed
    assert list(card.items.values_list("name", flat=True)) == sent.company.usual_items
