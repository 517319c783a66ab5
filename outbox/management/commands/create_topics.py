from datetime import timedelta
from typing import Any

from confluent_kafka import KafkaException
from django.conf import settings
from django.core.management.base import BaseCommand, CommandError

from outbox.topics import create_topics, extend_retention


class Command(BaseCommand):
    help = "Create the Kafka topics that do not exist yet, and have all keep PIN_RECOVERY_DAYS."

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
        if existing := [topic for topic, is_new in topics.items() if not is_new]:
            self._extend(existing)

    def _extend(self, topics: list[str]) -> None:
        days = f"{settings.PIN_RECOVERY_RETENTION / timedelta(days=1):g} days"
        try:
            for topic in extend_retention(topics):
                self.stdout.write(f"{topic}: now keeps {days}")
        except KafkaException as error:
            self.stderr.write(
                f"Make sure that each topic keeps {days}, or a restore cannot be recovered. That "
                f"needs the ACLs DescribeConfigs and AlterConfigs here: {error.args[0].str()}"
            )
