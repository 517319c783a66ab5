"""Encryption for secrets that must be read back, so that a database dump does not reveal them."""

import base64
import hashlib
from typing import Any

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings
from django.db.models import QuerySet
from django.utils.crypto import salted_hmac


def encrypt(secret: str) -> str:
    return _cipher(settings.SECRET_KEY).encrypt(secret.encode()).decode()


def decrypt(encrypted: str) -> str | None:
    """Decrypt a secret, or return None if neither `SECRET_KEY` nor a fallback key encrypted it."""
    ciphers = map(_cipher, [settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS])
    try:
        return MultiFernet(ciphers).decrypt(encrypted).decode()
    except InvalidToken:
        return None


def digest(secret: str) -> str:
    """Return the hash by which a long random secret is looked up.

    The hash is not keyed, so it survives a change of `SECRET_KEY`.
    """
    return hashlib.sha256(secret.encode()).hexdigest()


def fingerprint(key: str | bytes | None = None) -> str:
    """Return a hash that identifies a key, by default `SECRET_KEY`."""
    return salted_hmac("sealing", "fingerprint", key, algorithm="sha256").hexdigest()


def reencrypt(rows: QuerySet, field: str) -> list[Any]:
    """Encrypt a column anew with `SECRET_KEY`. Returns the ids of the rows that cannot be read."""
    unreadable = []
    sealed_rows = rows.exclude(**{field: ""}).select_for_update(no_key=True)
    for pk, encrypted in sealed_rows.values_list("pk", field):
        if (secret := decrypt(encrypted)) is None:
            unreadable.append(pk)
        else:
            rows.filter(pk=pk).update(**{field: encrypt(secret)})
    return unreadable


def _cipher(key: str | bytes) -> Fernet:
    derived = salted_hmac("sealing", "key", key, algorithm="sha256").digest()
    return Fernet(base64.urlsafe_b64encode(derived))
