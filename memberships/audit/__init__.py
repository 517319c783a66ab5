"""Writes the audit log. `queries.add_audit_texts` reads its entries as sentences."""

from memberships.audit.actions import Action
from memberships.audit.blanking import blank
from memberships.audit.entries import CARD_KEYS, entry, write
from memberships.models import AuditEntry

Entry = AuditEntry
"""What `entry` returns, as other contexts may name the type."""
