"""Deprecated: see `memberships.errors.counts`."""

from memberships.errors.counts import conflicts as total
from memberships.errors.counts import count_conflict

__all__ = ["count_conflict", "total"]
