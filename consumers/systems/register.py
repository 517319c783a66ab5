"""Identity's port to the accounts."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any
from uuid import UUID

from django.utils.text import Truncator

from consumers.systems import queries, steps
from consumers.systems.models import Account, Finding, Need, System
from consumers.systems.operations import systems
from memberships.ports.accounts import OutsideAccount, Register

_LOGINS = 300
"""Characters, in one message."""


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
            )
            for each in theirs.order_by("system__name", "login")
        ]

    def cards_with_accounts_to_close(self, company_id: UUID) -> Any:
        return queries.with_findings(company_id).filter(queries.FORMER).values("card_id")

    def cards_lacking_accounts(self, company_id: UUID) -> Any:
        return queries.open_needs(company_id).values("card_id")

    def lacking(self, company_id: UUID, card_ids: Collection[UUID]) -> list[tuple[UUID, str]]:
        theirs = queries.open_needs(company_id).filter(card_id__in=card_ids)
        return list(theirs.order_by("system__name").values_list("card_id", "system__name"))

    def logins(self, asked: Collection[tuple[UUID, UUID]]) -> Mapping[tuple[UUID, UUID], str]:
        """Only of the systems that the manager still looks after."""
        theirs = Account.objects.filter(card_id__in={card_id for card_id, _reader in asked})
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
        theirs.update(card_id=to_id, **{} if to_id else {"is_decided": False})
        Need.objects.filter(card_id=card_id).delete()

    adopt = staticmethod(systems.adopt)
