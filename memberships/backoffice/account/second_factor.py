"""Setting up a second factor, renewing its recovery codes, and removing it."""

from typing import Any

from django.contrib import auth, messages
from django.http import HttpRequest
from django.shortcuts import redirect
from django.template.loader import render_to_string
from django.utils.translation import gettext_lazy as _

from memberships import access
from memberships.auth import second_factor
from memberships.backoffice.base import shown_once
from memberships.backoffice.base.components import Link, badge, url
from memberships.backoffice.base.forms import Form
from memberships.backoffice.base.pages import ActionPage
from memberships.backoffice.base.site import SIGNED_IN
from memberships.lib import encryption
from memberships.models import User
from memberships.pages.fields import OtpField
from memberships.pages.qr import qr_code

_OFFERED = "offered_factor"


class OtpForm(Form):
    otp = OtpField(help_text="")


def reminders(user: User) -> list[str]:
    if not user.has_second_factor:
        return []
    is_low = second_factor.recovery_codes_left(user) <= second_factor.FEW_RECOVERY_CODES
    return [badge(_("Your recovery codes are running out. Make new ones."), "warn")] * is_low


def _show(request: HttpRequest, recovery: list[str]) -> None:
    shown_once.keep(request, url("second_factor"), shown_once.Kind.RECOVERY, "\n".join(recovery))


class NewRecoveryCodes(ActionPage):
    needs = SIGNED_IN
    title, submit = _("New recovery codes"), _("Make new recovery codes")
    form_class, returns_to = OtpForm, "second_factor"

    def obstacle(self) -> Any:
        return None if self.request.user.has_second_factor else _("You have no second factor.")

    def intro(self) -> list[Any]:
        return [_("The codes that you have now stop working.")]

    def act(self, otp: str) -> Any:
        access.lock_actor(self.request.caller)
        second_factor.check(self.request.user, otp)
        _show(self.request, second_factor.renew_recovery_codes(actor=self.request.caller))
        return redirect(self.back_url())


class SecondFactor(ActionPage):
    needs = SIGNED_IN
    title = _("Second factor")
    form_class, edits, returns_to = OtpForm, True, "account"

    def load(self) -> None:
        self.is_dangerous = self.is_enrolled = self.request.user.has_second_factor
        self.submit = _("Remove the second factor") if self.is_enrolled else _("Turn it on")

    def revision(self) -> object:
        return self.is_enrolled

    def intro(self) -> list[Any]:
        if self.is_enrolled:
            is_on = _("It is on. Every sign-in asks for the app's code, or a recovery code.")
            left = second_factor.recovery_codes_left(self.request.user)
            return [is_on, _("Recovery codes left: %d.") % left, *reminders(self.request.user)]
        return [
            _("Scan this with an authenticator app, or type the key below into one."),
            qr_code(second_factor.setup_link(self.request.user, self._secret())),
            render_to_string("backoffice/secret_text.html", {"text": self._secret()}),
        ]

    def buttons(self) -> list[Link]:
        renew = Link(NewRecoveryCodes.submit, url("recovery_codes"), returns=False)
        return [renew] if self.is_enrolled else []

    def warnings(self, chosen: Any) -> list[Any]:
        if not self.is_enrolled:
            return [_("You stay signed in here, and are signed out everywhere else.")]
        strict = access.managed_companies(self.request.user).filter(requires_second_factor=True)
        text = _("If you remove it, you will be shut out of %s until you set one up again.")
        return [text % each for each in strict]

    def act(self, otp: str) -> Any:
        user = self.request.user
        if self.is_enrolled:
            second_factor.check(user, otp)
            second_factor.remove_own(actor=user)
            shown_once.drop(self.request, shown_once.Kind.RECOVERY)
            return _("The second factor is removed.")
        user, recovery = second_factor.enrol(actor=user, secret=self._secret(), code=otp)
        auth.update_session_auth_hash(self.request, user)
        del self.request.session[_OFFERED]
        _show(self.request, recovery)
        messages.success(self.request, _("The second factor is on."))
        return redirect(self.request.path)

    def _secret(self) -> str:
        if not (secret := encryption.decrypt(self.request.session.get(_OFFERED, ""))):
            self.request.session[_OFFERED] = encryption.encrypt(
                secret := second_factor.new_secret()
            )
        return secret
