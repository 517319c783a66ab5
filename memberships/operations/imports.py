"""A manager's import as a job: uploaded, confirmed, and carried out a few rows at a time."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.db.models.functions import Now
from django.utils import translation
from django.utils.translation import gettext as _

from memberships import access, ports, queries
from memberships.access import Actor, Caller, Rights
from memberships.errors import ConcurrencyConflict, Refusal, Unavailable
from memberships.events import record
from memberships.models import ImportRow, Invitation, StaffImport
from memberships.models.imports import Outcome, Stage
from memberships.operations.atomic import operation
from memberships.operations.invite import revoke_all
from memberships.operations.move_in import move_in
from memberships.vocabulary import DeliveryStatus
from outbox import db

ROWS_AT_ONCE = 200
DRAFT_LIFETIME = timedelta(days=1)
RESULT_LIFETIME = timedelta(days=30)


@operation()
def upload(*, actor: Actor, company_id: UUID, content: bytes, is_pasted: bool) -> StaffImport:
    access.authorise(actor, company_id, access.MANAGE_USERS)
    return StaffImport.objects.create(
        company_id=company_id,
        created_by_id=actor.id,
        content=content,
        is_pasted=is_pasted,
        expires_at=Now() + DRAFT_LIFETIME,
    )


@operation()
def choose(*, actor: Actor, company_id: UUID, job_id: UUID, choices: dict[str, Any]) -> None:
    job = _lock(actor, company_id, job_id, Stage.DRAFT)
    job.choices = choices
    job.save(update_fields=["choices"])


@operation()
def abandon(*, actor: Actor, company_id: UUID, job_id: UUID) -> None:
    _lock(actor, company_id, job_id, Stage.DRAFT).delete()


@operation()
def confirm(
    *, actor: Actor, company_id: UUID, job_id: UUID, headings: list[str], rows: Sequence[ImportRow]
) -> None:
    """The rows take the file's place. A short list is done at once, and a long one by `advance`."""
    job = _lock(actor, company_id, job_id, Stage.DRAFT)
    job.stage, job.content, job.choices, job.headings = Stage.RUNNING, None, {}, headings
    job.created_by_id, job.language = actor.id, translation.get_language()
    job.had_second_factor = Caller.of(actor).has_second_factor
    job.expires_at = db.now() + RESULT_LIFETIME
    job.save()
    for row in rows:
        row.job = job
        if row.outcome != Outcome.ERROR:
            row.outcome = row.outcome if row.outcome == Outcome.PASSED_OVER else ""
    ImportRow.objects.bulk_create(rows, batch_size=1000)
    if len(rows) <= ROWS_AT_ONCE:
        _step(job)


def advance() -> int:
    """Each piece commits with its rows' outcomes, so a restart neither loses nor repeats one."""
    running = StaffImport.objects.filter(stage=Stage.RUNNING)
    if not running.exists():
        return 0
    try:
        with operation():
            job = running.select_for_update(no_key=True, skip_locked=True).order_by("?").first()
            if job:
                with translation.override(job.language):
                    _step(job)
    except (ConcurrencyConflict, Unavailable):
        return 0
    return int(job is not None)


def unsent(job: StaffImport) -> QuerySet[Invitation]:
    """Its open invitations whose SMS has not gone."""
    sent = queries.open_invitations().filter(id__in=job.rows.values("invitation"))
    deliveries = ports.invitation_deliveries(list(sent.values_list("id", flat=True)))
    return sent.exclude(id__in=[id_ for id_, s in deliveries.items() if s == DeliveryStatus.SENT])


@operation()
def cancel_unsent(*, actor: Actor, company_id: UUID, job_id: UUID) -> int:
    """It also stops an import that is still running. Returns how many were revoked."""
    job = _lock(actor, company_id, job_id, Stage.RUNNING, Stage.DONE, Stage.STOPPED)
    access.authorise(actor, company_id, access.MANAGE_USERS)
    if job.stage == Stage.RUNNING:
        _stop(job, _("A manager stopped it."))
    revoked = revoke_all(unsent(job), actor.id, at := db.now())
    record(*revoked, at=at)
    return len(revoked)


def lock_job(rights: Rights, job_id: UUID) -> StaffImport:
    """It comes before the people's locks, since its rows say who they are."""
    return queries.one_locked(rights.limit(StaffImport.objects.filter(id=job_id)))


def _lock(actor: Actor, company_id: UUID, job_id: UUID, *stages: Stage) -> StaffImport:
    job = lock_job(access.require(actor, company_id, access.MANAGE_USERS), job_id)
    access.require(actor, company_id, access.MANAGE_USERS)  # It may have gone during the wait.
    if job.stage not in stages:
        raise ConcurrencyConflict(f"{job.get_stage_display()}.")
    return job


def _step(job: StaffImport) -> None:
    waiting = job.rows.filter(outcome="")
    rows = list(waiting.order_by("id")[:ROWS_AT_ONCE])
    confirmer = replace(Caller.of(job.created_by), has_second_factor=job.had_second_factor)
    try:
        move_in(actor=confirmer, company_id=job.company_id, rows=rows)
    except (ConcurrencyConflict, Unavailable):
        raise
    except Refusal as refusal:
        _stop(job, str(refusal))
        return
    for row in rows:
        row.cells = row.cells if row.outcome == Outcome.ERROR else []
    changed = ["outcome", "message", "invitation", "cells"]
    ImportRow.objects.bulk_create(
        rows, update_conflicts=True, unique_fields=["id"], update_fields=changed
    )
    if not waiting.exists():
        job.stage = Stage.DONE
        job.save(update_fields=["stage"])


def _stop(job: StaffImport, why: str) -> None:
    """The rows that were not reached become bad rows, which can be downloaded and sent again."""
    job.rows.filter(outcome="").update(outcome=Outcome.ERROR, message=why)
    job.stage, job.message = Stage.STOPPED, why
    job.save(update_fields=["stage", "message"])
