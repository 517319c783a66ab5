from django.apps import AppConfig
from django.db.models.signals import post_migrate, pre_migrate

from memberships import migrating


class MembershipsConfig(AppConfig):
    name = "memberships"

    def ready(self) -> None:
        pre_migrate.connect(migrating.prepare, sender=self)
        post_migrate.connect(migrating.make_triggers_unconditional, sender=self)
