"""Writes the audit log, and reads its entries as sentences."""

from memberships.audit.actions import Action
from memberships.audit.blanking import blank
from memberships.audit.entries import entry, write
from memberships.audit.wording import CARD_KEYS, add_texts
from memberships.models import AuditEntry

Entry = AuditEntry
"""What `entry` returns, as other contexts may name the type."""
