"""What identity forgets. Memberships and the audit log are kept forever."""

from datetime import timedelta

from axes.models import AccessLog
from django.contrib.sessions.models import Session
from django.db.models.functions import Now
from rest_framework_simplejwt.token_blacklist.models import OutstandingToken

from memberships.models import (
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
)
from outbox import db

SIGN_IN_LOG_RETENTION = timedelta(days=90)


def prune() -> int:
    expiring = (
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
    stale = [
        *(model._default_manager.filter(expires_at__lt=Now()) for model in expiring),
        ImportRow.objects.filter(job__expires_at__lt=Now()),
        StaffImport.objects.filter(expires_at__lt=Now(), rows=None),
        Session.objects.filter(expire_date__lt=Now()),
        AccessLog.objects.filter(attempt_time__lt=Now() - SIGN_IN_LOG_RETENTION),
    ]
    retired = SigningKey.objects.filter(retired_at__lt=Now()).exclude(sealed_private="")
    return retired.update(sealed_private="") + sum(db.prune(rows) for rows in stale)
