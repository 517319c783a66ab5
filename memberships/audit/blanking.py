from collections.abc import Set

from django.db.models import QuerySet

from memberships.models.audit import PERSONAL_KEYS, AuditEntry


def blank(found: QuerySet[AuditEntry], *, keeping: Set[str] = frozenset()) -> None:
    """Empty these entries' personal fields: the one change that the log's trigger allows."""
    entries = list(found.filter(data__has_any_keys=PERSONAL_KEYS))
    for entry in entries:
        entry.data |= dict.fromkeys((entry.data.keys() & PERSONAL_KEYS) - keeping, "")
    AuditEntry.objects.bulk_update(entries, ["data"], batch_size=500)
