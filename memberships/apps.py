from typing import Any

from django.apps import AppConfig
from django.db import connections
from django.db.models.signals import post_migrate


class MembershipsConfig(AppConfig):
    name = "memberships"

    def ready(self) -> None:
        post_migrate.connect(_make_triggers_unconditional, sender=self)


def _make_triggers_unconditional(using: str, **kwargs: Any) -> None:
    """Replace the function by which django-pgtrigger lets a session switch triggers off.

    No invariant may be switched off. Its version also catches an exception on every call, and
    each of those walks all the deferred triggers, which makes a large import quadratic.
    Any migration that installs a trigger puts its version back, so this runs after all of them.
    """
    with connections[using].cursor() as cursor:
        cursor.execute(
            "CREATE OR REPLACE FUNCTION public._pgtrigger_should_ignore(trigger_name name)"
            " RETURNS boolean LANGUAGE sql IMMUTABLE AS 'SELECT false'"
        )
