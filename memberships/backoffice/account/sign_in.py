"""Signing in, passwords and the language."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib import auth, messages
from django.contrib.auth import views as auth_views
from django.contrib.auth.forms import PasswordChangeForm, SetPasswordForm
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse_lazy
from django.utils.translation import gettext_lazy as _
from django.views.generic import FormView
from django.views.generic.base import ContextMixin

from memberships import access
from memberships.auth import clients, passwords
from memberships.auth.backends import SESSION_BACKEND
from memberships.backoffice.account.second_factor import reminders
from memberships.backoffice.base import components
from memberships.backoffice.base.components import Link, url
from memberships.backoffice.base.forms import Form
from memberships.backoffice.base.pages import ActionPage
from memberships.backoffice.base.site import PUBLIC, SIGNED_IN, site
from memberships.errors import InvalidCredentials, Refusal, SecondFactorRequired
from memberships.operations import accounts
from memberships.pages import language, oidc_session, once
from memberships.pages.addresses import if_page, post_only
from memberships.pages.fields import OtpField, PhoneField, ProfileForm, email_reminders
from memberships.pages.form_page import as_error


class _SignedOut(ContextMixin):
    """A page for someone who is not signed in."""

    template_name: Any = "backoffice/signed_out.html"
    needs = PUBLIC
    request: HttpRequest
    title: Any

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        context = super().get_context_data(**kwargs)
        return {**context, **site.each_context(self.request), "title": self.title}

    def onward(self, name: str) -> str:
        """Return the URL of another signed-out page, passing on the `next` parameter."""
        wanted = if_page(self.request.GET.get("next", ""))
        return url(name, next=wanted) if wanted else url(name)


class SignInForm(Form):
    username = PhoneField()
    password = forms.CharField(
        label=_("Password"),
        strip=False,
        widget=forms.PasswordInput({"autocomplete": "current-password"}),
    )

    def __init__(self, request: HttpRequest, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.request = request
        if "otp" in self.data:
            self._ask_for_otp()

    def _ask_for_otp(self) -> None:
        """Add the field for the second factor's code, and keep the typed password in the form.

        The code is first asked for only after the password has proved right.
        """
        self.fields["otp"] = OtpField(required=False)
        self.fields["password"].widget.render_value = True

    def clean(self) -> None:
        super().clean()
        if self.errors:
            return
        phone, password = self.cleaned_data["username"], self.cleaned_data["password"]
        try:
            self.user = passwords.check_password(
                self.request,
                phone=phone,
                password=password,
                otp=self.cleaned_data.get("otp", ""),
                form_token=self.data.get(once.FIELD, ""),
            )
        except Refusal as refusal:
            if isinstance(refusal, SecondFactorRequired):
                self._ask_for_otp()
            raise as_error(refusal) from None
        if not (self.user.is_superuser or access.managed_companies(self.user).exists()):
            raise ValidationError(_("The back-office is for an agency's managers only."))


class SignIn(_SignedOut, auth_views.LoginView):
    title, submit = _("Sign in to the back-office"), _("Sign in")
    form_class = SignInForm  # type: ignore[assignment]
    next_page = "admin:index"

    @property
    def other(self) -> Link:
        return Link(_("No password yet, or forgot it?"), self.onward("forgot_password"))

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        """Redirect to `next` if the user has signed in meanwhile, such as in another tab."""
        if "next" in request.GET and site.has_permission(request):
            return redirect(self.get_success_url())
        return super().get(request, *args, **kwargs)

    def get_redirect_url(self) -> str:
        return if_page(super().get_redirect_url()) or ""

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        oidc_url = oidc_session.sign_in_url(self.request, "admin")
        return super().get_context_data(**kwargs, oidc_url=oidc_url)

    def form_valid(self, form: Any) -> HttpResponse:
        oidc_session.forget(self.request, "admin")
        auth.login(self.request, form.user, SESSION_BACKEND)
        return language.follow_saved(self.request, redirect(self.get_success_url()), form.user)


@post_only
def sign_out(request: HttpRequest) -> HttpResponse:
    at_issuer = oidc_session.forget(request, "admin")
    auth.logout(request)
    return redirect(at_issuer or "admin:login")


class PhoneForm(Form):
    phone = PhoneField()


class ForgotPassword(_SignedOut, FormView):
    title, submit = _("Get a link to set a password"), _("Send the link by SMS")
    form_class = PhoneForm

    @property
    def other(self) -> Link:
        return Link(_("Back"), self.onward("login"))

    def form_valid(self, form: PhoneForm) -> HttpResponse:
        client = clients.client_address(self.request)
        try:
            passwords.request_password_link(**form.cleaned_data, client=client)
        except Refusal as refusal:
            form.add_error(None, str(refusal))
            return self.form_invalid(form)
        messages.success(self.request, _("If this is a manager's number, the link is on its way."))
        return redirect(self.onward("login"))


class NewPasswordForm(Form, SetPasswordForm):
    pass


class SetPassword(_SignedOut, auth_views.PasswordResetConfirmView):
    title, submit = _("Set your password"), _("Save")
    form_class = NewPasswordForm
    token_generator = passwords.link_tokens
    other = Link(_("Get a new link"), reverse_lazy("admin:forgot_password"))  # type: ignore[arg-type]

    @classmethod
    def as_view(cls, **options: Any) -> Any:
        """Wrap the view in `acts_once`, so that a second submission gets the first one's outcome.

        The first submission uses the link up, so the second would otherwise fail.
        """
        view: Any = super().as_view(**options)
        return once.acts_once(view)

    def form_valid(self, form: Any) -> HttpResponse:
        try:
            passwords.set_password(actor=form.user, password=form.cleaned_data["new_password1"])
        except Refusal as refusal:
            form.add_error(None, str(refusal))
            return self.form_invalid(form)
        messages.success(self.request, _("The password is set. Sign in with it."))
        return redirect("admin:login")


class ChangePasswordForm(Form, PasswordChangeForm):
    def __init__(self, request: Any, **kwargs: Any) -> None:
        super().__init__(user=request.user, **kwargs)
        self.request = request

    def clean_old_password(self) -> str:
        """Check the old password. A wrong one counts towards a lock-out, as it does at sign-in."""
        typed = self.cleaned_data["old_password"]
        try:
            passwords.owner_of_password(self.request, phone=self.request.user.phone, password=typed)
        except InvalidCredentials:
            raise ValidationError(self.error_messages["password_incorrect"]) from None
        except Refusal as refusal:
            raise as_error(refusal) from None
        return typed


class ChangePassword(ActionPage):
    needs = SIGNED_IN
    title, submit = _("Change password"), _("Save")
    form_class = ChangePasswordForm
    returns_to = "account"

    def intro(self) -> list[Any]:
        if settings.PIN_OIDC_ISSUER and hasattr(self.request.user, "link"):
            return [
                _("You stay signed in here, and are signed out of this site everywhere else."),
                oidc_session.sign_out_there_too(),
            ]
        return [_("You stay signed in here, and are signed out everywhere else.")]

    def get_form_kwargs(self) -> dict[str, Any]:
        return {**super().get_form_kwargs(), "request": self.request}

    def act(self, new_password1: str, **others: str) -> Any:
        user = passwords.set_password(actor=self.request.user, password=new_password1)
        auth.update_session_auth_hash(self.request, user)
        return _("The password is changed.")


class AccountForm(Form, ProfileForm):
    pass


class Account(ActionPage):
    needs = SIGNED_IN
    title, submit = _("My account"), _("Save")
    form_class, edits = AccountForm, True
    template_name = "backoffice/account.html"
    returns_to = "account"

    def intro(self) -> list[Any]:
        user = self.request.user
        return [components.phone(user.phone), *email_reminders(user), *reminders(user)]

    def buttons(self) -> list[Link]:
        return [
            Link(_("Change password"), url("password_change")),
            Link(_("Second factor"), url("second_factor"), returns=False),
            Link(_("Sign out everywhere"), url("sign_out_everywhere")),
        ]

    def get_initial(self) -> dict[str, Any]:
        return ProfileForm.initial_for(self.request.user)

    def act(self, **values: str) -> Any:
        user = accounts.change_profile(actor=self.request.caller, **values)
        return language.saved_in_own_language(self.request, user, self.get_success_url())


class SignOutEverywhere(ActionPage):
    needs = SIGNED_IN
    title = submit = _("Sign out everywhere")
    is_dangerous, returns_to = True, "account"

    def intro(self) -> list[Any]:
        return [*oidc_session.before_signing_out(self.request.user)]

    def act(self) -> Any:
        accounts.sign_out_everywhere(actor=self.request.caller)
        outcome = oidc_session.after_signing_out(self.request.user)
        auth.logout(self.request)
        messages.success(self.request, outcome)
        return redirect("admin:login")


@post_only
def choose_language(request: Any) -> HttpResponse:
    return language.pick(request, request.user if request.user.is_active else None)
