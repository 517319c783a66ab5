"""A long export is written by a worker, with the rights that its requester has by then."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.db.models.functions import Now
from django.utils import timezone, translation
from django.utils.module_loading import import_string

from memberships import limits
from memberships.access import Caller
from memberships.errors import InternalError, Refusal
from memberships.exporting.exporters import Exporter
from memberships.models import Export
from outbox import db

LIFETIME = timedelta(hours=3)
LEASE = timedelta(minutes=1)


def ask(
    *,
    actor: Caller,
    company_id: UUID | None,
    exporter: Exporter,
    ids: Sequence[Any],
    name: str,
    file_format: str,
) -> Export:
    """Asking again while the same file is being written starts no other."""
    asked = {
        "company_id": company_id,
        "created_by_id": actor.id,
        "exporter": exporter.path,
        "options": asdict(exporter),
        "row_ids": [str(id_) for id_ in ids],
        "file_format": file_format,
        "language": translation.get_language(),
    }
    unfinished = Export.objects.filter(attempt_at__isnull=False, expires_at__gt=Now())
    if same := unfinished.filter(**asked).only("id").first():
        return same
    limits.count(limits.LONG_EXPORTS_PER_USER, actor.id)
    return Export.objects.create(
        **asked,
        had_second_factor=actor.has_second_factor,
        name=name,
        time_zone=timezone.get_current_timezone_name(),
        total=len(ids),
        attempt_at=Now(),
        expires_at=Now() + LIFETIME,
    )


def kept_for(user_id: UUID, company_id: UUID | None) -> QuerySet[Export]:
    return Export.objects.filter(created_by=user_id, company=company_id, expires_at__gt=Now())


def write_next() -> int:
    """A timer. It starts again if its process dies. An erasure meanwhile deletes the job."""
    if (job := db.claim(Export.objects.filter(expires_at__gt=Now()), LEASE)) is None:
        return 0
    with translation.override(job.language), timezone.override(job.time_zone):
        try:
            _finish(job, content=_write(job))
        except Refusal as refusal:
            _finish(job, failure=str(refusal))
        except Exception as error:
            if not db.is_transient(error):
                _finish(job, failure=str(InternalError.title))
            raise
    return 1


def _write(job: Export) -> bytes:
    def report(done: int) -> None:
        unfinished = Export.objects.filter(id=job.id, attempt_at__isnull=False)
        unfinished.update(done=done, attempt_at=Now() + LEASE)

    exporter: Exporter = import_string(job.exporter)(**job.options)
    caller = replace(Caller.of(job.created_by), has_second_factor=job.had_second_factor)
    rows = exporter.allowed_rows(caller, job.company_id)
    with exporter.write(rows, job.row_ids, job.file_format, report) as file:
        return file.read()


def _finish(job: Export, **outcome: Any) -> None:
    Export.objects.filter(id=job.id).update(attempt_at=None, **outcome)
