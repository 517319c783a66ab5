from typing import Any

from django.contrib.auth.management.commands import changepassword

from memberships.auth import passwords
from memberships.management.arguments import named_user


class Command(changepassword.Command):
    """Django's `changepassword`, plus the audit entry and the event for a new password."""

    def handle(self, *args: Any, **options: Any) -> str | None:
        user = named_user(options["username"] or "")
        said = super().handle(*args, **options | {"username": user.phone})
        passwords.note_new_password(user, actor_id=None)
        return said
