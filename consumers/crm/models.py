from typing import Any
from uuid import uuid4

import pgtrigger
from django.db import models
from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from consumers.replica import MembershipReplica
from memberships.schema import changed, forbid, one_of, refuse
from memberships.vocabulary import MAX_EXTERNAL_ID_LENGTH, ProcessKind


class ProcessStatus(models.TextChoices):
    ACTIVE = "Active"
    WON = "Won"
    LOST = "Lost"


class ParticipantRole(models.TextChoices):
    EXECUTOR = "Executor"
    RESPONSIBLE = "Responsible"
    CO_AGENT = "CoAgent"
    ASSISTANT = "Assistant"
    LAWYER = "Lawyer"


class TaskType(models.TextChoices):
    MEETING = "Meeting"
    BOOKING_DEADLINE = "BookingDeadline"


def _has_executor(operation: Any, process_id: str, **options: Any) -> pgtrigger.Trigger:
    """Return a trigger that checks, at commit, that an active process has an Executor.

    The constraint `ux_crm_participants_sole` allows at most one.
    """
    return pgtrigger.Trigger(
        name="has_executor",
        when=pgtrigger.After,
        operation=operation,
        timing=pgtrigger.Deferred,
        func=f"""
            PERFORM FROM crm_processes
            WHERE id = {process_id} AND status = 'Active' FOR NO KEY UPDATE;
            IF FOUND AND NOT EXISTS (
                SELECT FROM crm_participants
                WHERE process_id = {process_id} AND role = 'Executor' AND removed_at IS NULL
            ) THEN
                {refuse("crm_has_executor", "an active process needs an Executor")}
            END IF;
            RETURN NULL;
        """,
        **options,
    )


class RosterEntry(MembershipReplica):
    offboard_at = models.DateTimeField(null=True, help_text="Set while the clean-up is owed.")

    class Meta:
        db_table = "crm_roster"
        indexes = [
            models.Index(
                fields=["offboard_at"],
                condition=Q(offboard_at__isnull=False),
                name="ix_crm_roster_offboard",
            )
        ]


class Process(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid4)
    kind = models.CharField(_("type"), max_length=16, choices=ProcessKind)
    title = models.CharField(_("title"), max_length=200)
    status = models.CharField(max_length=16, choices=ProcessStatus)
    origin_agency_company_id = models.UUIDField()
    origin_agent_user_id = models.UUIDField()
    created_at = models.DateTimeField()
    needs_reassignment = models.BooleanField(db_default=False)
    closed_at = models.DateTimeField(null=True)
    closing_executor_id = models.UUIDField(null=True)
    closing_membership_id = models.UUIDField(null=True)
    commission = models.DecimalField(max_digits=14, decimal_places=2, null=True)
    version = models.BigIntegerField(db_default=0, help_text="Of the last participants event.")
    closing_version = models.BigIntegerField(
        db_default=1, default=1, help_text="Above 1 after a restore."
    )
    participants_changed_at = models.DateTimeField()

    class Meta:
        db_table = "crm_processes"
        verbose_name = _("work to reassign")
        verbose_name_plural = _("work to reassign")
        constraints = [
            one_of("kind", ProcessKind, name="ck_crm_processes_kind"),
            one_of("status", ProcessStatus, name="ck_crm_processes_status"),
        ]
        indexes = [
            models.Index(
                fields=["origin_agency_company_id", "kind", "created_at", "id"],
                name="ix_crm_processes_agency",
            ),
            models.Index(
                fields=["origin_agency_company_id", "created_at", "id"],
                condition=Q(status="Active"),
                name="ix_crm_processes_live",
            ),
            models.Index(
                fields=["origin_agency_company_id"],
                condition=Q(needs_reassignment=True),
                name="ix_crm_processes_flagged",
            ),
        ]
        triggers = [
            forbid(
                "origin_is_kept",
                pgtrigger.Update,
                "crm_origin_is_kept",
                "the origin of a process never changes",
                condition=changed("origin_agency_company_id", "origin_agent_user_id"),
            ),
            forbid("no_delete", pgtrigger.Delete, "crm_origin_is_kept", "history is kept"),
            _has_executor(pgtrigger.Insert | pgtrigger.UpdateOf("status"), "NEW.id"),
        ]

    def __str__(self) -> str:
        return self.title

    @property
    def executor_id(self) -> Any:
        """The Executor's id. A closed process keeps the one it closed with, even if they left."""
        if self.closing_executor_id:
            return self.closing_executor_id
        live = (p for p in self.participants.all() if p.removed_at is None)
        return next(p.agent_user_id for p in live if p.role == ParticipantRole.EXECUTOR)


class Participant(models.Model):
    process = models.ForeignKey(Process, models.PROTECT, related_name="participants")
    agent_user_id = models.UUIDField(db_index=True)
    membership_id = models.UUIDField(null=True, help_text="Null for a manager who has none.")
    role = models.CharField(max_length=16, choices=ParticipantRole)
    added_at = models.DateTimeField()
    removed_at = models.DateTimeField(null=True)
    lost_at_exit = models.BooleanField(
        default=False, db_default=False, help_text="So a reinstatement gives it back."
    )

    class Meta:
        db_table = "crm_participants"
        ordering = ["id"]
        constraints = [
            one_of("role", ParticipantRole, name="ck_crm_participants_role"),
            models.UniqueConstraint(
                fields=["process", "role"],
                condition=Q(removed_at=None, role__in=["Executor", "Responsible"]),
                name="ux_crm_participants_sole",
            ),
        ]
        indexes = [
            models.Index(
                fields=["membership_id"],
                condition=Q(removed_at=None),
                name="ix_crm_participants_live",
            )
        ]
        triggers = [
            _has_executor(
                pgtrigger.Update | pgtrigger.Delete,
                "OLD.process_id",
                condition=pgtrigger.Condition("OLD.role = 'Executor'"),
            )
        ]


class Task(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid4)
    process = models.ForeignKey(Process, models.PROTECT, related_name="tasks")
    type = models.CharField(max_length=16, choices=TaskType)
    due_at = models.DateTimeField()
    assignee_user_id = models.UUIDField(db_index=True)
    membership_id = models.UUIDField(null=True, db_index=True)
    assigned_at = models.DateTimeField()
    taken_from = models.UUIDField(null=True, help_text="The membership that had it before.")
    completed_at = models.DateTimeField(null=True)

    class Meta:
        db_table = "crm_tasks"


class ReportedDeal(models.Model):
    """A deal that an outside CRM has closed. It never changes."""

    id = models.UUIDField(
        primary_key=True, help_text="Derived from its agency and its external id."
    )
    company_id = models.UUIDField(db_index=True)
    external_id = models.CharField(max_length=MAX_EXTERNAL_ID_LENGTH)
    executor_id = models.UUIDField(db_index=True)
    membership_id = models.UUIDField(null=True)
    outcome = models.CharField(max_length=16, choices=ProcessStatus)
    commission = models.DecimalField(max_digits=14, decimal_places=2, null=True)
    closed_at = models.DateTimeField()
    said_at = models.DateTimeField(
        null=True, help_text="As reported, if that was ahead of our clock."
    )
    version = models.BigIntegerField(db_default=1, help_text="Higher if a restore lost it once.")

    class Meta:
        db_table = "crm_reported_deals"
