"""Deprecated: see `memberships.auth.passwords`."""

from memberships.auth.passwords import (
    link_path,
    link_tokens,
    request_password_link,
    send_password_link,
    set_password,
)

__all__ = [
    "link_path",
    "link_tokens",
    "request_password_link",
    "send_password_link",
    "set_password",
]
