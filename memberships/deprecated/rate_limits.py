"""Deprecated: see `memberships.auth.rate_limits`."""

from memberships.auth.rate_limits import (
    CODES_PER_CLIENT,
    CODES_PER_PHONE,
    GUESSES_PER_CLIENT,
    RESENDS_PER_INVITATION,
    Client,
    Limit,
    client_address,
    client_of,
    count,
)

__all__ = [
    "CODES_PER_CLIENT",
    "CODES_PER_PHONE",
    "GUESSES_PER_CLIENT",
    "RESENDS_PER_INVITATION",
    "Client",
    "Limit",
    "client_address",
    "client_of",
    "count",
]
