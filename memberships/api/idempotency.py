"""`Idempotency-Key`: a repeated POST gets its first answer, and does nothing more."""

import hashlib
import re
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import msgspec
from django.core.files.uploadedfile import UploadedFile
from django.db.models.functions import Now
from django.http import HttpResponse
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext as _
from rest_framework.renderers import JSONRenderer
from rest_framework.request import Request
from rest_framework.response import Response

from memberships import errors, identifiers
from memberships.access import Caller
from memberships.models import IdempotentResponse
from memberships.operations.atomic import operation
from outbox import db

HEADER = "Idempotency-Key"
KEY_PATTERN = "^[ -~]{1,255}$"
LIFETIME = timedelta(hours=24)


def once(request: Request, actor: Caller, parsed: object, call: Callable[[], Any]) -> HttpResponse:
    """The answer commits with the change. A refusal changes nothing, so it is not stored."""
    if (key := request.headers.get(HEADER)) is None:
        return call()
    if not re.fullmatch(KEY_PATTERN, key):
        message = _("A key has from 1 to 255 printable ASCII characters.")
        raise errors.ValidationFailed.on(HEADER, message)
    # Keyed, since a body may hold a password.
    content = msgspec.json.encode([request.path, parsed], enc_hook=_digest_file)
    fingerprint = salted_hmac(HEADER, content, algorithm="sha256").hexdigest()
    with operation():
        if not db.try_lock(f"idempotency.{actor.id}.{key}"):
            raise errors.IdempotencyKeyInFlight
        live = IdempotentResponse.objects.filter(expires_at__gt=Now())
        if first := live.filter(user_id=actor.id, key=key).first():
            if first.fingerprint != fingerprint:
                raise errors.IdempotencyKeyReused
            headers = {**first.headers, "Idempotent-Replayed": "true"}
            return HttpResponse(first.body, "application/json", first.status, headers=headers)
        response: Response = call()
        body = JSONRenderer().render(_without_secret(response.data)).decode()
        outcome = {
            "fingerprint": fingerprint,
            "status": response.status_code,
            "headers": {name: value for name, value in response.items() if name == "ETag"},
            "body": body,
            "about": identifiers.found_in(body),
            "expires_at": Now() + LIFETIME,
        }
        IdempotentResponse.objects.update_or_create(user_id=actor.id, key=key, defaults=outcome)
    return response


def _without_secret(data: Any) -> Any:
    """A secret is shown once. A repeat gets an empty one."""
    return {**data, "secret": ""} if isinstance(data, dict) and "secret" in data else data


def _digest_file(upload: UploadedFile) -> str:
    digest = hashlib.sha256(upload.read()).hexdigest()
    upload.seek(0)
    return digest
