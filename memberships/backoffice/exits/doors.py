"""Texts for an exit: which outside accounts PIN closes, which a person must, and the progress."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any
from uuid import UUID

from django.utils.text import Truncator
from django.utils.translation import gettext as _

from memberships import queries
from memberships.backoffice.base.components import badge
from memberships.models import Card
from memberships.ports.accounts import OutsideAccount, register

_LOGINS = 200
"""The most characters of logins to show for one system."""


def left_to_people(company_id: UUID, cards: Iterable[Card]) -> list[Any]:
    """Return sentences that say who will close these people's accounts in other systems.

    PIN closes some accounts itself, and a person must close the rest.
    """
    found = register().accounts(company_id, [card.id for card in cards])
    if not (active := [account for account in found if not account.closed_at]):
        return [
            _(
                "PIN knows of no account of theirs in your other systems, such as your mail or "
                "your own CRM. If they have any, a person must close them."
            )
        ]
    said = {
        _("PIN itself closes these accounts, and checks that they are closed: %s."): [
            account for account in active if account.is_automatic
        ],
        _(
            "A person must close these accounts, and PIN tells whoever looks after each system: %s."
        ): [account for account in active if not account.is_automatic],
    }
    return [text % _listed(accounts) for text, accounts in said.items() if accounts]


def _listed(accounts: list[OutsideAccount]) -> str:
    by_system = defaultdict(list)
    for account in accounts:
        by_system[account.system_name].append(account.login or _("login not known"))
    return "; ".join(
        f"{name} ({Truncator(', '.join(logins)).chars(_LOGINS)})"
        for name, logins in by_system.items()
    )


def state_of(receipt: queries.Receipt) -> list[str]:
    """Return badges for an exit's state and progress.

    An exit with an empty receipt is not shown as closed, since it proves nothing about other
    systems.
    """
    done, lines = receipt.progress
    found = [badge(_("Done: %(done)d of %(all)d") % {"done": done, "all": lines})] * bool(lines)
    if not receipt.has_ended:
        return found
    if not receipt.is_closed:
        return [badge(_("Exit open"), "warn"), *found]
    if not lines:
        return [badge(_("No accounts or things were listed"))]
    return [badge(_("Exit closed"), "good"), *found]
