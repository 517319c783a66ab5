"""Setting up a second factor, and removing it."""

from typing import Any

import segno
from django.contrib import auth, messages
from django.shortcuts import redirect
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from memberships import access, sealing
from memberships.auth import second_factor
from memberships.backoffice import shown_once
from memberships.backoffice.components import Panel
from memberships.backoffice.forms import Form
from memberships.backoffice.pages import ActionPage
from memberships.backoffice.site import SIGNED_IN
from memberships.pages.fields import OtpField

_OFFERED = "offered_factor"


class OtpForm(Form):
    otp = OtpField(help_text="")


class SecondFactor(ActionPage):
    needs = SIGNED_IN
    title = _("Second factor")
    form_class, returns_to = OtpForm, "account"

    def lock(self) -> None:
        self.request.user = access.lock_actor(self.request.caller)[self.request.caller.id]

    def load(self) -> None:
        self.is_dangerous = self.is_enrolled = self.request.user.has_second_factor
        self.submit = _("Remove the second factor") if self.is_enrolled else _("Turn it on")

    def revision(self) -> object:
        return self.is_enrolled

    def intro(self) -> list[Any]:
        if self.is_enrolled:
            return [_("It is on. Every sign-in asks for the app's code, or a recovery code.")]
        picture = segno.make(second_factor.setup_link(self.request.user, self._secret()))
        source = picture.svg_data_uri(scale=5, light="white")
        return [
            _("Scan this with an authenticator app, or type the key below into one."),
            format_html('<img src="{}" alt="{}">', source, _("QR code")),
            format_html("<code>{}</code>", self._secret()),
        ]

    def panels(self) -> list[Panel]:
        advice = _(
            "Keep them safe. Each signs you in once without the app, and is not shown again."
        )
        return shown_once.panels(self.request, _("Recovery codes"), advice)

    def warnings(self, chosen: Any) -> list[Any]:
        if not self.is_enrolled:
            return [_("You stay signed in here, and are signed out everywhere else.")]
        strict = access.managed_companies(self.request.user).filter(requires_second_factor=True)
        return [_("You cannot manage %s until you set one up again.") % each for each in strict]

    def act(self, otp: str) -> Any:
        user = self.request.user
        if self.is_enrolled:
            second_factor.check(user, otp)
            second_factor.remove_own(actor=user)
            return _("The second factor is removed.")
        user, recovery = second_factor.enrol(actor=user, secret=self._secret(), code=otp)
        auth.update_session_auth_hash(self.request, user)
        del self.request.session[_OFFERED]
        shown_once.keep(self.request, self.request.path, *recovery)
        messages.success(self.request, _("The second factor is on."))
        return redirect(self.request.path)

    def _secret(self) -> str:
        if not (secret := sealing.unseal(self.request.session.get(_OFFERED, ""))):
            self.request.session[_OFFERED] = sealing.seal(secret := second_factor.new_secret())
        return secret
