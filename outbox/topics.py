from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic
from django.conf import settings

from outbox.contract import contracts

PARTITIONS = 3


def create_topics(*, timeout: float = 30) -> dict[str, bool]:
    """Create the topics that are missing. Returns each topic, and whether it is new."""
    admin = AdminClient({**settings.KAFKA, "log_level": 0})
    wanted = [
        NewTopic(topic, PARTITIONS, settings.KAFKA_REPLICATION_FACTOR) for topic in contracts()
    ]
    created = {}
    for topic, outcome in admin.create_topics(wanted, request_timeout=timeout).items():
        try:
            outcome.result()
            created[topic] = True
        except KafkaException as error:
            if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                raise
            created[topic] = False
    return created
