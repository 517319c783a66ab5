"""Deprecated: see `memberships.ports.guards`."""

from memberships.ports.guards import HttpGuard, NoGuard, logger

__all__ = ["HttpGuard", "NoGuard", "logger"]
