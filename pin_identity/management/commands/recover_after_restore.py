from argparse import ArgumentParser
from typing import Any

from confluent_kafka import KafkaException
from django.conf import settings
from django.core.management.base import BaseCommand, CommandError

from consumers.webhooks import operations as webhooks
from memberships.auth import credentials
from outbox import db
from pin_identity import recovery
from pin_identity.management.asking import confirms


class Command(BaseCommand):
    help = "Run it on a database that has been restored or moved. No process works until then."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--no-input",
            "--noinput",
            action="store_true",
            help="do not ask, and leave the platform's keys and webhooks stopped",
        )
        parser.add_argument(
            "--without-kafka", action="store_true", help="go on though its Kafka is gone for good"
        )
        kind = parser.add_mutually_exclusive_group()
        kind.add_argument(
            "--as-copy", action="store_true", help="for staging: the original goes on running"
        )
        kind.add_argument(
            "--nothing-lost",
            action="store_true",
            help="after a planned move, for which every process was stopped before the dump",
        )

    def handle(self, *, no_input: bool, nothing_lost: bool, **options: Any) -> None:
        if options["as_copy"]:
            recovery.become_a_copy()
            self.stdout.write("It is an installation of its own, with keys and webhooks stopped.")
            return
        if not settings.KAFKA and recovery.has_used_kafka() and not options["without_kafka"]:
            raise CommandError(
                "This database has published to Kafka, which knows what was undone. Set "
                "KAFKA_BOOTSTRAP_SERVERS or, if that Kafka is gone, give --without-kafka."
            )
        try:
            loss = recovery.assess()
        except KafkaException as error:
            cause = error.args[0].str()
            raise CommandError(f"Kafka cannot be read, so nothing was changed: {cause}") from error
        if nothing_lost:
            self._accept_move(loss)
            return
        self._list(loss)
        question = (
            "Does this database replace the original, with every process stopped? (If the "
            "original goes on running, answer no, and use --as-copy.)"
        )
        if not (no_input or confirms(question)):
            raise CommandError("Not confirmed, so nothing was changed. --no-input does not ask.")
        outcome = recovery.recover(loss)
        self.stdout.write(f"States to be republished: {outcome.republished}.")
        for company in outcome.headless:
            self.stdout.write(f"{company} ({company.id}) has no working head. Appoint one.")
        self._ask_about_the_platforms_own(no_input)
        if loss.events:
            self.stdout.write("What took access away is done again. The rest above is only listed.")
        self._warn_if_incomplete(loss)
        self.stdout.write("Start the processes. Each agency's heads are asked to confirm its data.")

    def _accept_move(self, loss: recovery.Loss) -> None:
        if loss.events:
            raise CommandError(
                f"Kafka has events that this database lacks ({len(loss.events)}), so something "
                "was lost. Run the command without --nothing-lost."
            )
        self._warn_if_incomplete(loss)
        recovery.accept_move()
        self.stdout.write("The move is recorded. Start the processes.")

    def _list(self, loss: recovery.Loss) -> None:
        if settings.KAFKA:
            count = len(loss.changes)
            self.stdout.write(f"Changes that Kafka knows and the backup does not: {count}.")
        else:
            self.stdout.write("There is no Kafka, so what the restore undid cannot be listed.")
        for event in sorted(loss.changes, key=recovery.urgency):
            self.stdout.write(f"{type(event).__name__} {db.as_json(event)}")
        self._warn_if_incomplete(loss)
        self.stdout.write(f"The backup's moment is {loss.moment:%Y-%m-%d %H:%M:%S} UTC.")

    def _warn_if_incomplete(self, loss: recovery.Loss) -> None:
        if loss.topics_cut_short:
            self.stdout.write(
                "The list is incomplete: Kafka no longer holds everything since the backup in "
                f"{', '.join(loss.topics_cut_short)}. An exit, a block or an erasure that it has "
                "dropped is not done again."
            )

    def _ask_about_the_platforms_own(self, no_input: bool) -> None:
        """One may have been revoked or deleted since the backup, and no event says so."""
        for name in credentials.stopped_credentials().values_list("name", flat=True):
            if not no_input and confirms(f"Should the platform key {name!r} still work?"):
                credentials.resume_credential(name=name)
            else:
                self.stdout.write(f"The key {name!r} is stopped; see `service_credential resume`.")
        for endpoint in webhooks.stopped_of_platform():
            if not no_input and confirms(f"Should the webhook to {endpoint.host} still be called?"):
                webhooks.resume(endpoint_id=endpoint.id)
            else:
                self.stdout.write(
                    f"The webhook to {endpoint.host} is stopped; its page switches it on."
                )
