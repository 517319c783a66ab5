"""The back-office's pages, from identity and from each context that is on, and its menu."""

from django.utils.translation import gettext_lazy as _

from pin_identity.contexts import routes

urlpatterns = routes("backoffice", "memberships.backoffice.urls", "consumers.backoffice")

MENU = [
    (
        "",
        [
            "home",
            "team",
            "exits",
            "access",
            "join_requests",
            "invitations",
            "invite_list",
            "offices",
            "managers",
            "work",
            "commissions",
            "balances",
            "audit_log",
            "settings",
            "keys",
            "webhooks",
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
            "platform_webhooks",
            "platform_log",
        ],
    ),
    ("", ["notifications_notification_changelist", "account"]),
]
"""Each group's title and its pages, by the names of their routes."""
