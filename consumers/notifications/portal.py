from collections.abc import Iterator
from typing import Any

from django.core.paginator import Paginator
from django.dispatch import receiver
from django.http import HttpResponse
from django.shortcuts import redirect
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from consumers.notifications import operations, queries
from memberships.access import Account
from memberships.pages.addresses import post_only
from memberships.portal import hooks
from memberships.portal.pages import Page, PortalRequest, route, url

_PER_PAGE = 30


@receiver(hooks.menu_links)
def _menu(person: Account, **kwargs: Any) -> Iterator[hooks.Link]:
    unread = queries.count_unread(person.id)
    yield hooks.Link(_("Notifications"), url("notifications"), unread, icon="bell")


class Notifications(Page):
    title = _("Notifications")
    template_name = "portal/notifications.html"

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        own = queries.grouped(queries.notifications_of(self.request.person.id))
        own = own.order_by("-created_at", "-id")
        page: Any = Paginator(own, _PER_PAGE).get_page(self.request.GET.get("p"))
        queries.add_texts(page)
        # Show all times in one zone, or notices from two agencies would seem out of order.
        if page:
            timezone.activate(page[0].zone)
        return super().get_context_data(page=page, **kwargs)


@post_only
def read_all(request: PortalRequest) -> HttpResponse:
    operations.mark_read(actor=request.person)
    return redirect(url("notifications"))


urlpatterns = [
    route("notifications/", Notifications, "notifications"),
    route("notifications/read/", read_all, "read_notifications"),
]
