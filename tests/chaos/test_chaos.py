import json
import subprocess
import sys
from datetime import timedelta
from decimal import Decimal
from uuid import uuid4

import pytest
from confluent_kafka import Producer

from memberships.models import Membership
from outbox import db
from outbox.models import Message
from tests.chaos.checker import check
from tests.chaos.mailboxes import Mail
from tests.chaos.record import Call, Record
from tests.support.factories import dismiss, hire, membership_of, open_deal, win_deal
from tests.support.jobs import run_all
from tests.support.pipeline import MEMBERSHIPS, Pipeline, empty_topics
from tests.support.processes import ROOT
from tests.support.servers import triggers_off
from tests.support.systems import look_over


def test_a_short_run_with_every_kind_of_fault_loses_nothing(broker):
    command = [sys.executable, "-m", "tests.chaos", "--seed=1", "--transitions=150", "--faults=8"]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)

    assert run.returncode == 0, run.stdout + run.stderr[-3000:]
    result = json.loads(run.stdout.splitlines()[-1])
    assert result.pop("transitions") >= 150
    assert result.pop("longest_outage_seconds") > 0
    assert result == {
        "faults": 8,
        "lost": 0,
        "phantom": 0,
        "reordered": 0,
        "double_effects": 0,
        "drift": 0,
        "admitted_after_exit": 0,
        "wrongly_closed": 0,
        "wrongly_shown_closed": 0,
    }


@pytest.mark.slow
def test_the_checker_reports_each_kind_of_damage(request, agency, agent):
    deal = win_deal(agency, agent)
    dismiss(agency, hire(agency))
    Pipeline().drain()
    done = {
        (str(m.id), status) for m in Membership.objects.all() for status in {"Active", m.status}
    }
    record = Record(done, won={str(deal.id): (str(agent.id), Decimal(1000))})
    kafka = request.getfixturevalue("kafka")
    sound = list(Message.objects.order_by("id"))
    left = [message for message in sound if message.topic == MEMBERSHIPS][-1]

    def damage_in(messages):
        empty_topics()
        producer = Producer({"bootstrap.servers": kafka.address})
        for message in messages:
            producer.produce(message.topic, message.payload, message.key, headers=message.headers)
        producer.flush()
        return {kind for kind, found in check(record, kafka.address).items() if found}

    def forged(payload):
        return Message(
            topic=left.topic, key=left.key, payload=payload, headers={"MessageId": str(uuid4())}
        )

    others = [message for message in sound if message is not left]
    unknown = json.dumps({**json.loads(left.payload), "MembershipId": str(uuid4())})
    assert damage_in([*sound, *sound]) == set()
    assert damage_in(others) == {"lost"}
    assert damage_in([*sound, forged(unknown)]) == {"phantom"}
    assert damage_in([left, *others]) == {"reordered"}
    assert "double_effects" in damage_in([*sound, forged(left.payload)])
    db.query("UPDATE crm_roster SET status = 'Active'")
    assert damage_in(sound) == {"drift"}
    db.query("UPDATE notifications SET kind = 'joined'")
    assert damage_in(sound) == {"drift", "lost", "double_effects"}


PLANTED = {
    "a wrong amount": "UPDATE rewards_commissions SET amount = 999",
    "an accrual with no source": "UPDATE rewards_commissions SET id = gen_random_uuid()",
    "a right with no source": """
        UPDATE access_effective_rights
        SET roles = jsonb_build_array(jsonb_build_array('agency_head', gen_random_uuid()))""",
    "live work with no working Executor and no flag": """
        UPDATE crm_participants SET (agent_user_id, membership_id) =
            (SELECT agent_user_id, id FROM agent_memberships WHERE status = 'Left')""",
    "a notification": "DELETE FROM notifications WHERE kind = 'excluded'",
}


def test_the_checker_names_what_is_planted(kafka, pipeline, agency, agent):
    deal, leaver = win_deal(agency, agent), hire(agency)
    open_deal(agency, agent)
    dismiss(agency, leaver)
    pipeline.drain()
    done = {(str(m.id), s) for m in Membership.objects.all() for s in {"Active", m.status}}
    record = Record(done, won={str(deal.id): (str(agent.id), Decimal(1000))})
    record.exits[str(membership_of(leaver, agency).id)] = db.now()
    record.served.append((agent.id, agency.id, db.now(), db.now()))
    announced = Message.objects.filter(topic=MEMBERSHIPS).order_by("id")
    record.hooked = [str(message.message_id) for message in announced]

    def named():
        damage = check(record, kafka.address)
        return {each.partition(":")[0] for found in damage.values() for each in found}

    assert named() == set()

    def call(began, ended):
        return Call(leaver.id, agency.id, *(start + timedelta(seconds=s) for s in (began, ended)))

    start = db.now()
    record.joins, record.departures = [call(0, 1), call(8, 9)], [call(3, 5)]
    record.pauses, record.resumptions = [call(12, 13)], [call(10, 11), call(16, 17)]
    record.admitted = [call(4, 6), call(7, 8.5), call(12.5, 14), call(15, 16.5)]
    assert named() == set()
    record.admitted = [call(6, 7), call(14, 15)]
    assert check(record, kafka.address)["admitted_after_exit"] == [
        f"a yes after an exit: {call(6, 7)}",
        f"a yes during a pause: {call(14, 15)}",
    ]
    record.admitted = []
    record.served.append((leaver.id, agency.id, db.now(), db.now()))
    assert named() == {"a request served after the exit"}
    record.hooked.reverse()
    assert "webhooks" in named()
    record.hooked.pop()
    assert "a webhook" in named()
    for what, sql in PLANTED.items():
        assert what not in named()
        with triggers_off():
            db.query(sql)
        assert what in named()


def test_an_account_that_is_wrongly_closed_or_wrongly_shown_so_is_counted(agency, agent, settings):
    settings.PIN_WEBHOOK_PRIVATE_HOSTS = []
    with Mail(agency, [agent, other := hire(agency)]) as mail:
        run_all("SystemCalls"), dismiss(agency, other), look_over(agency), run_all("SystemCalls")
        works, left = mail.holders
        assert (list(mail.damage()), mail.is_active(left)) == ([], False)
        mail.switch(left, True), mail.switch(works, False), mail.blocked.append((works, db.now()))
        kinds = sorted(kind for kind, _what in mail.damage())
    assert kinds == ["wrongly_closed", "wrongly_closed", "wrongly_shown_closed"]
