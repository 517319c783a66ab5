import json
from uuid import uuid4

from confluent_kafka import (
    OFFSET_BEGINNING,
    OFFSET_END,
    Consumer,
    ConsumerGroupTopicPartitions,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, OffsetSpec
from django.conf import settings

from consumers import progress, runner
from consumers.definition import enabled
from consumers.notifications.delivery import deliver_next
from consumers.sources import DatabaseSource, KafkaSource
from memberships.contracts import MembershipChanged
from outbox import db, installation
from outbox.contract import contracts
from outbox.envelopes import Envelope
from outbox.models import Message
from outbox.publisher import Publisher
from outbox.topics import create_topics
from tests.support.waiting import until

MEMBERSHIPS = MembershipChanged.topic


class Pipeline:
    def __init__(self):
        self.publisher = Publisher()
        self.sources = {}

    def step(self, names=None):
        self.publisher.publish()
        for name in names or enabled():
            if name not in self.sources:
                source = KafkaSource if settings.KAFKA else DatabaseSource
                self.sources[name] = source(enabled()[name])
            self.sources[name].consume(*([0.01] if settings.KAFKA else []))

    def drain(self, *names):
        """Until these consumers, or all, have dealt with every event, and with those it caused."""
        until(lambda: self.step(names) or is_drained(*names), pause=0)

    def deliver(self):
        self.drain()
        while deliver_next():
            pass

    def close(self):
        for source in self.sources.values():
            if isinstance(source, KafkaSource):
                source.close()


def is_drained(*names):
    waiting = Message.objects.filter(position=None).exists()
    return not waiting and not any(progress.lag(enabled()[n]).events for n in names or enabled())


def emitted(topic=MEMBERSHIPS, after=0, **filters):
    rows = Message.objects.filter(topic=topic, id__gt=after, **filters).order_by("id")
    return [json.loads(row.payload) for row in rows]


def last_message_id():
    return db.query("SELECT coalesce(max(id), 0) FROM outbox_messages")[0][0]


def envelope(event, **headers):
    value = db.as_json(event).encode()
    return Envelope(event.topic, uuid4(), event.key.encode(), value, headers)


def deliver(*events):
    """Hand events to every consumer, as if another producer had sent them."""
    batch = [envelope(event) for event in events]
    for consumer in enabled().values():
        runner.process(consumer, [m for m in batch if m.topic in consumer.topics])


def drop_records():
    """As Kafka's retention does."""
    admin = AdminClient(settings.KAFKA)

    def emptied():
        ends = [
            TopicPartition(t, n, OFFSET_END)
            for t in contracts()
            for n in range(settings.KAFKA_PARTITIONS)
        ]
        return not any([each.exception() for each in admin.delete_records(ends).values()])  # noqa: C419

    until(emptied)


def empty_topics():
    create_topics()
    drop_records()
    start_groups()


def start_groups():
    """New ones, at the oldest record. Else each would find some dropped, and read the outbox."""
    settings.KAFKA_GROUP_PREFIX = f"{uuid4().hex}."
    admin = AdminClient(settings.KAFKA)
    ends = {
        TopicPartition(t, n): OffsetSpec.earliest()
        for t in contracts()
        for n in range(settings.KAFKA_PARTITIONS)
    }
    read = [
        TopicPartition(place.topic, place.partition, found.result().offset)
        for place, found in admin.list_offsets(ends).items()
    ]
    for name in enabled():
        group = ConsumerGroupTopicPartitions(installation.group(name), read)
        for outcome in admin.alter_consumer_group_offsets([group]).values():
            outcome.result()


def read_topics(address, *topics):
    """Everything in these topics, in each partition's order, read with no code of the product."""
    options = {"group.id": "reader", "enable.partition.eof": True, "enable.auto.commit": False}
    reader = Consumer({"bootstrap.servers": address, "fetch.wait.max.ms": 10, **options})
    unread = {(topic, number) for topic in topics for number in range(settings.KAFKA_PARTITIONS)}
    reader.assign([TopicPartition(*partition, OFFSET_BEGINNING) for partition in unread])
    messages = []
    while unread:
        message = until(lambda: [m] if (m := reader.poll(1)) is not None else [], pause=0)[0]
        if message.error() is None:
            messages.append(message)
        elif message.error().name() == "_PARTITION_EOF":
            unread.discard((message.topic(), message.partition()))
    reader.close()
    return messages
