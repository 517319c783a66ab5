from argparse import ArgumentParser
from collections import Counter
from typing import Any
from uuid import UUID

from django.core.management.base import BaseCommand, CommandError

from memberships import ports
from memberships.management.arguments import named_user
from memberships.models import Membership
from memberships.ports.guards import HttpGuard, NoAnswer

_ADVICE = {
    "answered 401": "Check PIN_EXECUTOR_GUARD_TOKEN.",
    "answered 403": "Check PIN_EXECUTOR_GUARD_TOKEN.",
    "answered 404": "PIN adds /live-work to the address. No work is an empty list, not a 404.",
    "answered 30": "Redirects are not followed. Give the final address.",
    "Timeout": "It must answer within PIN_EXECUTOR_GUARD_SECONDS.",
    "documented": 'The form is {"processes": [{"id": UUID, "kind": text, "title": text}]}.',
}


class Command(BaseCommand):
    help = "Ask your CRM for an agent's live work, and say what is wrong with its answer."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "user", nargs="?", metavar="PHONE_OR_ID", help="by default, the longest-serving agent"
        )

    def handle(self, *, user: str | None, **options: Any) -> None:
        if not isinstance(guard := ports.executor_guard(), HttpGuard):
            raise CommandError("PIN_EXECUTOR_GUARD is not the address of an outside CRM.")
        working = Membership.objects.filter(left_at=None).order_by("joined_at")
        chosen = working.filter(agent_user=named_user(user)) if user else working[:1]
        pairs = list(chosen.values_list("agent_user", "company"))
        if user and not pairs:
            raise CommandError("This person works in no agency.")
        for user_id, company_id in pairs or [(UUID(int=0), UUID(int=0))]:
            self.stdout.write(f"Asking about the agent {user_id} in the agency {company_id}.")
            try:
                work = guard.live_work(user_id=user_id, company_id=company_id)
            except NoAnswer as error:
                advice = (text for sign, text in _ADVICE.items() if sign in error.cause)
                raise CommandError(" ".join([f"{error.cause}.", *advice])) from error
            if twice := [id_ for id_, n in Counter(each.id for each in work).items() if n > 1]:
                raise CommandError(f"The process {twice[0]} is listed twice.")
            self.stdout.write(f"The answer is good. Live processes: {len(work)}.")
            if not work:
                self.stdout.write("To check a process's fields, name an agent who has live work.")
