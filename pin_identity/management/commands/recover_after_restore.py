from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandError

from consumers.webhooks import recovery as webhooks
from memberships.auth import credentials
from outbox import db
from outbox.undone import UnreadableError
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
            self.stdout.write(
                "It is an installation of its own, with keys and webhooks stopped. It sends "
                "nothing until you give it its own gateways and run `unmute_copy`."
            )
            return
        if not settings.KAFKA and recovery.has_used_kafka() and not options["without_kafka"]:
            raise CommandError(
                "This database has published to Kafka, which knows what was undone. Set "
                "KAFKA_BOOTSTRAP_SERVERS or, if that Kafka is gone, give --without-kafka."
            )
        try:
            loss = recovery.assess()
        except UnreadableError as error:
            record = "Kafka" if settings.KAFKA else "The journal"
            raise CommandError(
                f"{record} cannot be read, so nothing was changed: {error}"
            ) from error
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
        for user_id, kinds in outcome.voided.items():
            self.stdout.write(f"The account {user_id} has lost its {', '.join(kinds)}.")
        if outcome.voided:
            self.stdout.write("An operator mends those on the user's page, or by `reset_account`.")
        self._ask_about_the_platforms_own(no_input)
        if loss.events:
            self.stdout.write(
                "The changes that took access away have been made again. The others listed above "
                "have not, so repeat those that you need."
            )
        self._warn_if_incomplete(loss)
        self.stdout.write("Start the processes. Each agency's heads are asked to confirm its data.")
        self.stdout.write("Drop any database that you have set aside: no erasure will reach it.")

    def _accept_move(self, loss: recovery.Loss) -> None:
        if loss.events:
            raise CommandError(
                f"This database lacks events that were published ({len(loss.events)}), so "
                "something was lost. Run the command without --nothing-lost."
            )
        self._warn_if_incomplete(loss)
        recovery.accept_move()
        self.stdout.write("The move is recorded. Start the processes.")

    def _list(self, loss: recovery.Loss) -> None:
        names = " or ".join(record.name for record in loss.readings)
        self.stdout.write(
            f"Changes that {names} knows and the backup does not: {len(loss.changes)}."
        )
        for event in sorted(loss.changes, key=recovery.urgency):
            self.stdout.write(f"{type(event).__name__} {db.as_json(event)}")
        self._warn_if_incomplete(loss)
        self.stdout.write(f"The backup's moment is {loss.moment:%Y-%m-%d %H:%M:%S} UTC.")
        for ends_at in filter(None, (reading.ends_at for reading in loss.readings.values())):
            self.stdout.write(
                f"The journal ends at {ends_at:%Y-%m-%d %H:%M:%S} UTC. If the service worked "
                "after that, it is an old copy, and what came later is not known."
            )

    def _warn_if_incomplete(self, loss: recovery.Loss) -> None:
        if loss.gaps:
            self.stdout.write(
                f"The list is incomplete: {' '.join(loss.gaps)} Whatever is missing from it is not "
                "done again: exits, pauses, blocks, suspensions, erasures, and changes of a phone, "
                "a password or a second factor. A head can repeat only the first two, so find the "
                "others yourself. Then run `replay_events`, for the services that read events."
            )

    def _ask_about_the_platforms_own(self, no_input: bool) -> None:
        """Ask whether to resume each of the platform's stopped keys and webhooks.

        One may have been revoked or deleted just before the database was lost, with its event still
        unpublished.
        """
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
