"""A context's own copy of the memberships that it has heard of."""

from typing import Any
from uuid import UUID

from django.db import models

from memberships.contracts import MembershipChanged
from outbox import db


class MembershipReplica(models.Model):
    membership_id = models.UUIDField(primary_key=True)
    agent_user_id = models.UUIDField()
    company_id = models.UUIDField()
    status = models.TextField(help_text="As received. One that we do not know is not active.")
    reason = models.TextField(null=True)  # noqa: DJ001
    joined_at = models.DateTimeField()
    ends_at = models.DateTimeField(null=True)
    version = models.BigIntegerField()

    class Meta:
        abstract = True

    @staticmethod
    def columns(event: MembershipChanged) -> dict[str, Any]:
        return {
            "membership_id": event.membership_id,
            "agent_user_id": event.agent_user_id,
            "company_id": event.company_id,
            "status": event.status,
            "reason": event.reason,
            "joined_at": event.joined_at,
            "ends_at": event.ends_at,
            "version": event.version,
        }

    @classmethod
    def store(cls, events: list[MembershipChanged]) -> None:
        db.upsert(cls, [cls.columns(event) for event in events], key=["membership_id"])

    @classmethod
    def withdrawn(cls, ids: list[UUID]) -> list[MembershipChanged]:
        """Return events that cancel these memberships, by ending each at the moment it began.

        Memberships that already end then are left out.
        """
        rows = cls._default_manager.filter(pk__in=ids).exclude(ends_at=models.F("joined_at"))
        return [
            MembershipChanged(
                row.membership_id,
                row.agent_user_id,
                row.company_id,
                "Left",
                row.joined_at,
                row.joined_at,
                version=row.version,
            )
            for row in rows
        ]

    @classmethod
    def differing(cls, events: list[MembershipChanged]) -> list[MembershipChanged]:
        rows = cls._default_manager.filter(pk__in=[event.membership_id for event in events])
        held = set(rows.values_list(*cls.columns(events[0])))
        return [event for event in events if tuple(cls.columns(event).values()) not in held]
