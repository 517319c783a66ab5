import time
from datetime import timedelta
from typing import Any

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import (
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    ResourceType,
)
from confluent_kafka.cimpl import NewTopic
from django.conf import settings

from outbox.contract import contracts
from outbox.refusals import Refusals

COPIES = 3
"""The default replication factor, if the cluster has that many brokers.

With two replicas in sync, one broker can be lost without losing an event or stopping a write.
"""
_RETENTION = "retention.ms"


def create_topics(*, timeout: float = 30) -> dict[str, bool]:
    """Create the topics that are missing. Returns each topic, and whether it is new.

    Where all exist, it needs no Create ACL.
    """
    admin = _admin(refusals := Refusals())
    cluster = _describe(admin, refusals, time.monotonic() + timeout)
    copies = settings.KAFKA_REPLICATION_FACTOR or min(COPIES, len(cluster.brokers))
    options = {_RETENTION: str(_retention_ms())}
    options |= {"min.insync.replicas": "2"} if copies >= COPIES else {}
    created = dict.fromkeys(contracts(), False)
    wanted = [
        NewTopic(topic, settings.KAFKA_PARTITIONS, copies, config=options)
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


def extend_retention(topics: list[str], *, timeout: float = 30) -> list[str]:
    """Raise these topics' retention to `PIN_RECOVERY_DAYS`, and return those that kept less."""
    admin, wanted = _admin(Refusals()), _retention_ms()
    resources = [ConfigResource(ResourceType.TOPIC, topic) for topic in topics]
    described = admin.describe_configs(resources, request_timeout=timeout)
    short = [
        resource.name
        for resource, found in described.items()
        if 0 <= int(found.result()[_RETENTION].value) < wanted
    ]
    if short:
        entry = ConfigEntry(_RETENTION, str(wanted), incremental_operation=AlterConfigOpType.SET)
        changes = [
            ConfigResource(ResourceType.TOPIC, t, incremental_configs=[entry]) for t in short
        ]
        for outcome in admin.incremental_alter_configs(changes, request_timeout=timeout).values():
            outcome.result()
    return short


def _retention_ms() -> int:
    return settings.PIN_RECOVERY_RETENTION // timedelta(milliseconds=1)


def _admin(refusals: Refusals) -> AdminClient:
    config: dict[str, Any] = {**settings.KAFKA, "log_level": 0, "error_cb": refusals}
    return AdminClient(config)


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
