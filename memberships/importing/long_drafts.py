"""A worker reads a long file, once for each set of choices. Its pages show what that stored."""

from datetime import timedelta

import msgspec
from django.db.models.functions import Now
from django.utils import timezone, translation

from memberships import access
from memberships.errors import InternalError, Refusal
from memberships.importing import comparison, imports
from memberships.importing.draft import Draft, Outline, choices_of
from memberships.models import ImportRow, StaffImport
from memberships.models.imports import ReadingStep, Stage
from outbox import db

LEASE = timedelta(minutes=3)


def stored_outline(job: StaffImport) -> Outline:
    return msgspec.convert(job.outline, Outline)


def read_next() -> int:
    """A timer. It holds no lock while it reads, and starts again if its process dies."""
    waiting = StaffImport.objects.filter(stage=Stage.READING, expires_at__gt=Now())
    if (job := db.claim(waiting, LEASE)) is None:
        return 0
    with translation.override(job.language), timezone.override(job.company.zone):
        try:
            outline, rows = _read(job)
        except Refusal as refusal:
            imports.give_up_reading(job, str(refusal))
        except Exception as error:
            if not db.is_transient(error):
                imports.give_up_reading(job, str(InternalError.title))
            raise
        else:
            imports.store_reading(job, outline=msgspec.to_builtins(outline), rows=rows)
    return 1


def _read(job: StaffImport) -> tuple[Outline, list[ImportRow] | None]:
    """There are no rows until the manager has seen, and settled, all that they depend on."""
    _report(job, ReadingStep.OPENING)
    draft = Draft.of(job)
    _report(job, ReadingStep.OUTLINING)
    outline = draft.outline()
    if not choices_of(job).columns:
        if job.choices or not outline.is_settled:
            return outline, None
    elif outline.fault or outline.asks_more_than(stored_outline(job)):
        return outline, None
    manager = imports.manager_of(job)
    rights = access.require(manager, job.company_id, access.MANAGE_USERS)
    if job.choices:
        imports.remember(actor=manager, company_id=job.company_id, lesson=draft.lesson(outline))
    _report(job, ReadingStep.CHECKING)
    rows = draft.rows()
    _report(job, ReadingStep.COMPARING)
    again = draft.choices.invite_again
    comparison.compare(rights=rights, company=job.company, rows=rows, invite_again=again)
    return outline, rows


def _report(job: StaffImport, step: ReadingStep) -> None:
    still = StaffImport.objects.filter(id=job.id, stage=Stage.READING)
    still.update(reading_step=step, attempt_at=Now() + LEASE)
