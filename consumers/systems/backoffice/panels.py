"""What this context adds to Home, to a person's page and to an exit's."""

from collections.abc import Iterator
from typing import Any

from django.dispatch import receiver
from django.utils.translation import gettext as _

from consumers.systems import queries
from consumers.systems.backoffice import cells, handovers
from consumers.systems.backoffice.cells import SYSTEM
from consumers.systems.backoffice.overview import need_links
from consumers.systems.handovers import KINDS, UNSETTLED
from consumers.systems.vocabulary import Finding
from memberships import queries as identity
from memberships.access import MANAGE_USERS, Rights
from memberships.backoffice import hooks
from memberships.backoffice.base.components import Link, Panel, badge, url
from memberships.backoffice.base.site import AdminRequest
from memberships.lib.formats import NOTHING
from memberships.ports.accounts import register


@receiver(hooks.home_attention)
def _attention(
    request: AdminRequest, rights: Rights, query: dict[str, Any], **kwargs: Any
) -> Iterator[Link]:
    if not (register().is_on and (systems := list(queries.systems(rights)))):
        return
    agency_id = request.agency.id
    if count := queries.accounts(rights).filter(queries.FORMER).count():
        yield Link(
            _("Accounts that former staff still have: %d") % count,
            url("access", agency_id, **query),
            "danger",
        )
    has_crm = any(system.kind in KINDS for system in systems)
    if has_crm and (count := queries.handovers(rights).filter(UNSETTLED).count()):
        yield Link(
            _("Leavers whose clients are not yet handed over: %d") % count,
            url("access", agency_id, **query),
        )
    if MANAGE_USERS not in request.rights:
        return
    for system in (each for each in systems if each.problem):
        page = "connection" if system.is_connected else "check_users"
        yield Link(f"{system}: {system.problem}", url(page, agency_id, system.id), "danger")
    if stale := [system.name for system in systems if system.is_stale]:
        yield Link(
            _("Not checked for over a month: %s.") % ", ".join(stale), url("access", agency_id)
        )


@receiver(hooks.card_panels)
def _accounts(
    request: AdminRequest, cards: list[Any], is_exit: bool = False, **kwargs: Any
) -> Iterator[Panel]:
    rights, latest = request.rights, cards[0]
    if not (register().is_on and (systems := list(queries.systems(rights)))):
        return
    theirs = queries.accounts(rights).filter(card_id__in=[card.id for card in cards])
    accounts = list(theirs.order_by("system__name", "login"))
    names = identity.known_to(rights, {account.closed_by for account in accounts})
    may_edit = identity.cards_in_reach(rights).filter(id=latest.id).exists()

    def row(account: Any) -> list[Any]:
        is_due = account.finding == Finding.FORMER or (is_exit and not account.closed_at)
        page = Link(str(account), url("outside_account", account.company_id, account.id))
        return [
            cells.system_link(account.system),
            page if may_edit else account,
            cells.state(account, names),
            cells.closing(account) if may_edit and is_due else NOTHING,
        ]

    rows = [row(account) for account in accounts]
    for need in () if is_exit else queries.needs(rights).filter(card_id=latest.id):
        rows.append(
            [
                cells.system_link(need.system),
                NOTHING,
                badge(_("To be made"), "warn"),
                need_links(need) * may_edit,
            ]
        )
    unchecked = [system.name for system in systems if system.is_stale or not system.checked_at]
    footer: list[Any] = [
        Link(_("Add an account"), url("add_account", latest.company_id, latest.id))
    ] * may_edit
    if is_exit and unchecked:
        footer.append(
            _("They may have accounts in these, which have no recent list: %s.")
            % ", ".join(unchecked)
        )
    headings: list[Any] = [SYSTEM, _("Login"), _("Status"), _("Actions")]
    yield Panel(_("Accounts"), headings, rows, _("No account of theirs is known."), footer or "")
    clients = queries.handovers(rights).filter(card_id__in=[card.id for card in cards])
    yield from handovers.panel(rights, clients)


@receiver(hooks.restore_panels)
def _connections(request: AdminRequest, **kwargs: Any) -> Iterator[Panel]:
    found = queries.systems(request.rights).filter(queries.CONNECTED) if register().is_on else []
    rows = [
        [
            system.name,
            _("PIN closes accounts") if system.closes else _("PIN only watches"),
            Link(_("Connection"), url("connection", system.company_id, system.id)),
        ]
        for system in found
    ]
    if rows:
        waits = _("PIN changes nothing in them until you confirm.")
        yield Panel(_("Connected systems"), [SYSTEM, _("Status"), _("Actions")], rows, footer=waits)
