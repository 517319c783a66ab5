"""The job that reads an uploaded file, once for each set of choices. Pages show what it stored."""

from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from functools import partial
from uuid import UUID

import msgspec
from django.utils import timezone, translation

from memberships import access, jobs
from memberships.access import Actor
from memberships.errors import (
    ConcurrencyConflict,
    InternalError,
    NotFound,
    PermissionDenied,
    Refusal,
    Unavailable,
)
from memberships.importing import comparison, imports
from memberships.importing.draft import Draft, Outline, choices_of
from memberships.models import ImportRow, Job, StaffImport
from memberships.models.imports import ReadingStep, Stage
from memberships.operations.shared.atomic import operation
from memberships.vocabulary import JobKind
from outbox import db

LEASE = timedelta(minutes=3)


def stored_outline(job: StaffImport) -> Outline:
    return msgspec.convert(job.outline, Outline)


def read_if_short(job: StaffImport) -> StaffImport:
    """Run the queued reading at once if the file is short, and return the refreshed import.

    Call it in the transaction that queued the reading.
    """
    if not job.is_long:
        jobs.run_at_once(JobKind.READ_IMPORT, job.id, _run)
        job.refresh_from_db()
    return job


@operation()
@db.worker_transaction()
def brought_up_to_date(actor: Actor, job: StaffImport) -> StaffImport:
    """Compare a short draft with the team again, for example just before it is confirmed."""
    if job.is_long or job.stage != Stage.DRAFT or not job.has_preview:
        return job
    same = imports.choose(
        actor=actor, company_id=job.company_id, job_id=job.id, choices=job.choices
    )
    return read_if_short(same)


def _compare_anew(queued: Job) -> None:
    for job in StaffImport.objects.filter(id=UUID(queued.target)):
        with translation.override(job.language), suppress(NotFound, PermissionDenied):
            brought_up_to_date(imports.manager_of(job), job)


COMPARE = jobs.Task(_compare_anew, LEASE, LEASE)


def _run(queued: Job) -> None:
    """Read the file, and store the result or the reason for failure.

    A worker holds no lock while it reads.
    """
    for job in StaffImport.objects.filter(id=UUID(queued.target), stage=Stage.READING):
        with translation.override(job.language), timezone.override(job.company.zone):
            try:
                outline, rows = _read(job, partial(jobs.report, queued, lease=LEASE))
            except (ConcurrencyConflict, Unavailable):
                raise
            except Refusal as refusal:
                imports.give_up_reading(job, str(refusal))
            except Exception as error:
                if not db.is_transient(error):
                    imports.give_up_reading(job, str(InternalError.title))
                raise
            else:
                imports.store_reading(job, outline=msgspec.to_builtins(outline), rows=rows)


READ = jobs.Task(_run, LEASE, LEASE)


def _read(
    job: StaffImport, report: Callable[[int], None]
) -> tuple[Outline, list[ImportRow] | None]:
    """Return the file's outline, and its rows compared with the team.

    The rows are None until the manager has seen and settled every choice that they depend on.
    """
    report(ReadingStep.OPENING)
    draft = Draft.of(job)
    report(ReadingStep.OUTLINING)
    outline = draft.outline()
    if not choices_of(job).columns:
        if job.choices or not outline.is_settled:
            return outline, None
    elif outline.fault or (job.outline and outline.asks_more_than(stored_outline(job))):
        return outline, None
    manager = imports.manager_of(job)
    rights = access.require(manager, job.company_id, access.MANAGE_USERS)
    if job.choices:
        imports.remember(actor=manager, company_id=job.company_id, lesson=draft.lesson(outline))
    report(ReadingStep.CHECKING)
    rows = draft.rows()
    report(ReadingStep.COMPARING)
    again = draft.choices.invite_again
    comparison.compare(rights=rights, company=job.company, rows=rows, invite_again=again)
    return outline, rows
