from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand
from django.db.models.functions import Now

from outbox.models import BACKUP, Heartbeat


class Command(BaseCommand):
    help = "Record how a backup ended, so that a failed or a missing one raises an alert."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("result", help="`success`, or any other word for a failure")

    def handle(self, *, result: str, **options: Any) -> None:
        trouble = "" if result == "success" else result or "failed"
        Heartbeat.objects.update_or_create({"at": Now(), "trouble": trouble}, worker=BACKUP)
