"""Deletes identity's expired rows. Memberships and the audit log are kept forever."""

from datetime import timedelta
from functools import partial

from axes.models import AccessLog
from django.contrib.sessions.models import Session
from django.db.models.functions import Now
from rest_framework_simplejwt.token_blacklist.models import OutstandingToken

from memberships.models import (
    AccessChange,
    BatchLine,
    ChangeAlert,
    ConfirmationCode,
    EndedSignIn,
    Export,
    FormOutcome,
    IdempotentResponse,
    ImportRow,
    Job,
    RateWindow,
    SignInCode,
    SigningKey,
    StaffImport,
    TerminationBatch,
)
from outbox import db
from outbox.polling import Due, Poll

SIGN_IN_LOG_RETENTION = timedelta(days=90)
MOST_ACCESS_CHANGES = 10_000


_EXPIRING = (
    ChangeAlert,
    SignInCode,
    ConfirmationCode,
    EndedSignIn,
    Export,
    IdempotentResponse,
    Job,
    FormOutcome,
    RateWindow,
    OutstandingToken,
)
_STALE: list[Due] = [
    *(partial(model._default_manager.filter, expires_at__lt=Now()) for model in _EXPIRING),
    lambda: ImportRow.objects.filter(job__expires_at__lt=Now()),
    lambda: StaffImport.objects.filter(expires_at__lt=Now(), rows=None),
    lambda: BatchLine.objects.filter(batch__expires_at__lt=Now()),
    lambda: TerminationBatch.objects.filter(expires_at__lt=Now(), lines=None),
    lambda: Session.objects.filter(expire_date__lt=Now()),
    lambda: AccessLog.objects.filter(attempt_time__lt=Now() - SIGN_IN_LOG_RETENTION),
]
_poll = Poll(_STALE)


def prune() -> int:
    retired = SigningKey.objects.filter(retired_at__lt=Now()).exclude(sealed_private="")
    if AccessChange.objects.all()[MOST_ACCESS_CHANGES:].exists():
        AccessChange.objects.all().delete()
    stale = _STALE if any(_poll()) else []
    return retired.update(sealed_private="") + sum(db.prune(rows()) for rows in stale)
