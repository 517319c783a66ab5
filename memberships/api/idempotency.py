"""`Idempotency-Key`: a repeated POST gets its first answer, and does nothing more."""

import hashlib
import json
import re
from collections.abc import Callable, Iterable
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
from memberships.lib import encryption
from memberships.models import IdempotentResponse
from memberships.operations.shared.atomic import operation
from outbox import db

HEADER = "Idempotency-Key"
KEY_PATTERN = "^[ -~]{1,255}$"
LIFETIME = timedelta(hours=24)
_LINKS = ("token", "url")
"""The response fields that give access to whoever has them, and so are stored encrypted."""


def once(request: Request, actor: Caller, parsed: object, call: Callable[[], Any]) -> HttpResponse:
    """Run `call`, or replay the stored response if the request repeats an `Idempotency-Key`.

    The response is stored in the same transaction as the change. A refusal changes nothing, so it
    is not stored.
    """
    if (key := request.headers.get(HEADER)) is None:
        return call()
    if not re.fullmatch(KEY_PATTERN, key):
        message = _("A key has from 1 to 255 printable ASCII characters.")
        raise errors.ValidationFailed.on(HEADER, message)
    # An HMAC rather than a plain hash, since a body may hold a password.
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
            return HttpResponse(_whole(first), "application/json", first.status, headers=headers)
        response: Response = call()
        links = _found_in(response.data, _LINKS)
        blanked = dict.fromkeys([*links, *_found_in(response.data, ["secret"])], "")
        body = _render({**response.data, **blanked} if blanked else response.data)
        outcome = {
            "fingerprint": fingerprint,
            "status": response.status_code,
            "headers": {name: value for name, value in response.items() if name == "ETag"},
            "body": body,
            "sealed_links": encryption.encrypt(_render(links)) if links else "",
            "about": identifiers.found_in(body),
            "expires_at": Now() + LIFETIME,
        }
        IdempotentResponse.objects.update_or_create(user_id=actor.id, key=key, defaults=outcome)
    return response


def _found_in(data: Any, names: Iterable[str]) -> dict[str, Any]:
    return {name: data[name] for name in names if name in data} if isinstance(data, dict) else {}


def _render(data: Any) -> str:
    return JSONRenderer().render(data).decode()


def _whole(first: IdempotentResponse) -> str:
    """Return the stored body with its encrypted links put back.

    A secret is shown only once, so it stays empty.
    """
    links = first.sealed_links and encryption.decrypt(first.sealed_links)
    return _render(json.loads(first.body) | json.loads(links)) if links else first.body


def _digest_file(upload: UploadedFile) -> str:
    digest = hashlib.sha256(upload.read()).hexdigest()
    upload.seek(0)
    return digest
