"""The signal that tells each context that an agency is closing.

A context connects its receiver in a `closing` module. A context that is switched off keeps its
tables, so its receiver is called too.
"""

from datetime import datetime
from uuid import UUID

from django.dispatch import Signal
from django.utils.module_loading import autodiscover_modules

agency_closing = Signal()
"""Sent with `company_id`, `actor_id` and `at`, inside the closing's transaction.

The agency and all its people are locked, and the people still hold their roles.
"""


def announce(company_id: UUID, actor_id: UUID | None, at: datetime) -> None:
    autodiscover_modules("closing")
    agency_closing.send(None, company_id=company_id, actor_id=actor_id, at=at)
