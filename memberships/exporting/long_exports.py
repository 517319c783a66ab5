"""A long export is written by a job, with the rights that its requester has by then."""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import timedelta
from functools import partial
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.db.models.functions import Now
from django.utils import timezone, translation
from django.utils.module_loading import import_string

from memberships import jobs, limits
from memberships.access import Caller
from memberships.errors import InternalError, Refusal
from memberships.exporting.exporters import Exporter
from memberships.models import Export, Job
from memberships.operations.shared.atomic import operation
from memberships.vocabulary import JobKind
from outbox import db

LIFETIME = timedelta(hours=3)
LEASE = timedelta(minutes=1)


@operation()
def ask(
    *,
    actor: Caller,
    company_id: UUID | None,
    exporter: Exporter,
    ids: Sequence[Any],
    name: str,
    file_format: str,
) -> Export:
    """Queue a job that writes an export, and return the export.

    If the user has already asked for the same file and it is unfinished, return that one instead.
    """
    asked = {
        "company_id": company_id,
        "created_by_id": actor.id,
        "exporter": exporter.path,
        "options": asdict(exporter),
        "row_ids": [str(id_) for id_ in ids],
        "file_format": file_format,
        "language": translation.get_language(),
    }
    unfinished = Export.objects.filter(content=None, failure="", expires_at__gt=Now())
    if same := unfinished.filter(**asked).only("id").first():
        return same
    limits.count(limits.LONG_EXPORTS_PER_USER, actor.id)
    export = Export.objects.create(
        **asked,
        had_second_factor=actor.has_second_factor,
        name=name,
        time_zone=str(timezone.get_current_timezone()),
        expires_at=Now() + LIFETIME,
    )
    jobs.queue(JobKind.EXPORT, export.id, company_id=company_id, lifetime=LIFETIME, total=len(ids))
    return export


def kept_for(user_id: UUID, company_id: UUID | None) -> QuerySet[Export]:
    return Export.objects.filter(created_by=user_id, company=company_id, expires_at__gt=Now())


def _run(job: Job) -> None:
    """Write the job's export, or record why that failed.

    The export may be gone by now, since an erasure deletes it.
    """
    unfinished = Export.objects.filter(id=UUID(job.target), content=None, failure="")
    for export in unfinished:
        with translation.override(export.language), timezone.override(export.time_zone):
            try:
                unfinished.update(content=_write(export, job))
            except Refusal as refusal:
                unfinished.update(failure=str(refusal))
            except Exception as error:
                if not db.is_transient(error):
                    unfinished.update(failure=str(InternalError.title))
                raise


WRITE = jobs.Task(_run, LEASE, LEASE)


def _write(export: Export, job: Job) -> bytes:
    exporter: Exporter = import_string(export.exporter)(**export.options)
    caller = Caller.as_signed_in(export.created_by, export.had_second_factor)
    rows = exporter.allowed_rows(caller, export.company_id)
    report = partial(jobs.report, job, lease=LEASE)
    with exporter.write(rows, export.row_ids, export.file_format, report) as file:
        return file.read()
