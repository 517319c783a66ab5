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


def create_topics(*, timeout: float = 30) -> dict[str, bool]:
    """Create the topics that are missing. Returns each topic, and whether it is new.

    Where all exist, it needs no Create ACL.
    """
    refusals = Refusals()
    config: dict[str, Any] = {**settings.KAFKA, "log_level": 0, "error_cb": refusals}
    admin = AdminClient(config)
    existing = _existing(admin, refusals, time.monotonic() + timeout)
    created = dict.fromkeys(contracts(), False)
    wanted = [
        NewTopic(topic, settings.KAFKA_PARTITIONS, settings.KAFKA_REPLICATION_FACTOR)
        for topic in contracts()
        if topic not in existing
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


def _existing(admin: AdminClient, refusals: Refusals, deadline: float) -> set[str]:
    while True:
        try:
            return set(admin.list_topics(timeout=2).topics)
        except KafkaException as error:
            admin.poll(0)
            if cause := refusals.latest():
                raise KafkaException(KafkaError(error.args[0].code(), cause)) from error
            if time.monotonic() > deadline:
                raise
