"""A fault of ours is told as one, and stops nothing else."""

from datetime import timedelta

import pytest
from django.db import IntegrityError
from django.test import Client

from consumers import runner
from consumers.crm import offboarding
from consumers.crm.guard import CrmGuard
from consumers.crm.models import RosterEntry
from consumers.definition import Consumer, Subscription
from consumers.models import DeadLetter
from memberships import counters, events
from memberships.contracts import MembershipChanged
from memberships.models import Counter, Invitation, User
from memberships.operations import accounts
from memberships.operations.shared.atomic import operation
from outbox import db
from outbox.polling import Timer
from pin_identity import timers
from tests.support.api import Api, refused
from tests.support.factories import (
    foreign_exit,
    hire,
    invited,
    membership_of,
    reach_the_moment,
    schedule,
)
from tests.support.jobs import run_due
from tests.support.pipeline import deliver, envelope

WRONG_SQL = ["SELECT no_such_column", "SELEC", "SELECT no_such_function()", "SELECT 1 / 0"]


def rename(user):
    client = Client(raise_request_exception=False)
    headers = {"Authorization": f"Bearer {Api(user).token}"}
    return client.patch("/api/v1/me", {"fullName": "New"}, "application/json", headers=headers)


@pytest.mark.parametrize("sql", WRONG_SQL)
def test_a_handlers_wrong_sql_makes_a_dead_letter_and_later_messages_go_on(agency, agent, sql):
    bad, good = (events.snapshot(membership_of(user, agency)) for user in (agent, hire(agency)))

    def handle(batch):
        for event in batch:
            db.query(sql if event == bad else "INSERT INTO counters VALUES ('applied', 1)")

    consumer = Consumer("crm", [Subscription(MembershipChanged, handle)])
    runner.process(consumer, [envelope(bad), envelope(good)])

    assert bytes(DeadLetter.objects.get().key).decode() == bad.key
    assert Counter.objects.filter(name="applied").exists()


@pytest.mark.parametrize(
    ("sql", "answer"),
    [
        ("SELECT no_such_column", (500, "INTERNAL_ERROR")),
        ("UPDATE users SET type = 'Nonsense'", (500, "INTERNAL_ERROR")),
        ("SET LOCAL statement_timeout = 1; SELECT pg_sleep(5)", (503, "SERVICE_UNAVAILABLE")),
    ],
)
def test_a_request_tells_our_fault_from_an_outage_and_logs_it(
    head, monkeypatch, caplog, sql, answer
):
    monkeypatch.setattr(accounts, "change_profile", operation()(lambda **details: db.query(sql)))

    assert refused(rename(head)) == answer
    assert [record.levelname for record in caplog.records if record.exc_info] == ["ERROR"]


def test_a_constraint_with_no_error_of_its_own_is_not_called_a_conflict(head):
    with pytest.raises(IntegrityError), operation():
        User.objects.update(status="Nonsense")


def test_one_termination_that_raises_stops_no_other_and_no_timer(
    agency, agent, monkeypatch, caplog
):
    other, live_work = hire(agency), CrmGuard.live_work
    for leaver in (agent, other):
        schedule(agency, leaver)
    invited(agency, "+79991234567")
    Invitation.objects.filter(status="Pending").update(expires_at=reach_the_moment())

    def broken(self, *, user_id, company_id):
        return (
            1 / 0
            if user_id == agent.id
            else live_work(self, user_id=user_id, company_id=company_id)
        )

    monkeypatch.setattr(CrmGuard, "live_work", broken)
    run_due()

    assert [membership_of(user, agency).status for user in (agent, other)] == ["Active", "Left"]
    assert Invitation.objects.filter(status="Expired").exists()
    assert "ZeroDivisionError" in caplog.text
    assert counters.timer_failures() == 1
    assert run_due() == 0  # It waits for its next attempt.


def test_a_timer_that_raises_stops_no_other(agency, agent, monkeypatch):
    schedule(agency, agent)
    invited(agency, "+79991234567")
    Invitation.objects.filter(status="Pending").update(expires_at=reach_the_moment())
    faulty = Timer(lambda: 1 / 0, Invitation.objects.all)
    monkeypatch.setattr(timers, "TIMERS", [faulty, *timers.TIMERS])

    assert run_due() == 2
    assert counters.timer_failures() == 1


def test_one_deferred_exit_that_raises_stops_no_other(agency, agent, monkeypatch):
    soon = db.now() + timedelta(days=1)
    bad, good = (foreign_exit(user, agency, soon) for user in (agent, hire(agency)))
    deliver(bad, good)
    RosterEntry.objects.update(offboard_at=db.now())
    offboard = offboarding.offboard
    monkeypatch.setattr(
        offboarding, "offboard", lambda ids: 1 / 0 if bad.membership_id in ids else offboard(ids)
    )

    assert offboarding.offboard_due() == 1
    assert RosterEntry.objects.exclude(offboard_at=None).get().pk == bad.membership_id
