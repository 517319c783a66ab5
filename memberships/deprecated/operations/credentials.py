"""Deprecated: see `memberships.auth.credentials`."""

from memberships.auth.credentials import issue_credential, revoke_credential

__all__ = ["issue_credential", "revoke_credential"]
