"""The implementation of `memberships.ports.accounts`, through which identity reads accounts."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any
from uuid import UUID

from django.utils.text import Truncator

from consumers.systems import handovers, queries, steps
from consumers.systems.models import Account, Handover, Need, System
from consumers.systems.operations import systems
from consumers.systems.vocabulary import STOPPING, Finding
from memberships import queries as identity
from memberships.ports.accounts import HandedClients, OutsideAccount, Register

_LOGINS = 300
"""The maximum length of the list of logins in one message, in characters."""


class StoredRegister(Register):
    is_on = True

    def accounts(self, company_id: UUID, card_ids: Collection[UUID]) -> list[OutsideAccount]:
        theirs = queries.with_findings(company_id).filter(card_id__in=card_ids)
        return [
            OutsideAccount(
                each.id,
                each.card_id,
                each.system.name,
                each.login,
                each.closed_at,
                each.is_checked,
                each.finding == Finding.IN_USE,
                each.is_automatic and not each.system.is_stopped,
            )
            for each in theirs.order_by("system__name", "login")
        ]

    def handovers(self, card_ids: Collection[UUID]) -> list[HandedClients]:
        return handovers.counted(Handover.objects.filter(card_id__in=card_ids))

    def handing_over(self, company_id: UUID) -> list[str]:
        found = System.objects.filter(company_id=company_id, kind__in=handovers.KINDS)
        return list(
            found.exclude(closes_since=None).order_by("name").values_list("name", flat=True)
        )

    def is_closing(self, company_id: UUID, user_id: UUID) -> bool:
        theirs = identity.agency_cards(company_id).filter(agent_user=user_id).values("id")
        due = queries.with_findings(company_id).filter(queries.TO_CLOSE, card_id__in=theirs)
        return due.exclude(system__fault__in=STOPPING).exists()

    def unsettled_cards(self, company_id: UUID) -> Any:
        former = queries.with_findings(company_id).filter(queries.FORMER).values("card_id")
        moving = Handover.objects.filter(handovers.UNSETTLED, company_id=company_id)
        return former.union(moving.values("card_id"))

    def cards_lacking_accounts(self, company_id: UUID) -> Any:
        return queries.open_needs(company_id).values("card_id")

    def lacking(self, company_id: UUID, card_ids: Collection[UUID]) -> list[tuple[UUID, str]]:
        theirs = queries.open_needs(company_id).filter(card_id__in=card_ids)
        return list(theirs.order_by("system__name").values_list("card_id", "system__name"))

    def logins(self, asked: Collection[tuple[UUID, UUID]]) -> Mapping[tuple[UUID, UUID], str]:
        """Return the logins that each manager is to close, by pair of card and manager.

        A manager gets only the logins in the systems that they own now.
        """
        theirs = Account.objects.filter(card_id__in={card_id for card_id, _reader in asked})
        theirs = theirs.exclude(called_at__isnull=False, closed_at__isnull=False)
        found = theirs.exclude(asked_at=None).select_related("system").order_by("system__name")
        owners, listed = queries.owners({each.system for each in found}), defaultdict(list)
        for each in found:
            listed[each.card_id, owners[each.system_id]].append(f"{each.system}: {each}")
        return {pair: Truncator("; ".join(listed[pair])).chars(_LOGINS) for pair in asked}

    def wake(self, company_id: UUID) -> None:
        if System.objects.filter(company_id=company_id).exists():
            steps.wake(company_id)

    def move(self, card_id: UUID, to_id: UUID | None) -> None:
        theirs = Account.objects.filter(card_id=card_id)
        if to_id is None:
            theirs.filter(login="").delete()
        theirs.update(card_id=to_id, **{} if to_id else {"is_decided": False, "called_at": None})
        Need.objects.filter(card_id=card_id).delete()
        Handover.objects.filter(card_id=card_id).delete()

    adopt = staticmethod(systems.adopt)
