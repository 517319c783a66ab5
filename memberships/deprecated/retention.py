"""Deprecated: see `memberships.operations.retention`."""

from memberships.operations.retention import SIGN_IN_LOG_RETENTION, prune

__all__ = ["SIGN_IN_LOG_RETENTION", "prune"]
