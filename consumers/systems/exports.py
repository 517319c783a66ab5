from collections import defaultdict
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.utils.translation import gettext as _

from consumers.systems import queries
from consumers.systems.models import System
from consumers.systems.vocabulary import Finding
from memberships import queries as identity
from memberships.access import Rights
from memberships.exporting.exporters import Exporter, Lines


def accounts_by_place(company_id: UUID, cards: list[Any]) -> dict[tuple[UUID, UUID], list[Any]]:
    """Return these cards' accounts, grouped by card id and system id."""
    found = defaultdict(list)
    theirs = queries.with_findings(company_id).filter(card_id__in=[card.id for card in cards])
    for account in theirs.order_by("login"):
        found[account.card_id, account.system_id].append(account)
    return found


@dataclass(frozen=True)
class PeopleAndSystems(Exporter):
    systems: list[list[str]]
    """Each system's id and name, as they were when the export was requested."""

    @classmethod
    def of(cls, systems: list[System]) -> "PeopleAndSystems":
        return cls([[str(system.id), system.name] for system in systems])

    def rows(self, rights: Rights) -> QuerySet:
        return identity.plain_cards(rights)

    def headings(self) -> list[str]:
        return [_("Full name"), _("Office"), _("Left"), *(name for _id, name in self.systems)]

    def lines(self, rows: list[Any]) -> Lines:
        if not rows:
            return
        zone = identity.company(rows[0].company_id).zone
        accounts = accounts_by_place(rows[0].company_id, rows)
        for card in rows:
            theirs = (accounts[card.id, UUID(id_)] for id_, _name in self.systems)
            cells = (
                "; ".join(f"{a} ({Finding(a.finding).label})" for a in each) for each in theirs
            )
            yield [str(card), card.office_name, card.days(zone)[1] or "", *cells]
