from typing import Any
from uuid import UUID

from django.conf import settings
from django.dispatch import receiver
from django.utils.translation import gettext as _

from consumers import locks
from consumers.rewards import queries
from consumers.rewards.models import Commission, LedgerEntry
from memberships import queries as identity
from memberships.errors import IsOwed
from memberships.lib.formats import money
from memberships.ports.personal_data import Traces, erasing, erasure_asked, exporting, history_asked


@receiver(exporting)
def export(user_id: UUID, **kwargs: Any) -> dict[str, Any]:
    own = Commission.objects.filter(agent_user_id=user_id).order_by("closed_at")
    entries = LedgerEntry.objects.filter(commission__agent_user_id=user_id)
    return {
        "commissions": own.values("id", "company_id", "status", "amount", "closed_at"),
        "commission_entries": entries.values("commission_id", "kind", "amount", "note", "at"),
    }


@receiver(erasure_asked)
def refuse_if_owed(user_id: UUID, **kwargs: Any) -> None:
    locks.lock_keys("rewards", [user_id])
    if "rewards" not in settings.PIN_CONSUMERS:
        return
    if debts := queries.debts_to(user_id):
        agencies = identity.agencies(debts)
        sums = (f"{agency.name}, {money(debts[id_])}" for id_, agency in agencies.items())
        unpaid = _("Not paid yet: %s.") % "; ".join(sums)
        raise IsOwed(f"{IsOwed.title} {unpaid}")
    if queries.has_undecided_deal(user_id):
        raise IsOwed(_("An account cannot be erased while its owner's won deal is being checked."))


@receiver(history_asked)
def has_earned(user_id: UUID, **kwargs: Any) -> bool:
    return Commission.objects.filter(agent_user_id=user_id).exists()


@receiver(erasing)
def erase(traces: Traces, **kwargs: Any) -> None:
    noted = LedgerEntry.objects.filter(commission__agent_user_id=traces.user_id).exclude(note="")
    noted.update(note="")
