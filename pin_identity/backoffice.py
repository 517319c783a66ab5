"""The back-office's pages, from identity and from each context that is on, and its menu."""

from operator import attrgetter

from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from memberships.backoffice.base.places import Place, Tab
from pin_identity.contexts import routes

urlpatterns = routes("backoffice", "memberships.backoffice.urls", "consumers.backoffice")

_AGENCY = [
    Place(_("Home"), "home", [Tab("home")]),
    Place(
        _("People"),
        "groups",
        [
            Tab("team", pgettext_lazy("people", "Working")),
            Tab("invitations", pgettext_lazy("people", "Invited"), {"status": "Pending"}),
            Tab("leavers", pgettext_lazy("people", "Left")),
        ],
    ),
    Place(
        _("Joining and leaving"),
        "sync_alt",
        [
            Tab("exits"),
            Tab("join_requests"),
            Tab("waiting", _("Newcomers")),
            Tab("invite_list"),
            Tab("join_links"),
        ],
    ),
    Place(_("Access"), "key_off", [Tab("access")]),
    Place(_("Reports"), "bar_chart", [Tab("reports"), Tab("audit_log")]),
    Place(
        _("Work and money"),
        "payments",
        [Tab("work"), Tab("commissions"), Tab("balances")],
        is_hidden=attrgetter("hides_work"),
    ),
    Place(
        _("Settings"),
        "settings",
        [Tab("settings", _("Agency")), Tab("offices"), Tab("managers"), Tab("integrations")],
    ),
]
_PLATFORM = Place(
    _("Platform"),
    "domain",
    [
        Tab("memberships_company_changelist"),
        Tab("memberships_user_changelist"),
        Tab("notifications_delivery_changelist"),
        Tab("events"),
        Tab("consumers_deadletter_changelist"),
        Tab("platform_webhooks"),
        Tab("platform_log"),
    ],
)
_OWN = [
    Place(_("Notifications"), "notifications", [Tab("notifications_notification_changelist")]),
    Place(_("My account"), "account_circle", [Tab("account")]),
    Place(_("Guide"), "help", [Tab("guide")]),
]

MENU = [_AGENCY, [_PLATFORM], _OWN]
