"""Deprecated: see `memberships.ports.sms`."""

from memberships.ports.sms import TO_LOG, check_configured, logger, send

__all__ = ["TO_LOG", "check_configured", "logger", "send"]
