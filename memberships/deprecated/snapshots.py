"""Deprecated: see `memberships.queries.snapshots`."""

from memberships.queries.snapshots import memberships, rights, violations

__all__ = ["memberships", "rights", "violations"]
