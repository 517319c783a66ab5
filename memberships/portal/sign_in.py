"""Signing in to the portal with a phone number, an SMS code and, the first time, a name.

`/me/`, `/join` and join links share these steps.
"""

from typing import Any

from django import forms
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.decorators import method_decorator
from django.utils.translation import gettext_lazy as _
from django.views import View
from django.views.decorators.cache import never_cache
from django_stubs_ext import StrOrPromise

from memberships import queries
from memberships.auth import clients, codes, sms_budget
from memberships.errors import Refusal, SecondFactorRequired
from memberships.lib import phones
from memberships.models import User
from memberships.operations import accounts
from memberships.pages import language, oidc_session, once
from memberships.pages.addresses import if_page
from memberships.pages.fields import LineField, OtpField, PhoneField
from memberships.pages.form_page import as_error
from memberships.portal import session
from memberships.portal.pages import frame


class CodeField(LineField):
    def __init__(self, label: StrOrPromise) -> None:
        widget = forms.TextInput({"autocomplete": "one-time-code", "inputmode": "numeric"})
        super().__init__(label=label, max_length=32, widget=widget)


def code_sent(phone: str, purpose: codes.Purpose) -> dict[str, Any]:
    """Return the context of `portal/code_sent.html`.

    It never reveals whether the number has an account.
    """
    return {
        "phone": phones.display(phone),
        "is_awaited": codes.is_awaited(phone, purpose),
        "caveat": sms_budget.caveat(phone) if purpose in (codes.SIGN_IN, codes.NEW_PHONE) else "",
        "must_be_free": bool(purpose.if_taken),
    }


class PhoneForm(forms.Form):
    step, submit = "phone", _("Send me a code")
    phone = PhoneField(label=_("Your phone"))


class CodeForm(forms.Form):
    step, submit = "code", _("Continue")
    code = CodeField(_("The code from the SMS"))


class BothCodesForm(CodeForm):
    """The form that also asks for a second factor, shown once the SMS code has proved right."""

    otp = OtpField(required=False)


class NameForm(forms.Form):
    step, submit = "name", _("Continue")
    full_name = LineField(
        label=_("Your full name"), max_length=200, widget=forms.TextInput({"autocomplete": "name"})
    )


_FORMS: dict[str, Any] = {form.step: form for form in (PhoneForm, CodeForm, NameForm)}


@method_decorator(never_cache, name="dispatch")
class SignIn(View):
    """A base view that takes a visitor through the sign-in steps, and then calls `signed_in`.

    Its forms do not use `acts_once`, since a wrong guess must always stay counted.
    """

    def title(self) -> str:
        return _("Sign in to %s") % settings.PIN_SITE_NAME

    def setup(self, request: HttpRequest, *args: Any, **kwargs: Any) -> None:
        super().setup(request, *args, **kwargs)
        self.person: User | None = session.person(request)
        # The code form posts its number, since after a double tap the old session is gone.
        named = phones.normalise_or_none(request.POST.get("sent_to", ""))
        self.phone: str | None = named or request.session.get(session.PHONE)
        self.form_class: Any = None
        if self.person is None:
            self.form_class = CodeForm if self.phone else PhoneForm
        elif not self.person.full_name:
            self.form_class = NameForm

    def signed_in(self, request: HttpRequest) -> HttpResponse:
        """Return the page that a signed-in person sees at this URL."""
        raise NotImplementedError

    def get(self, request: HttpRequest) -> HttpResponse:
        if self.form_class:
            return self._show(None)
        wanted = if_page(request.GET.get("next", ""))
        if wanted and wanted.startswith(("/me/", "/join")):
            return redirect(wanted)
        return self.signed_in(request)

    def post(self, request: HttpRequest) -> HttpResponse:
        step = request.POST.get("step") or getattr(self.form_class, "step", "")
        if step == "restart":
            session.sign_out(request)
        elif step in self._open_steps():
            has_otp = step == "code" and "otp" in request.POST
            form = (BothCodesForm if has_otp else _FORMS[step])(request.POST)
            if not form.is_valid():
                return self._show(form)
            try:
                getattr(self, f"_take_{step}")(**form.cleaned_data)
            except SecondFactorRequired as refusal:
                (form := BothCodesForm(request.POST)).add_error(None, as_error(refusal))
                return self._show(form)
            except Refusal as refusal:
                if (
                    step == "phone" and self.phone
                ):  # "Send a new code" failed; the last still works.
                    return self._show(None, error=str(refusal))
                form.add_error(None, str(refusal))
                return self._show(form)
        response = redirect(request.get_full_path())
        if step == "code" and self.person:
            return language.follow_saved(request, response, self.person)
        return response

    def _open_steps(self) -> list[str]:
        if self.person:
            return [] if self.person.full_name else ["name"]
        return ["phone", "code"] if self.phone else ["phone"]

    def _take_phone(self, phone: str) -> None:
        codes.send_code(phone=phone, client=clients.client_of(self.request))
        self.request.session[session.PHONE] = phone

    def _take_code(self, code: str, otp: str = "") -> None:
        assert self.phone
        client, token = clients.client_of(self.request), self.request.POST.get(once.FIELD, "")
        self.person = codes.confirm_code(
            phone=self.phone, code=code, client=client, form_token=token, otp=otp
        )
        session.sign_in(self.request, self.person)

    def _take_name(self, full_name: str) -> None:
        assert self.person
        accounts.change_profile(actor=self.person, full_name=full_name)

    def _show(self, form: Any, error: str = "") -> HttpResponse:
        suggested = (
            queries.invitations_to(self.person).exclude(full_name="").first()
            if self.person
            else None
        )
        form = form or self.form_class(initial={"full_name": suggested and suggested.full_name})
        context = {
            **frame(None),
            "title": self.title(),
            "form": form,
            "error": error,
        }
        if isinstance(form, PhoneForm):
            context["oidc_url"] = oidc_session.sign_in_url(self.request, "me")
        if isinstance(form, CodeForm) and self.phone:
            context |= {
                "phone": phones.display(self.phone),
                "sent": code_sent(self.phone, codes.SIGN_IN),
                "wait": codes.seconds_until_resend(self.phone),
            }
        return render(self.request, "portal/sign_in.html", context)
