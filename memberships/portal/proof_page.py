"""What a proof shows, and the page on which anyone who has its link reads that."""

import re
from datetime import datetime
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone, translation
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from memberships import limits, queries
from memberships.auth import clients
from memberships.errors import NotFound, TooManyRequests
from memberships.lib.formats import day, zoned_moment
from memberships.models import Membership, Proof
from memberships.models.company import DEFAULT_TIME_ZONE
from memberships.operations.proofs import open_proof
from memberships.pages.hooks import collect
from memberships.portal import hooks
from memberships.portal.hooks import Table
from outbox import db

_PRIVATE = {"Referrer-Policy": "no-referrer", "X-Robots-Tag": "noindex, nofollow, noarchive"}
_PREVIEWERS = re.compile(
    r"Bot\b|[a-z]bot[/-]|^WhatsApp|^Viber|vkShare|externalhit|UriPreview|Mail\.RU_Bot|OdklBot"
)
"""How messengers name themselves when they fetch a link to show its preview."""


def shown_by(proof: Proof) -> dict[str, Any]:
    """Return what a proof shows, as the context of `portal/proof_body.html`.

    The proof need not be saved, so a preview is built by the same code.
    """
    at, period = db.now(), proof.membership
    with timezone.override(period.company.zone if period else DEFAULT_TIME_ZONE):
        shown = _current(period) if period else _record(proof, at)
        return shown | {"checked_at": zoned_moment(at)}


def _current(period: Membership) -> dict[str, Any]:
    facts = None
    if card := queries.representing(period):
        facts = {
            _("Name"): card.seen_name,
            _("Agency"): period.company.name,
            _("Office"): card.office_name,
            _("Works there since"): day(queries.working_since(period)),
            _("Phone ends in"): card.phone[-4:],
        }
    return {"agency": period.company.name, "facts": facts}


def _record(proof: Proof, at: datetime) -> dict[str, Any]:
    """Return what a `Record` proof shows.

    It uses the name that the latest agency saw, and marks each period that had a different one.
    """
    periods, rows = queries.work_periods(proof.user, at), []
    name = next((period.name for period in periods if period.name), "")
    for period in periods:
        agency = period.agency.name
        if period.name != name:
            known = _("as %s") % period.name if period.name else _("name not confirmed")
            agency = f"{agency} ({known})"
        with timezone.override(period.agency.zone):
            rows.append([agency, day(period.since), day(period.until)])
    tables = [Table(_("Agencies"), [_("Agency"), _("Joined"), _("Left")], rows)]
    if proof.has_statistics:
        tables += collect(hooks.proof_tables, person=proof.user)
    return {"name": name, "tables": tables}


@never_cache
@require_safe
def show(request: HttpRequest, token: str) -> HttpResponse:
    """Show a proof to anyone who has its link.

    The page uses no session and no form, so it sets no cookie. `?lang=` chooses the language.
    """
    if (language := request.GET.get("lang")) in dict(settings.LANGUAGES):
        translation.activate(language)
    context: dict[str, Any]
    headers = dict(_PRIVATE)
    try:
        limits.count(limits.PROOFS_PER_CLIENT, clients.client_address(request))
        is_preview = _PREVIEWERS.search(request.headers.get("User-Agent", ""))
        proof = open_proof(token, is_counted=request.method == "GET" and not is_preview)
        context, status = {"proven": shown_by(proof)}, 200
    except (NotFound, TooManyRequests) as refusal:
        context, status = {"missing": str(refusal)}, refusal.status
        headers |= {"Retry-After": str(wait)} if (wait := refusal.fields.get("retryAfter")) else {}
    response = render(request, "portal/proof.html", context | {"title": _("Proof")}, status=status)
    for name, value in headers.items():
        response[name] = value
    return response
