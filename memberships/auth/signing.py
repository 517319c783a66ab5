"""The RSA keys that sign access tokens. Their public halves are for anyone."""

import secrets
import time
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from django.conf import settings
from django.db.models import Q, QuerySet
from django.db.models.functions import Now

from memberships import audit
from memberships.lib import encryption
from memberships.models import SigningKey
from memberships.operations.shared.atomic import operation
from outbox import db

ALGORITHM = "RS256"
LEEWAY = timedelta(minutes=1)
REMEMBERED_SECONDS = 240
CACHED_SECONDS = 300
NOTICE = timedelta(minutes=15)
"""How long a new key is published before it signs.

This is longer than a reader caches the key set: `CACHED_SECONDS`, or ten minutes in Envoy.
"""

_public: dict[str, tuple[jwt.PyJWK, float]] = {}


def sign(claims: dict[str, Any]) -> str:
    key = _current()
    return jwt.encode(claims, _private(key.sealed_private), ALGORITHM, {"kid": key.kid})


def public_key(kid: str) -> jwt.PyJWK | None:
    """Return the published key with this id, or None.

    A key is cached for only a few minutes, so that a running process stops trusting an old one.
    """
    if remembers(kid):
        return _public[kid][0]
    stored = _published().filter(kid=kid).first() if kid.isalnum() else None
    return _remember(stored) if stored else None


def remembers(kid: str, *, for_seconds: float = 0) -> bool:
    """Whether `public_key` will answer without the database."""
    return kid in _public and time.monotonic() + for_seconds < _public[kid][1] + REMEMBERED_SECONDS


def remember_published() -> None:
    for stored in _published():
        _remember(stored)


def key_set() -> dict[str, Any]:
    _current()
    return {"keys": list(_published().order_by("-signs_from").values_list("public", flat=True))}


@operation()
def rotate() -> SigningKey:
    """Publish a new key, which starts to sign once every reader's copy of the key set has it.

    The old one stays published for as long as a token that it signed can live.
    """
    db.lock("signing_key")
    if not _signing().exists():
        return _replace(at=db.now())
    return _usable().filter(signs_from__gt=Now()).first() or _replace(at=db.now() + NOTICE)


@operation()
def withdraw() -> SigningKey:
    """Replace every key after a leak. All access tokens stop at once, and a new key signs now."""
    db.lock("signing_key")
    SigningKey.objects.all().delete()
    audit.write(audit.entry(audit.Action.SIGNING_KEYS_WITHDRAWN, at=db.now(), actor_id=None))
    return _replace(at=db.now())


def _replace(*, at: datetime) -> SigningKey:
    private, kid = rsa.generate_private_key(65537, 2048), secrets.token_hex(8)
    public = jwt.algorithms.RSAAlgorithm.to_jwk(private.public_key(), as_dict=True)
    pem = private.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    if SigningKey.objects.exclude(retired_at__lte=at).update(retired_at=at):
        audit.write(audit.entry(audit.Action.SIGNING_KEY, at=db.now(), actor_id=None))
    SigningKey.objects.exclude(kid__in=_published()).delete()
    return SigningKey.objects.create(
        kid=kid,
        public={"kid": kid, "use": "sig", "alg": ALGORITHM}
        | {n: public[n] for n in ("kty", "n", "e")},
        sealed_private=encryption.encrypt(pem.decode()),
        sealed_with=encryption.fingerprint(),
        signs_from=at,
    )


def _usable() -> QuerySet[SigningKey]:
    return SigningKey.objects.filter(sealed_with=encryption.fingerprint()).exclude(
        retired_at__lte=Now()
    )


def _signing() -> QuerySet[SigningKey]:
    return _usable().filter(signs_from__lte=Now())


def _current() -> SigningKey:
    """Return the key that signs now, creating one if there is none or `SECRET_KEY` has changed."""
    if (key := _signing().first()) is None:
        with operation():
            db.lock("signing_key")
            key = _signing().first() or _replace(at=db.now())
    _remember(key)
    return key


def _remember(stored: SigningKey) -> jwt.PyJWK:
    key = jwt.PyJWK(stored.public)
    _public[stored.kid] = key, time.monotonic()
    return key


def _published() -> QuerySet[SigningKey]:
    lifetime: Any = settings.SIMPLE_JWT["ACCESS_TOKEN_LIFETIME"]
    return SigningKey.objects.filter(
        Q(retired_at=None) | Q(retired_at__gt=Now() - lifetime - LEEWAY)
    )


@lru_cache(4)
def _private(encrypted: str) -> Any:
    return serialization.load_pem_private_key((encryption.decrypt(encrypted) or "").encode(), None)
