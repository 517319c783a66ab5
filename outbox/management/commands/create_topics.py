from typing import Any

from confluent_kafka import KafkaException
from django.conf import settings
from django.core.management.base import BaseCommand, CommandError

from outbox.topics import create_topics


class Command(BaseCommand):
    help = "Create the Kafka topics that do not exist yet."

    def handle(self, **options: Any) -> None:
        if not settings.KAFKA:
            self.stdout.write("KAFKA_BOOTSTRAP_SERVERS is not set: events stay in the database.")
            return
        try:
            topics = create_topics()
        except KafkaException as error:
            servers = settings.KAFKA["bootstrap.servers"]
            raise CommandError(f"Kafka at {servers}: {error.args[0].str()}") from error
        for topic, is_new in topics.items():
            self.stdout.write(f"{topic}: {'created' if is_new else 'exists'}")
