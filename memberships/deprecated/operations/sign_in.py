"""Deprecated: see `memberships.auth.codes` and `memberships.auth.passwords`."""

from memberships.auth.codes import (
    CODE_ATTEMPTS,
    CODE_DIGITS,
    CODE_LIFETIME,
    confirm_code,
    send_code,
)
from memberships.auth.passwords import check_password

__all__ = [
    "CODE_ATTEMPTS",
    "CODE_DIGITS",
    "CODE_LIFETIME",
    "check_password",
    "confirm_code",
    "send_code",
]
