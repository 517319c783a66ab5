"""A manager's import: uploaded, confirmed, and carried out a few rows at a time."""

from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db.models import F
from django.utils import translation
from django.utils.translation import gettext as _

from memberships import access, jobs, ports, queries
from memberships.access import Actor, Caller
from memberships.errors import ConcurrencyConflict, Refusal, Unavailable
from memberships.events import record
from memberships.importing.apply_rows import apply_rows
from memberships.models import ImportMemory, ImportRow, Invitation, Job, StaffImport
from memberships.models.imports import (
    BAD,
    SETTLED,
    UNCONFIRMED,
    UNDER_WAY,
    Outcome,
    Stage,
)
from memberships.operations.invite import revoke_all
from memberships.operations.shared.atomic import operation
from memberships.vocabulary import DeliveryStatus, JobKind
from outbox import db, waits

ROWS_AT_ONCE = 200
REVOKED_AT_ONCE = 1000
DRAFT_LIFETIME = timedelta(days=1)
RESULT_LIFETIME = timedelta(days=30)


@operation()
def upload(
    *, actor: Actor, company_id: UUID, content: bytes, is_pasted: bool, is_long: bool = False
) -> StaffImport:
    access.authorise(actor, company_id, access.MANAGE_USERS)
    job = StaffImport(company_id=company_id, content=content, is_pasted=is_pasted, is_long=is_long)
    job.expires_at = db.now() + DRAFT_LIFETIME
    return _read_anew(job, actor)


@operation()
def choose(*, actor: Actor, company_id: UUID, job_id: UUID, choices: dict[str, Any]) -> StaffImport:
    job = _lock(actor, company_id, job_id, Stage.DRAFT)
    job.choices = choices
    return _read_anew(job, actor)


@operation()
def remember(*, actor: Actor, company_id: UUID, lesson: Callable[[ImportMemory], None]) -> None:
    """Store the choices made about a file. They only fill in later forms, so are not audited."""
    access.require(actor, company_id, access.MANAGE_USERS)
    ImportMemory.objects.get_or_create(company_id=company_id)
    lesson(memory := queries.one_locked(ImportMemory.objects.filter(company=company_id)))
    memory.save()


@operation()
@db.worker_transaction()
def store_reading(
    read: StaffImport, *, outline: dict[str, Any], rows: Sequence[ImportRow] | None
) -> None:
    """Store the outline and the rows that a reading produced, and make the import a draft.

    `read` is the import as the worker found it. If it has changed since, nothing is stored.
    """
    for job in _lock_unchanged(read):
        job.stage, job.outline, job.has_preview = Stage.DRAFT, outline, rows is not None
        job.compared_at = db.now()
        job.save(update_fields=["stage", "outline", "has_preview", "compared_at"])
        _replace_rows(job, rows or [])


@operation()
@db.worker_transaction()
def give_up_reading(read: StaffImport, why: str) -> None:
    for job in _lock_unchanged(read):
        job.stage, job.message, job.content, job.outline = Stage.STOPPED, why, None, None
        job.save()
        _replace_rows(job, [])


@operation()
def abandon(*, actor: Actor, company_id: UUID, job_id: UUID) -> None:
    _lock(actor, company_id, job_id, *UNCONFIRMED).delete()


@operation()
def confirm(
    *, actor: Actor, company_id: UUID, job_id: UUID, headings: list[str], texts_agents: bool = False
) -> None:
    """Confirm the draft: discard the file, and queue its previewed rows to be applied.

    If there are only a few rows, they are applied at once.
    """
    job = _lock(actor, company_id, job_id, Stage.DRAFT)
    _take_over(job, actor)
    job.stage, job.headings, job.texts_agents = Stage.RUNNING, headings, texts_agents
    job.content, job.choices, job.outline = None, {}, None
    job.expires_at = db.now() + RESULT_LIFETIME
    job.save()
    sound = job.rows.exclude(outcome__in=SETTLED)
    job.rows.filter(outcome__in=set(SETTLED) - set(BAD)).update(cells=[])
    count = sound.update(previewed=F("outcome"), outcome="")
    jobs.queue(JobKind.APPLY_IMPORT, job.id, company_id=company_id)
    if count <= ROWS_AT_ONCE:
        jobs.run_at_once(JobKind.APPLY_IMPORT, job.id, _apply_a_piece)


@operation()
@db.worker_transaction()
def _apply_a_piece(queued: Job) -> bool:
    """Run the import's next piece of work, and return whether more remains.

    Each piece commits with its rows' outcomes, so a restart neither loses nor repeats a row.
    """
    under_way = StaffImport.objects.filter(id=UUID(queued.target), stage__in=UNDER_WAY)
    for job in waits.lock_rows(under_way):
        with translation.override(job.language):
            _step(job)
        return job.stage in UNDER_WAY
    return False


APPLY = jobs.Task(_apply_a_piece, timedelta(seconds=5), timedelta(minutes=1))


def unsent(job: StaffImport) -> list[UUID]:
    """Return the ids of the import's open invitations whose SMS has not been sent."""
    made = job.rows.exclude(invitation=None).values_list("invitation", flat=True)
    ids = list(queries.open_invitations().filter(db.among("id", made)).values_list("id", flat=True))
    deliveries = ports.invitation_deliveries(ids)
    return [id_ for id_ in ids if deliveries.get(id_) != DeliveryStatus.SENT]


