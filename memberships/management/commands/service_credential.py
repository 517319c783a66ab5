from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from memberships.auth.credentials import issue_credential, resume_credential, revoke_credential
from memberships.errors import Refusal
from memberships.models import ServiceCredential


class Command(BaseCommand):
    help = "Manage platform keys: for the events feed, look-ups and metrics, or to write."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("action", choices=["issue", "revoke", "resume", "list"])
        parser.add_argument("name", nargs="?", default="", help="the service that holds it")
        parser.add_argument("--write", action="store_true", help="give it an operator's API rights")
        parser.add_argument(
            "--source", action="store_true", help="let it also change profiles and add memberships"
        )
        parser.add_argument(
            "--confirms", action="store_true", help="keep each exit open until it has confirmed it"
        )
        parser.add_argument("--metrics", action="store_true", help="let it read only /metrics")

    def handle(self, *, action: str, name: str, **options: Any) -> None:
        if action == "list":
            for credential in ServiceCredential.objects.filter(revoked_at=None).order_by("name"):
                used = (
                    f"used {credential.last_used_at:%Y-%m-%d}"
                    if credential.last_used_at
                    else "unused"
                )
                rights = "writes" if credential.actor_id else "reads"
                rights += " only the metrics" if credential.only_metrics else ""
                rights += ", source" if credential.is_source else ""
                rights += ", confirms exits" if credential.confirms else ""
                issued = f"issued {credential.created_at:%Y-%m-%d}"
                stopped = ["stopped by a restore"] if credential.is_stopped else []
                self.stdout.write("\t".join([credential.name, issued, rights, used, *stopped]))
            return
        if not 0 < len(name) <= 100:
            raise CommandError("Name the credential, in at most 100 characters.")
        try:
            if action == "issue":
                flags = {"can_write": options["write"], "confirms": options["confirms"]}
                flags |= {"is_source": options["source"], "only_metrics": options["metrics"]}
                self.stdout.write(issue_credential(name=name, **flags))
            elif action == "resume":
                resume_credential(name=name)
            else:
                revoke_credential(name=name)
        except Refusal as refusal:
            raise CommandError(str(refusal)) from refusal
