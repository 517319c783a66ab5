"""The back-office's pages, from identity and from each context that is on, and its menu."""

from importlib import import_module
from importlib.util import find_spec

from django.conf import settings
from django.utils.translation import gettext_lazy as _

_MODULES = [
    "memberships.backoffice.urls",
    "consumers.backoffice",
    *(f"consumers.{name}.backoffice" for name in settings.PIN_CONSUMERS),
]

urlpatterns = [
    route for name in _MODULES if find_spec(name) for route in import_module(name).urlpatterns
]

MENU = [
    (
        "",
        [
            "home",
            "team",
            "invitations",
            "managers",
            "work",
            "commissions",
            "balances",
            "audit_log",
            "settings",
        ],
    ),
    (
        _("Platform"),
        [
            "memberships_company_changelist",
            "memberships_user_changelist",
            "notifications_delivery_changelist",
            "events",
            "consumers_deadletter_changelist",
            "platform_log",
        ],
    ),
    ("", ["notifications_notification_changelist", "account"]),
]
"""Each group's title and its pages, by the names of their routes."""
