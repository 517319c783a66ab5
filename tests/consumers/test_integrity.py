from datetime import timedelta

import pytest
from django.core.management import CommandError, call_command

from consumers import integrity, progress
from consumers.models import InboxEntry
from consumers.notifications.models import Notification
from consumers.rewards.models import Commission
from outbox import db, log
from outbox.models import Message
from tests.support.factories import dismiss, hire, open_deal, win_deal
from tests.support.pipeline import MEMBERSHIPS, emitted, last_message_id
from tests.support.servers import triggers_off


@pytest.fixture
def history(agency, agent):
    win_deal(agency, agent)
    open_deal(agency, agent)
    dismiss(agency, hire(agency))


def problems():
    return [problem for chunk in integrity.check() for problem in chunk]


@pytest.mark.parametrize(
    ("consumer", "damage"),
    [
        ("crm", "UPDATE crm_roster SET status = 'Active'"),
        ("rewards", "UPDATE rewards_agent_performance SET may_accrue = true"),
        ("rewards", "DELETE FROM rewards_commissions"),
        ("messenger", "DELETE FROM messenger_chat_members"),
        ("access", "UPDATE access_effective_rights SET roles = '[]'"),
    ],
)
def test_drift_is_named_and_repaired_even_past_retention(
    history, pipeline, settings, capsys, consumer, damage
):
    pipeline.drain()
    settings.PIN_OUTBOX_RETENTION = timedelta(0)
    log.prune()
    assert problems() == []
    assert Message.objects.count() == 0
    told = Notification.objects.count()
    db.query(damage)

    with pytest.raises(CommandError):
        call_command("check_integrity")
    assert capsys.readouterr().out.startswith(f"{consumer}: differs")
    call_command("resync_consumers", consumer)

    pipeline.drain()
    assert (problems(), Notification.objects.count()) == ([], told) == ([], 6)


def test_a_new_consumer_starts_from_a_snapshot(history, pipeline, settings):
    settings.PIN_CONSUMERS, settings.PIN_OUTBOX_RETENTION = ["crm"], timedelta(0)
    pipeline.drain()
    log.prune()
    settings.PIN_CONSUMERS = ["crm", "rewards", "notifications", "messenger", "access"]

    call_command("resync_consumers")

    assert problems() == []
    assert Commission.objects.get().status == "Accrued"
    assert not Notification.objects.exists()


def test_an_event_on_its_way_is_not_drift_until_it_is_late(history):
    assert problems() == []
    Message.objects.update(occurred_at=db.now() - integrity.GRACE)
    assert {problem.partition(":")[0] for problem in problems()} == {
        "crm",
        "rewards",
        "messenger",
        "access",
    }


@pytest.mark.parametrize(
    ("rule", "damage"),
    [
        ("AM2", "DELETE FROM agent_memberships WHERE status = 'Left'"),
        ("AM4", "UPDATE users SET type = 'Investor'"),
        ("AM5", "UPDATE companies SET type = 'Developer'"),
        ("AM6", "DELETE FROM role_assignments"),
    ],
)
def test_a_broken_invariant_is_named(history, rule, damage):
    with triggers_off():
        db.query(damage)
    assert any(problem.startswith(f"identity: {rule}") for problem in problems())


def test_the_inbox_is_pruned_in_bounded_batches(history, pipeline, settings, monkeypatch):
    pipeline.drain()
    assert progress.prune_inbox() == 0
    settings.PIN_INBOX_RETENTION, before = timedelta(0), InboxEntry.objects.count()
    monkeypatch.setattr(db, "PRUNE_BATCH", 3)

    assert progress.prune_inbox() == 3
    assert InboxEntry.objects.count() == before - 3


def test_a_replay_ends_with_each_agents_latest_membership(agency, agent, monkeypatch):
    monkeypatch.setattr(integrity, "CHUNK", 2)
    for _ in range(6):
        dismiss(agency, agent)
        hire(agency, agent)
    periods, before = agent.memberships.order_by("joined_at"), last_message_id()

    call_command("replay_events", MEMBERSHIPS)

    told = emitted(after=before)
    assert [event["MembershipId"] for event in told] == [str(each.id) for each in periods]
    assert [event["Status"] for event in told] == ["Left"] * 6 + ["Active"]
