"""Writes the audit log. `queries.add_audit_texts` reads its entries as sentences."""

from memberships.audit.actions import Action
from memberships.audit.blanking import blank
from memberships.audit.entries import CARD_KEYS, entry, write
from memberships.models import AuditEntry

Entry = AuditEntry
"""The type that `entry` returns, under a name that other contexts may use."""
