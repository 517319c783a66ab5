from typing import Any
from uuid import UUID

from django.db.models import F, Q
from django.dispatch import receiver

from consumers.systems import steps
from consumers.systems.models import PERSONAL, Account, Draft
from memberships import queries as identity
from memberships.ports.personal_data import Traces, erasing, exporting


@receiver(exporting)
def export(user_id: UUID, **kwargs: Any) -> dict[str, Any]:
    """Return the person's accounts for the export of their data.

    Whether each is open is left out, since that would tell a leaver where they can still get in.
    """
    theirs = Account.objects.filter(card_id__in=identity.card_ids_of(user_id)).order_by("id")
    return {
        "outside_accounts": theirs.values("company_id", *PERSONAL, system_name=F("system__name"))
    }


@receiver(erasing)
def erase(traces: Traces, **kwargs: Any) -> None:
    """Mark the person's accounts as erased, blank the closed ones, and delete the draft lists.

    An active account keeps its details until it is closed, since nobody could close it otherwise.
    """
    with_systems = Account.objects.filter(company_id__in=traces.company_ids)
    for company_id in sorted(set(with_systems.values_list("company_id", flat=True).distinct())):
        steps.lock(company_id)
    by_address = Q(phone__in=traces.addresses) | Q(email__in=traces.addresses)
    is_likely = by_address | Q(suggested_card_id__in=traces.card_ids)
    is_theirs = Q(card_id__in=traces.card_ids) | (is_likely & Q(card_id=None, is_ignored=False))
    theirs = with_systems.filter(is_theirs)
    theirs.update(is_erased=True)
    theirs.exclude(closed_at=None).update(**dict.fromkeys(PERSONAL, ""))
    Draft.objects.filter(system__company_id__in=traces.company_ids).delete()
