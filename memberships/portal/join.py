"""The page that an invitation's SMS links to: number, code, name, then accept or decline."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.core import signing
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.utils.decorators import method_decorator
from django.utils.translation import gettext_lazy as _
from django.views import View
from django.views.decorators.cache import never_cache

from memberships import phones, queries
from memberships.auth import codes, passwords, rate_limits
from memberships.errors import Refusal
from memberships.models import User
from memberships.operations import accounts, invite, join
from memberships.vocabulary import Role, UserStatus

_PHONE, _PROOF = "join_phone", "join_proof"
_PROOF_SECONDS = 30 * 60


class PhoneForm(forms.Form):
    step, submit = "phone", _("Send me a code")
    phone = forms.CharField(
        label=_("Your phone"),
        max_length=64,
        widget=forms.TelInput({"autocomplete": "tel", "placeholder": "+7 999 123-45-67"}),
    )

    def clean_phone(self) -> str:
        return phones.normalise(self.cleaned_data["phone"])


class CodeForm(forms.Form):
    step, submit = "code", _("Continue")
    code = forms.CharField(
        label=_("The code from the SMS"),
        max_length=16,
        widget=forms.TextInput({"autocomplete": "one-time-code", "inputmode": "numeric"}),
    )


class NameForm(forms.Form):
    step, submit = "name", _("Continue")
    full_name = forms.CharField(
        label=_("Your full name"), max_length=200, widget=forms.TextInput({"autocomplete": "name"})
    )


class AnswerForm(forms.Form):
    step = "answer"
    invitation = forms.UUIDField()
    answer = forms.ChoiceField(choices=[("accept", ""), ("decline", "")])


@method_decorator(never_cache, name="dispatch")
class Join(View):
    """A proven number opens this page alone. It is no sign-in to the back-office."""

    def setup(self, request: HttpRequest, *args: Any, **kwargs: Any) -> None:
        super().setup(request, *args, **kwargs)
        self.person: User | None = None
        try:
            proven = signing.loads(request.session.get(_PROOF, ""), max_age=_PROOF_SECONDS)
            phone = request.session.get(_PHONE, proven)
            owner = User.objects.filter(phone=phone, status=UserStatus.ACTIVE).first()
            self.person = owner if owner and owner.sign_in_state == proven else None
        except signing.BadSignature:
            pass
        self.form_class: Any
        if self.person is None:
            is_waiting = _PHONE in request.session and _PROOF not in request.session
            self.form_class = CodeForm if is_waiting else PhoneForm
        else:
            self.form_class = AnswerForm if self.person.full_name else NameForm

    def get(self, request: HttpRequest) -> HttpResponse:
        return self._show(None)

    def post(self, request: HttpRequest) -> HttpResponse:
        step = request.POST.get("step", self.form_class.step)
        if step == "restart":
            for key in (_PHONE, _PROOF):
                request.session.pop(key, None)
        if step != self.form_class.step:  # also a repeated or a stale form
            return redirect("join")
        form = self.form_class(request.POST)
        if form.is_valid():
            try:
                return getattr(self, f"_take_{step}")(**form.cleaned_data) or redirect("join")
            except Refusal as refusal:
                form.add_error(None, str(refusal))
        return self._show(form)

    def _take_phone(self, phone: str) -> None:
        codes.send_code(phone=phone, client=rate_limits.client_of(self.request))
        self.request.session[_PHONE] = phone
        self.request.session.pop(_PROOF, None)

    def _take_code(self, code: str) -> None:
        session, client = self.request.session, rate_limits.client_of(self.request)
        user = codes.confirm_code(phone=session[_PHONE], code="".join(code.split()), client=client)
        session.cycle_key()
        session[_PROOF] = signing.dumps(user.sign_in_state)

    def _take_name(self, full_name: str) -> None:
        assert self.person
        accounts.change_profile(actor=self.person, full_name=full_name)

    def _take_answer(self, invitation: Any, answer: str) -> HttpResponse | None:
        assert self.person
        own = {"actor": self.person, "invitation_id": invitation}
        if answer == "decline":
            invite.decline_invitation(**own)
            messages.info(self.request, _("You have declined the invitation."))
            return None
        received = queries.invitations_to(self.person).filter(id=invitation).first()
        if received and received.role != Role.AGENT:
            join.accept_invitation(**own, policy_url=settings.PIN_PRIVACY_URL)
            if self.person.has_usable_password():
                return redirect("admin:login")
            return redirect(passwords.link_path(self.person))
        _user, membership = join.become_agent(**own, policy_url=settings.PIN_PRIVACY_URL)
        assert membership
        text = _("You have joined %(agency)s.") % {"agency": membership.company}
        messages.success(self.request, text)
        return None

    def _show(self, form: forms.Form | None) -> HttpResponse:
        received = list(queries.invitations_to(self.person)) if self.person else []
        suggested = next((each.full_name for each in received if each.full_name), "")
        phone = self.person.phone if self.person else self.request.session.get(_PHONE)
        context = {
            "form": form or self.form_class(initial={"full_name": suggested}),
            "invitations": received,
            "phone": phone and phones.display(phone),
            "person": self.person,
            "privacy_url": settings.PIN_PRIVACY_URL,
        }
        return render(self.request, "portal/join.html", context)


urlpatterns = [path("join", Join.as_view(), name="join")]