@operation()
def cancel_unsent(*, actor: Actor, company_id: UUID, job_id: UUID) -> int:
    """Revoke the import's unsent invitations, and stop the import if it is still running.

    Return how many were revoked at once. If there are more, a job revokes the rest.
    """
    job = _lock(actor, company_id, job_id, *UNDER_WAY, Stage.DONE, Stage.STOPPED)
    if job.stage == Stage.RUNNING:
        _stop(job, _("A manager stopped it."))
    _take_over(job, actor)
    revoked = _revoke_some(job, actor)
    if job.stage == Stage.CANCELLING:
        jobs.queue(JobKind.APPLY_IMPORT, job.id, company_id=company_id)
    return revoked


def stop_running() -> None:
    """Stop every running import, after a restore.

    Its remaining rows may be about people whom the agency has since decided against.
    """
    for job in StaffImport.objects.filter(stage=Stage.RUNNING):
        with translation.override(job.language):
            _stop(job, _("The data was restored from a backup."))


def manager_of(job: StaffImport) -> Caller:
    return Caller.as_signed_in(job.created_by, job.had_second_factor)


def lock_job(actor: Actor, company_id: UUID, job_id: UUID) -> StaffImport:
    """Check the actor's rights, then lock and return the import.

    Take this lock before any user's, since the import's rows say which users to lock.
    """
    rights = access.require(actor, company_id, access.MANAGE_USERS)
    return queries.one_locked(rights.limit(StaffImport.objects.filter(id=job_id)))


def _lock(actor: Actor, company_id: UUID, job_id: UUID, *stages: Stage) -> StaffImport:
    job = lock_job(actor, company_id, job_id)
    access.require(actor, company_id, access.MANAGE_USERS)  # Rights may change during the wait.
    if job.stage not in stages:
        raise ConcurrencyConflict(f"{job.get_stage_display()}.")
    return job


def _lock_unchanged(read: StaffImport) -> list[StaffImport]:
    same = StaffImport.objects.filter(id=read.id, stage=Stage.READING, choices=read.choices)
    return waits.lock_rows(same)


def _take_over(job: StaffImport, actor: Actor) -> None:
    """Make the actor the import's manager, whose rights and language the workers will use."""
    job.created_by_id, job.language = actor.id, translation.get_language()
    job.had_second_factor = Caller.of(actor).has_second_factor


def _read_anew(job: StaffImport, actor: Actor) -> StaffImport:
    _take_over(job, actor)
    job.stage = Stage.READING
    job.save()
    jobs.queue(JobKind.READ_IMPORT, job.id, company_id=job.company_id, lifetime=DRAFT_LIFETIME)
    return job


def _replace_rows(job: StaffImport, rows: Sequence[ImportRow]) -> None:
    job.rows.all().delete()
    for row in rows:
        row.job = job
    ImportRow.objects.bulk_create(rows, batch_size=db.INSERT_BATCH)


def _step(job: StaffImport) -> None:
    """Apply or revoke the next batch. Stop the import if that is refused, as for lost rights."""
    try:
        (_carry_out_some if job.stage == Stage.RUNNING else _revoke_some)(job, manager_of(job))
    except (ConcurrencyConflict, Unavailable):
        raise
    except Refusal as refusal:
        _stop(job, str(refusal))


def _carry_out_some(job: StaffImport, actor: Actor) -> None:
    waiting = job.rows.filter(outcome="")
    rows = list(waiting.order_by("id")[:ROWS_AT_ONCE])
    named = job.rows.filter(has_left=False, card__has_key="office")
    at_work = named.values_list("card__office", flat=True).distinct()
    apply_rows(
        actor=actor,
        company_id=job.company_id,
        rows=rows,
        texts_agents=job.texts_agents,
        staffed_offices=set(at_work) if any(row.is_leaver for row in rows) else None,
    )
    for row in rows:
        row.cells = row.cells if row.outcome in BAD else []
    changed = ["outcome", "message", "invitation", "matched_id", "cells"]
    ImportRow.objects.bulk_create(
        rows, update_conflicts=True, unique_fields=["id"], update_fields=changed
    )
    if not waiting.exists():
        job.stage = Stage.DONE
        job.save(update_fields=["stage"])


def _revoke_some(job: StaffImport, actor: Actor) -> int:
    access.authorise(actor, job.company_id, access.MANAGE_USERS)
    ids, at = unsent(job), db.now()
    revoked = revoke_all(
        some := Invitation.objects.filter(id__in=ids[:REVOKED_AT_ONCE]), actor.id, at
    )
    some.update(was_unsent=True)  # so that a mended file can invite them
    record(*revoked, at=at)
    finished = Stage.STOPPED if job.message else Stage.DONE
    job.stage = Stage.CANCELLING if len(ids) > REVOKED_AT_ONCE else finished
    job.save()
    return len(revoked)


def _stop(job: StaffImport, why: str) -> None:
    """Stop the import. Its remaining rows become bad rows, to be downloaded and sent again."""
    job.rows.filter(outcome="").update(outcome=Outcome.ERROR, message=why)
    job.stage, job.message = Stage.STOPPED, why
    job.save(update_fields=["stage", "message"])
