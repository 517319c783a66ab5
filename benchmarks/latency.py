"""How long an event takes: to a reader of the topic, and to each consumer's effect."""

import json
import threading
import time
from itertools import cycle

from confluent_kafka import Consumer, TopicPartition
from django.conf import settings
from django.test import override_settings

from benchmarks import common
from benchmarks.peers import debezium
from memberships.operations import join, leave
from outbox import db
from outbox.topics import PARTITIONS
from pin_identity.local.programs import StartupError
from tests.factories import AgencyFactory, UserFactory
from tests.support.pipeline import MEMBERSHIPS, is_drained
from tests.support.stack import Http, with_token
from tests.support.waiting import until

RATE, TRANSITIONS = 50, 500


def measure(servers):
    agency, agents = AgencyFactory(open_enrollment=True), UserFactory.create_batch(50)

    def p99(name):
        return common.median_of_three(
            f"commit to reader, p99: {name}", "ms", lambda: _to_reader(servers, agency, agents)
        )

    with servers.processes() as processes:
        processes.start("publish_outbox")
        until(lambda: not db.query("SELECT FROM outbox_messages WHERE position IS NULL"))
        own = p99("PIN Identity")
    ratios = {}
    try:
        with debezium.running(servers, debezium.FOR_LATENCY):
            ratios["latency_vs_debezium"] = own / p99("Debezium")
    except StartupError as error:
        common.report("Debezium cannot run", error)
    for transport, kafka in [("Kafka", settings.KAFKA), ("database", {})]:
        common.start_afresh()
        with override_settings(KAFKA=kafka):
            _to_effects(servers, transport)
    return ratios


def _paced(count, rate):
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
    ends = [TopicPartition(MEMBERSHIPS, n) for n in range(PARTITIONS)]
    reader.assign(
        [TopicPartition(MEMBERSHIPS, p.partition, reader.get_watermark_offsets(p)[1]) for p in ends]
    )
    committed, arrived = {}, {}

    def read():
        while len(arrived) < TRANSITIONS and (message := reader.poll(30)) is not None:
            at, event = time.perf_counter(), json.loads(message.value())
            arrived[event["MembershipId"], event["Status"]] = at

    (reading := threading.Thread(target=read)).start()
    for number, agent in zip(_paced(TRANSITIONS, RATE), cycle(agents)):
        if number // len(agents) % 2:
            membership = leave.leave_agency(actor=agent, company_id=agency.id)
        else:
            _, membership = join.become_agent(actor=agent, company_id=agency.id)
        committed[str(membership.id), membership.status] = time.perf_counter()
    reading.join()
    reader.close()
    return 1000 * common.percentile([arrived[key] - at for key, at in committed.items()], 0.99)


def _to_effects(servers, transport):
    """From before the request is sent to the commit of each consumer's transaction."""
    agency = AgencyFactory(open_enrollment=True)
    agents, sent = [with_token(user) for user in UserFactory.create_batch(50)], {}
    with servers.processes() as processes:
        for command in ("publish_outbox", "consume all"):
            processes.start(*command.split())
        http = Http(processes.serve().url)
        until(is_drained)
        for number, agent in zip(_paced(400, 20), cycle(agents)):
            path = "agency-membership/leave" if number // len(agents) % 2 else "become-agent"
            at = time.time()
            answer = http.send("POST", f"/api/v1/me/{path}", agent.token, {"companyId": agency.id})
            sent[answer.headers["X-Trace-Id"]] = at
        until(is_drained)
    for consumer in settings.PIN_CONSUMERS:
        effects = dict(
            db.query(
                "SELECT headers->>'TraceId', max(pg_xact_commit_timestamp(inbox.xmin))"
                " FROM consumer_inbox inbox JOIN outbox_messages USING (message_id)"
                " WHERE consumer = %s GROUP BY 1",
                [consumer],
            )
        )
        delays = [1000 * (effects[trace].timestamp() - at) for trace, at in sent.items()]
        p50, p99 = (common.percentile(delays, share) for share in (0.5, 0.99))
        common.report(f"request to {consumer}, {transport}", f"p50 {p50:.0f} ms, p99 {p99:.0f} ms")
