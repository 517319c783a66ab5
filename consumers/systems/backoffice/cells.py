"""How an account, and a system, show wherever they are listed."""

import re
from collections.abc import Mapping
from typing import Any
from uuid import UUID

from django.utils import timezone
from django.utils.html import format_html
from django.utils.translation import gettext as _

from consumers.systems.models import Finding, System
from memberships.backoffice.base import components
from memberships.backoffice.base.components import Link, badge, url
from memberships.lib.formats import day, moment

_TONES: dict[str, str] = {Finding.FORMER: "bad", Finding.UNKNOWN: "warn", Finding.IN_USE: "good"}
_SHARED = re.compile(
    r"(info|office|admin(istrator)?|support|sales|hr|mail|no-?reply|test|api|robot)\d*(@|$)"
    r"|.*\b(bot|бот|робот|интеграция|общий|отдел|офис)\b",
    re.IGNORECASE,
)


def login(account: Any) -> Any:
    """With the name that the system has for it."""
    name = account.name if account.name != account.login else ""
    return components.lines(
        [account, *filter(None, [name and format_html("<small>{}</small>", name)])]
    )


def system_link(system: System) -> Any:
    if not system.url:
        return system.name
    return format_html(
        '<a class="pin-link" href="{}" target="_blank" rel="noopener noreferrer">{}</a>',
        system.url,
        system.name,
    )


def finding(account: Any) -> str:
    return badge(Finding(account.finding).label, _TONES.get(account.finding, ""))


def state(account: Any, names: Mapping[UUID | None, object]) -> str:
    """`names` has those who gave their word."""
    said = []
    if account.closed_by:
        who = {"name": names[account.closed_by], "when": moment(account.closed_at)}
        said.append(_("By the word of %(name)s, %(when)s.") % who)
    if account.confirmed_at:
        said.append(_("Confirmed by the list of %s.") % day(account.confirmed_at))
    elif account.closed_at:
        said.append(_("No list has confirmed it yet."))
    return components.lines([finding(account), *said, *progress(account)])


def progress(account: Any) -> list[Any]:
    if account.finding != Finding.FORMER:
        return []
    back, asked = account.came_back_at, account.asked_at
    page = url("outside_account", account.company_id, account.id)
    passed_on = Link(_("It seems to be someone else's now."), page)
    return [
        *([passed_on] if account.suggested_card_id else []),
        *([_("It is active in the list of %s.") % day(back)] if back else []),
        *([_("Its closing was asked for on %s.") % day(asked)] if asked else []),
    ]


def days_open(account: Any) -> int:
    return max((timezone.localdate() - timezone.localdate(account.out_since)).days, 0)


def looks_shared(account: Any) -> bool:
    return bool(_SHARED.match(account.login) or _SHARED.match(account.name))


def button(text: Any, page: str, account: Any) -> Link:
    return Link(text, url(page, account.company_id, id=account.id), posts=True)


def last_checked(system: System) -> str:
    when = day(system.checked_at) if system.checked_at else _("Never")
    marks = [badge(_("Over a month ago") if system.checked_at else _("Bring its list"), "warn")]
    return components.lines(
        [
            when,
            *marks * system.is_stale,
            *([badge(system.problem, "bad")] if system.problem else []),
        ]
    )
