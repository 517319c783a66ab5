"""Secrets that must be read back. A database dump alone does not give them away."""

import base64

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings
from django.utils.crypto import salted_hmac


def seal(secret: str) -> str:
    return _cipher(settings.SECRET_KEY).encrypt(secret.encode()).decode()


def unseal(sealed: str) -> str | None:
    """None if the key that sealed it is neither `SECRET_KEY` nor one of its fallbacks."""
    ciphers = map(_cipher, [settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS])
    try:
        return MultiFernet(ciphers).decrypt(sealed).decode()
    except InvalidToken:
        return None


def fingerprint() -> str:
    """Tells whether `SECRET_KEY` has changed."""
    return salted_hmac("sealing", "fingerprint", algorithm="sha256").hexdigest()


def _cipher(key: str | bytes) -> Fernet:
    derived = salted_hmac("sealing", "key", key, algorithm="sha256").digest()
    return Fernet(base64.urlsafe_b64encode(derived))
