import time
from typing import Any

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic
from django.conf import settings

from outbox.contract import contracts
from outbox.refusals import Refusals

PARTITIONS = 3
"""Unless `KAFKA_PARTITIONS` says otherwise."""
COPIES = 3
"""With two of them in sync, one broker can be lost without losing an event or stopping a write."""


def create_topics(*, timeout: float = 30) -> dict[str, bool]:
    """Create the topics that are missing. Returns each topic, and whether it is new.

    Where all exist, it needs no Create ACL.
    """
    refusals = Refusals()
    config: dict[str, Any] = {**settings.KAFKA, "log_level": 0, "error_cb": refusals}
    admin = AdminClient(config)
    cluster = _describe(admin, refusals, time.monotonic() + timeout)
    copies = settings.KAFKA_REPLICATION_FACTOR or min(COPIES, len(cluster.brokers))
    in_sync = {"min.insync.replicas": "2"} if copies >= COPIES else {}
    created = dict.fromkeys(contracts(), False)
    wanted = [
        NewTopic(topic, settings.KAFKA_PARTITIONS, copies, config=in_sync)
        for topic in contracts()
        if topic not in cluster.topics
    ]
    outcomes = admin.create_topics(wanted, request_timeout=timeout) if wanted else {}
    for topic, outcome in outcomes.items():
        try:
            outcome.result()
            created[topic] = True
        except KafkaException as error:
            if (code := error.args[0].code()) == KafkaError.TOPIC_AUTHORIZATION_FAILED:
                cause = f"{topic} needs the Create ACL or, if it exists, the Describe ACL."
                raise KafkaException(KafkaError(code, cause)) from error
            if code != KafkaError.TOPIC_ALREADY_EXISTS:
                raise
    return created


def _describe(admin: AdminClient, refusals: Refusals, deadline: float) -> Any:
    while True:
        try:
            return admin.list_topics(timeout=2)
        except KafkaException as error:
            admin.poll(0)
            if cause := refusals.latest():
                raise KafkaException(KafkaError(error.args[0].code(), cause)) from error
            if time.monotonic() > deadline:
                raise
