"""The page that an invitation's SMS links to. It signs in as `/me/` does, and ends on Home."""

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext_lazy as _

from memberships import queries
from memberships.lib import phones
from memberships.portal import invitations
from memberships.portal.pages import frame, signed_in
from memberships.portal.sign_in import SignIn


class Join(SignIn):
    def title(self) -> str:
        return _("Join your agency on %s") % settings.PIN_SITE_NAME

    def signed_in(self, request: HttpRequest) -> HttpResponse:
        assert self.person
        received = list(queries.invitations_to(self.person))
        fate = "" if received else invitations.fate_of_latest(self.person)
        context = {
            "title": self.title(),
            "invitations": invitations.with_returning_work(received),
            "fate": fate,
            "phone": phones.display(self.person.phone),
        }
        return render(request, "portal/join.html", frame(self.person) | context)

    def post(self, request: HttpRequest) -> HttpResponse:
        if "answer" in request.POST:
            return signed_in(invitations.answer)(request)
        return super().post(request)
