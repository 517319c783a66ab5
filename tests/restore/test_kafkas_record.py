"""Kafka as the second record."""

import os
from pathlib import Path

import pytest
from confluent_kafka.admin import AdminClient, ConfigResource, ResourceType
from django.core.management import call_command

from outbox.contract import contracts
from outbox.models import Installation, Message
from outbox.publisher import Publisher
from tests.support import factories as make
from tests.support.pipeline import MEMBERSHIPS, read_topics
from tests.support.waiting import until

DAY_MS = 24 * 3600 * 1000


def sent():
    return {str(each.message_id) for each in Message.objects.filter(topic=MEMBERSHIPS)}


def held(kafka):
    return {
        dict(m.headers())["MessageId"].decode() for m in read_topics(kafka.address, MEMBERSHIPS)
    }


def days_kept(settings):
    admin, topics = AdminClient(settings.KAFKA), contracts()
    found = admin.describe_configs([ConfigResource(ResourceType.TOPIC, each) for each in topics])
    return {int(each.result()["retention.ms"].value) / DAY_MS for each in found.values()}


def test_topics_keep_the_recovery_days_and_an_existing_one_is_extended(kafka, settings):
    assert min(days_kept(settings)) >= 35

    settings.PIN_RECOVERY_RETENTION *= 2
    call_command("create_topics")

    until(lambda: days_kept(settings) == {70})


@pytest.mark.parametrize("noticed", ["at a start", "by the next event", "while idle"])
def test_what_a_broker_loses_in_a_power_cut_is_sent_again(kafka, agency, agent, noticed, caplog):
    (publisher := Publisher()).publish()
    flushed = {file: file.stat().st_size for file in kafka.folder.glob("data/pin.*/*.log")}
    make.dismiss(agency, agent), publisher.publish()
    kafka.process.kill(), kafka.process.wait()
    for file in filter(Path.exists, flushed):
        os.truncate(file, flushed[file])
    kafka.start()
    assert not sent() <= held(kafka)

    if noticed == "at a start":
        publisher = Publisher()
    elif noticed == "while idle":
        publisher.watch()
    else:
        make.hire(agency, agent)

    until(lambda: publisher.publish() >= 0 and sent() <= held(kafka))
    assert Installation.objects.get().record_lost_at
    assert "Kafka has lost the end" in caplog.text
