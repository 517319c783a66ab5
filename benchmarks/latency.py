"""How long an event takes: to a reader of the topic, and to each consumer's effect."""

import json
import signal
import threading
import time
from itertools import cycle

from confluent_kafka import Consumer, TopicPartition
from django.conf import settings
from django.db import transaction
from django.test import override_settings

from benchmarks import common
from benchmarks.peers import debezium
from benchmarks.rounds import percentile, report, take_turns
from consumers.notifications.queue import oldest_waiting
from memberships.operations import join, leave
from outbox import db, log
from tests.support.factories import AgencyFactory, UserFactory, hire
from tests.support.gateway import Gateway
from tests.support.pipeline import MEMBERSHIPS, is_drained
from tests.support.stack import Http, with_token
from tests.support.waiting import until

RATE, TRANSITIONS, UNTIMED = 50, 300, 10
TERMINATIONS = 100


def measure(servers):
    agency, agents = AgencyFactory(open_enrollment=True), UserFactory.create_batch(50)

    def ours():
        connect.stop()
        db.query("TRUNCATE outbox_messages")  # Debezium has sent them, and marked none.
        publisher.send_signal(signal.SIGCONT)
        p99 = _to_reader(servers, agency, agents)
        _freeze(publisher)
        return p99

    def theirs():
        connect.resume()
        debezium.wait_for_streaming()
        with debezium.following():
            return _to_reader(servers, agency, agents)

    with (
        servers.processes() as processes,
        debezium.running(servers, debezium.FOR_LATENCY) as connect,
    ):
        publisher = processes.start("publish_outbox")
        until(lambda: not db.query("SELECT FROM outbox_messages WHERE position IS NULL"))
        runs = {"commit to reader, p99": ours, "the same through Debezium": theirs}
        own, other = take_turns("ms", runs, peer="the same through Debezium").values()
    for transport, kafka in [("Kafka", settings.KAFKA), ("database", {})]:
        common.start_afresh()
        with override_settings(KAFKA=kafka):
            _to_effects(servers, transport)
    return {"latency_vs_debezium": own / other}


def _freeze(publisher):
    """Between two batches, where it holds no lock."""
    with transaction.atomic():
        db.lock(log.PUBLISHING)
        publisher.send_signal(signal.SIGSTOP)


def paced(count, rate):
    started = time.perf_counter()
    for number in range(count):
        time.sleep(max(0, started + number / rate - time.perf_counter()))
        yield number


def _to_reader(servers, agency, agents):
    reader = Consumer(
        {
            "bootstrap.servers": servers.kafka.address,
            "group.id": "latency",
            "enable.auto.commit": False,
        }
    )
    ends = [TopicPartition(MEMBERSHIPS, n) for n in range(settings.KAFKA_PARTITIONS)]
    reader.assign(
        [TopicPartition(MEMBERSHIPS, p.partition, reader.get_watermark_offsets(p)[1]) for p in ends]
    )
    committed, arrived = {}, {}

    def read():
        while len(arrived) < TRANSITIONS and (message := reader.poll(30)) is not None:
            at, event = time.perf_counter(), json.loads(message.value())
            arrived[event["MembershipId"], event["Status"]] = at

    (reading := threading.Thread(target=read)).start()
    for number, agent in zip(paced(TRANSITIONS, RATE), cycle(agents)):
        if number // len(agents) % 2:
            membership = leave.leave_agency(actor=agent, company_id=agency.id)
        else:
            _, membership = join.become_agent(actor=agent, company_id=agency.id)
        committed[str(membership.id), membership.status] = time.perf_counter()
    reading.join()
    reader.close()
    delays = [arrived[key] - at for key, at in committed.items()]
    return 1000 * percentile(delays[UNTIMED:], 0.99)  # The first ones wake the contender.


def _to_effects(servers, transport):
    """From before a termination is sent, to the commit of each consumer's transaction and to the
    agent's SMS at a gateway."""
    agency, sent, texted = AgencyFactory(), {}, {}
    head, agents = with_token(agency.head), [hire(agency) for _ in range(TERMINATIONS)]

    def receive(path, body):
        texted[f"+{path[1:]}"] = time.time()
        return 200, {}

    with Gateway() as gateway, servers.processes() as processes:
        gateway.answer = receive
        for command in ("publish_outbox", "consume all", "run_timers"):
            processes.start(*command.split(), PIN_SMS_URL=f"json://{gateway.address}/{{phone}}")
        http = Http(processes.serve().url)
        until(lambda: is_drained() and not oldest_waiting(), seconds=120, pause=0.2)
        texted.clear()
        for _, agent in zip(paced(TERMINATIONS, 5), agents, strict=True):
            path, at = f"/api/v1/companies/{agency.id}/agents/{agent.id}/terminate", time.time()
            sent[http.send("POST", path, head.token, {}).headers["X-Trace-Id"]] = agent.phone, at
        until(lambda: is_drained() and texted.keys() >= {each.phone for each in agents})
    delays = {"the SMS": [texted[phone] - at for phone, at in sent.values()]}
    for consumer in settings.PIN_CONSUMERS:
        effects = dict(
            db.query(
                "SELECT headers->>'TraceId', max(pg_xact_commit_timestamp(inbox.xmin))"
                " FROM consumer_inbox inbox JOIN outbox_messages USING (message_id)"
                " WHERE consumer = %s GROUP BY 1",
                [consumer],
            )
        )
        delays[consumer] = [effects[trace].timestamp() - at for trace, (_, at) in sent.items()]
    for name, seconds in delays.items():
        p50, p99 = (1000 * percentile(seconds, share) for share in (0.5, 0.99))
        report(f"request to {name}, {transport}", f"p50 {p50:.0f} ms, p99 {p99:.0f} ms")
