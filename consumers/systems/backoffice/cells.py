"""The table cells and buttons that show an account or a system in any list."""

import re
from collections.abc import Mapping
from typing import Any
from uuid import UUID

from django.utils import timezone
from django.utils.html import format_html
from django.utils.translation import gettext as _
from django.utils.translation import pgettext_lazy

from consumers.systems.connectors import CONNECTORS
from consumers.systems.models import System
from consumers.systems.vocabulary import Fault, Finding
from memberships.backoffice.base import components
from memberships.backoffice.base.components import Link, badge, url
from memberships.lib.formats import day, moment

SYSTEM = pgettext_lazy("program", "System")
_TONES: dict[str, str] = {Finding.FORMER: "bad", Finding.UNKNOWN: "warn", Finding.IN_USE: "good"}
_SHARED = re.compile(
    r"(info|office|admin(istrator)?|support|sales|hr|mail|no-?reply|test|api|robot)\d*(@|$)"
    r"|.*\b(bot|бот|робот|интеграция|общий|отдел|офис)\b",
    re.IGNORECASE,
)


def login(account: Any) -> Any:
    """Render the account's login, with the name that its system has for it underneath."""
    name = account.name if account.name != account.login else ""
    return components.lines(
        [account, *filter(None, [name and format_html("<small>{}</small>", name)])]
    )


def system_link(system: System) -> Any:
    address = CONNECTORS[system.kind].home(system.url) if system.is_connected else system.url
    if not address:
        return system.name
    return format_html(
        '<a class="pin-link" href="{}" target="_blank" rel="noopener noreferrer">{}</a>',
        address,
        system.name,
    )


def finding(account: Any) -> str:
    return badge(Finding(account.finding).label, _TONES.get(account.finding, ""))


def state(account: Any, names: Mapping[UUID | None, object]) -> str:
    """Render the account's finding, how its closing was confirmed, and any progress.

    `names` maps the id in `closed_by` to that manager's name.
    """
    said = []
    if account.closed_by:
        who = {"name": names[account.closed_by], "when": moment(account.closed_at)}
        said.append(_("By the word of %(name)s, %(when)s.") % who)
    if account.confirmed_at and account.remote_id:
        text = (
            _("PIN closed it, and read it back: %s.")
            if account.called_at
            else _("The system shows it closed: %s.")
        )
        said.append(text % moment(account.confirmed_at))
    elif account.confirmed_at:
        said.append(_("Confirmed by the list of %s.") % day(account.confirmed_at))
    elif account.closed_at:
        said.append(_("No list has confirmed it yet."))
    return components.lines([finding(account), *said, *progress(account)])


def progress(account: Any) -> list[Any]:
    page = url("outside_account", account.company_id, account.id)
    is_passed_on = account.is_renamed or (account.card_id and account.suggested_card_id)
    doubts = [components.link(_("It seems to be someone else's now."), page)] * bool(is_passed_on)
    if account.finding != Finding.FORMER and not account.is_pressed:
        return doubts + (_by_connection(account) if account.refusal or account.due_at else [])
    back, asked = account.came_back_at, account.asked_at
    return [
        *doubts,
        *([_("It is active in the list of %s.") % day(back)] if back else []),
        *([_("Its closing was asked for on %s.") % day(asked)] if asked else []),
        *_by_connection(account),
    ]


def _by_connection(account: Any) -> list[Any]:
    system = account.system
    if account.refusal:
        return [Fault(account.refusal).label]
    if not (account.remote_id and system.closes):
        return []
    if account.is_admin or account.is_kept:
        return [
            _("It is an administrator's there, or the connection's own, so a person must close it.")
        ]
    if not account.due_at:
        return []
    doing = _("PIN is reopening it.") if account.closed_at else _("PIN is closing it.")
    return [badge(system.problem, "bad") if system.fault or system.is_held else doing]


def closing(account: Any) -> Link:
    """Return the button that asks PIN to close an active account, or else marks it as closed."""
    is_unasked = not (account.asked_at or account.closed_at)
    if account.is_automatic and is_unasked and account.finding != Finding.IN_USE:
        return button(_("Close it"), "accounts_asked", account)
    return button(_("It is closed"), "accounts_closed", account)


def days_open(account: Any) -> int:
    return max((timezone.localdate() - timezone.localdate(account.out_since)).days, 0)


def looks_shared(account: Any) -> bool:
    return bool(_SHARED.match(account.login) or _SHARED.match(account.name))


def button(text: Any, page: str, account: Any) -> Link:
    return Link(text, url(page, account.company_id, id=account.id), posts=True)


def last_checked(system: System) -> str:
    when = day(system.checked_at) if system.checked_at else _("Never")
    is_awaited = not (system.checked_at or system.is_connected)
    marks = [badge(_("Bring its list") if is_awaited else _("Over a month ago"), "warn")]
    return components.lines(
        [
            when,
            *(
                [_("PIN closes accounts") if system.closes else _("PIN only watches")]
                * system.is_connected
            ),
            *marks * system.is_stale,
            *([badge(system.problem, "bad")] if system.problem else []),
        ]
    )
