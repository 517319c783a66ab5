"""The account pages: profile, change of phone, data download, erasure and signing out."""

from typing import Any

import msgspec
from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_safe

from memberships import queries
from memberships.auth import clients, codes
from memberships.errors import ValidationFailed
from memberships.lib import phones
from memberships.operations import accounts, erase
from memberships.pages import language, oidc_session
from memberships.pages.addresses import post_only
from memberships.pages.fields import PhoneField, ProfileForm, email_reminders
from memberships.portal import session
from memberships.portal.pages import ActionPage, PortalRequest, url
from memberships.portal.sign_in import CodeField, code_sent
from memberships.queries import own_data


class Account(ActionPage):
    title, submit = _("Account"), _("Save")
    template_name = "portal/account.html"
    form_class, edits = ProfileForm, True
    returns_to = "account"

    def intro(self) -> list[Any]:
        return [phones.display(self.request.person.phone), *email_reminders(self.request.person)]

    def get_initial(self) -> dict[str, Any]:
        return ProfileForm.initial_for(self.request.person)

    def act(self, **values: str) -> Any:
        user = accounts.change_profile(actor=self.request.person, **values)
        return language.saved_in_own_language(self.request, user, url("account"))


class NewPhoneForm(forms.Form):
    phone = PhoneField(label=_("New phone"))


class AskNewPhone(ActionPage):
    title, submit = _("A new phone number"), _("Send the codes")
    form_class, returns_to = NewPhoneForm, "account"
    claims_token = True

    def intro(self) -> list[Any]:
        return [
            _(
                "One code goes to your present number, and another to the new one. If you no "
                "longer have the present one, contact the platform's support."
            ),
            _("The new number must not have an account already. If it has, ask support instead."),
        ]

    def act(self, phone: str) -> Any:
        if phone == self.request.person.phone:
            raise ValidationFailed(_("This is your number already."))
        client = clients.client_of(self.request)
        codes.send_code(phone=self.request.person.phone, client=client, purpose=codes.OLD_PHONE)
        codes.send_code(phone=phone, client=client, purpose=codes.NEW_PHONE)
        self.request.session[session.NEW_PHONE] = phone
        return redirect(url("confirm_phone"))


class BothCodesForm(forms.Form):
    old_code = CodeField(_("The code sent to your present number"))
    new_code = CodeField(_("The code sent to the new number"))


class CodePage(ActionPage):
    """A page that asks for SMS codes, and says where they were sent.

    Asking for new codes posts to the page before it.
    """

    template_name = "portal/codes.html"

    def awaited(self) -> list[tuple[str, codes.Purpose]]:
        raise NotImplementedError

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        if not self.obstacle():
            awaited = self.awaited()
            kwargs["sent_to"] = [code_sent(*each) for each in awaited]
            kwargs["wait"] = max(codes.seconds_until_resend(*each) for each in awaited)
            kwargs |= {"phone": awaited[-1][0], "ask_url": self.back_url()}
        return super().get_context_data(**kwargs)


class ConfirmNewPhone(CodePage):
    title, submit = AskNewPhone.title, _("Change the phone")
    form_class, returns_to = BothCodesForm, "phone"

    def obstacle(self) -> Any:
        return (
            None if session.NEW_PHONE in self.request.session else _("Give the new number first.")
        )

    def awaited(self) -> list[tuple[str, codes.Purpose]]:
        new_phone = self.request.session[session.NEW_PHONE]
        return [(self.request.person.phone, codes.OLD_PHONE), (new_phone, codes.NEW_PHONE)]

    def facts(self) -> dict[Any, object]:
        return {_("New phone"): phones.display(self.request.session[session.NEW_PHONE])}

    def intro(self) -> list[Any]:
        text = _(
            "Your number becomes %s. Your agencies see it, and you are signed out on other devices."
        )
        phone = self.request.session[session.NEW_PHONE]
        found: list[Any] = [text % phones.display(phone)]
        if queries.invitations_to(self.request.person).filter(reinstates=None).exists():
            found.append(_("The invitations to your present number end. Answer them first."))
        return found

    def act(self, old_code: str, new_code: str) -> Any:
        person, phone = self.request.person, self.request.session[session.NEW_PHONE]
        typed = dict(zip(self.awaited(), [old_code, new_code], strict=True))
        codes.confirm_all(typed, clients.client_of(self.request))
        session.renew(self.request, accounts.change_own_phone(actor=person, phone=phone))
        del self.request.session[session.NEW_PHONE]
        messages.success(self.request, _("Your number is changed."))
        return redirect(url("account"))


class AskErasure(ActionPage):
    title, submit, is_dangerous = _("Erase my account"), _("Send me a code"), True
    returns_to, claims_token = "account", True

    def obstacle(self) -> Any:
        return erase.obstacle(self.request.person, must_wait=True)

    def intro(self) -> list[Any]:
        return [
            _(
                "Your name, phone, e-mail and the notes about you are removed everywhere, and you "
                "lose your record. It cannot be undone."
            ),
            _("Former agencies keep the dates of your work and the amounts that they paid."),
        ]

    def act(self, **values: str) -> Any:
        client = clients.client_of(self.request)
        codes.send_code(phone=self.request.person.phone, client=client, purpose=codes.ERASURE)
        return redirect(url("confirm_erasure"))


class ErasureForm(forms.Form):
    code = CodeField(_("The code from the SMS"))


class ConfirmErasure(CodePage, AskErasure):
    submit = _("Erase my account for good")
    form_class, returns_to = ErasureForm, "erase"
    claims_token = False

    def awaited(self) -> list[tuple[str, codes.Purpose]]:
        return [(self.request.person.phone, codes.ERASURE)]

    def act(self, **values: str) -> Any:
        person = self.request.person
        typed = dict.fromkeys(self.awaited(), values["code"])
        codes.confirm_all(typed, clients.client_of(self.request))
        erase.erase_user(actor=person, user_id=person.id)
        self.request.session.flush()
        messages.success(self.request, _("Your account is erased."))
        return redirect(url("home"))


class SignOutEverywhere(ActionPage):
    title = submit = _("Sign out everywhere")
    is_dangerous, returns_to = True, "account"

    def intro(self) -> list[Any]:
        return [*oidc_session.before_signing_out(self.request.person)]

    def act(self) -> Any:
        accounts.sign_out_everywhere(actor=self.request.person)
        messages.success(self.request, oidc_session.after_signing_out(self.request.person))
        return sign_out(self.request)


@post_only
def sign_out(request: PortalRequest) -> HttpResponse:
    session.sign_out(request)
    return redirect(oidc_session.forget(request, "me") or url("home"))


@require_safe
def download(request: PortalRequest) -> HttpResponse:
    content = msgspec.json.format(msgspec.json.encode(own_data.export(request.person)))
    saved_as = {"Content-Disposition": 'attachment; filename="pin-my-data.json"'}
    return HttpResponse(content, "application/json; charset=utf-8", headers=saved_as)


@post_only
def choose_language(request: HttpRequest) -> HttpResponse:
    return language.pick(request, session.person(request))
