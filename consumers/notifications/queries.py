from collections.abc import Collection, Iterable
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

from django.conf import settings
from django.db.models import Case, Count, F, Q, QuerySet, Value, When, Window
from django.db.models.functions import Now, RowNumber, TruncDate
from django.db.models.lookups import IsNull
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _

from consumers.notifications.models import Channel, Delivery, Notification
from consumers.notifications.texts import INVITATION, ROUTINE, TEXTS, UNKNOWN
from memberships import queries as identity
from memberships.lib.formats import NOTHING, money, zoned_moment
from memberships.ports.accounts import register
from memberships.vocabulary import WHOLE_AGENCY_ROLES, DeliveryStatus
from outbox.db import NO_AGENCY

_FOR_ANY_READER = (
    "WorkHandedOver",
    "ClientsHandedOver",
    "AgencyClosed",
    "RequestApproved",
    "RequestDeclined",
)
"""Notices whose reader is not always a manager, and which therefore link to the portal."""


def notifications_of(user_id: UUID) -> QuerySet[Notification]:
    return Notification.objects.filter(recipient_id=user_id, created_at__lte=Now())


def grouped(notices: QuerySet[Notification]) -> QuerySet[Any]:
    """Collapse each day's similar routine notices into the latest, with their count as `number`."""
    alike: list[Any] = [
        Case(When(~Q(template__in=ROUTINE), then="id")),
        *("template", "company_id", "office_id", TruncDate("created_at")),
        IsNull(F("read_at"), True),
    ]
    latest = Window(RowNumber(), alike, order_by=["-created_at", "-id"])
    return notices.annotate(number=Window(Count("id"), alike), place=latest).filter(place=1)


def count_unread(user_id: UUID) -> int:
    return grouped(notifications_of(user_id).filter(read_at=None)).count()


def add_texts(notices: Iterable[Any]) -> None:
    """Give each notification its `text` in the current language, and its agency's `zone`."""
    agents = identity.known_as((notice.company_id, notice.agent_user_id) for notice in notices)
    agencies = identity.agencies(notice.company_id for notice in notices)
    answered = {notice.invitation_id for notice in notices if notice.kind != INVITATION}
    invitees = identity.invited_names(answered - {None})
    offices = identity.office_names(notice.office_id for notice in notices)
    cards = identity.card_names(notice.card_id for notice in notices)
    logins = register().logins({(n.card_id, n.recipient_id) for n in notices if n.card_id})
    for notice in notices:
        agent = agents.get((notice.company_id, notice.agent_user_id))
        if agent and not agent.full_name and notice.recipient_id != notice.agent_user_id:
            agent = agent if _manages(notice) else agent.by_name_only()
        agency = agencies.get(notice.company_id)
        notice.zone, when = ZoneInfo(agency.time_zone if agency else "UTC"), ""
        if notice.effective_at:
            with timezone.override(notice.zone):
                when = zoned_moment(notice.effective_at)
        text = TEXTS.get(notice.template, UNKNOWN)
        number = getattr(notice, "number", 1)
        notice.text = (text.several if number > 1 else text.wording) % {
            "count": number,
            "amount": NOTHING if notice.amount is None else money(notice.amount),
            "agent": agent or cards.get(notice.card_id) or _("An agent"),
            "logins": logins.get((notice.card_id, notice.recipient_id), ""),
            "agency": agency.name if agency else _("the agency"),
            "when": when,
            "office": offices.get(notice.office_id, NOTHING),
            "invitee": invitees.get(notice.invitation_id) or _("An agent"),
            "link": f"{settings.PIN_PUBLIC_URL}/join",
        }
        if text.counted and notice.count is not None:
            notice.text += " " + text.counted % notice.count


def _manages(notice: Notification) -> bool:
    """Return whether the reader still manages the notice's agent, and so may see their phone."""
    assert notice.agent_user_id
    pair = notice.company_id, notice.agent_user_id
    of_agency = identity.manager_ids([notice.company_id], WHOLE_AGENCY_ROLES)[notice.company_id]
    return notice.recipient_id in of_agency or notice.recipient_id in identity.heads_over(
        [pair]
    ).get(pair, ())


def link_of(notice: Notification) -> str:
    """Return the URL of the page that a notice concerns."""
    reader, _dot, news = notice.template.partition(".")
    if notice.kind == INVITATION:
        path = reverse("join")
    elif notice.invitation_id:
        path = reverse("admin:invitations", args=[notice.company_id])
    elif reader == "manager" and notice.membership_id:
        path = reverse("admin:agent", args=[notice.company_id, notice.agent_user_id])
    elif news in _FOR_ANY_READER:
        path = reverse("me:home")
    elif news == "JoinRequested":
        path = reverse("admin:join_requests", args=[notice.company_id])
    elif news in ("ItemsOverdue", "StaffItemsOverdue"):
        path = reverse("admin:exits", args=[notice.company_id])
    elif notice.kind.startswith(("accounts_", "clients_waiting")) and register().is_on:
        path = reverse("admin:access", args=[notice.company_id])
    elif notice.company_id == NO_AGENCY:
        path = reverse("admin:index")
    elif reader in ("manager", "notice"):
        path = reverse("admin:home", args=[notice.company_id])
    else:
        path = reverse(
            "me:record" if news in ("left", "parted", "excluded", "ended") else "me:home"
        )
    return settings.PIN_PUBLIC_URL + path


def invitation_deliveries(invitation_ids: Collection[UUID]) -> dict[UUID, str]:
    """Return the status of each invitation's latest SMS.

    E-mails are ignored, since one would tell the manager that the number has an account.
    """
    unknown = DeliveryStatus.QUEUED if settings.PIN_SMS_URL else DeliveryStatus.FAILED
    sent = Delivery.objects.filter(
        notification__invitation_id__in=invitation_ids, channel=Channel.SMS
    ).order_by("id")
    waits = Q(status=DeliveryStatus.QUEUED, attempts=0, attempt_at__gt=Now())
    shown = Case(When(waits, then=Value(DeliveryStatus.DEFERRED.value)), default="status")
    latest = dict(sent.values_list("notification__invitation_id", shown))
    return {invitation_id: latest.get(invitation_id, unknown) for invitation_id in invitation_ids}


def troubled_deliveries() -> QuerySet[Delivery]:
    retrying = Q(status=DeliveryStatus.QUEUED) & ~Q(error="")
    return Delivery.objects.filter(
        retrying | Q(status__in=[DeliveryStatus.FAILED, DeliveryStatus.DROPPED])
    )
