from typing import Any

from django import forms
from django.conf import settings
from django.utils.translation import get_language
from django.utils.translation import gettext_lazy as _

from memberships import text
from memberships.lib import phones, reasons
from memberships.lib.formats import NOTHING
from memberships.models import Company, User


class LineField(forms.CharField):
    def to_python(self, value: Any) -> str:
        return text.line(super().to_python(value) or "")


class EmailField(LineField, forms.EmailField):
    pass


class PhoneField(LineField):
    def __init__(self, **options: Any) -> None:
        widget = forms.TelInput({"placeholder": "+7 999 123-45-67", "autocomplete": "tel"})
        super().__init__(**{"label": _("Phone"), "max_length": 64, "widget": widget, **options})

    def clean(self, value: Any) -> str:
        typed = super().clean(value)
        return typed and phones.normalise(typed)


class OtpField(LineField):
    def __init__(self, **options: Any) -> None:
        super().__init__(
            **{"help_text": _("Or one of your recovery codes."), **options},
            label=_("The code from your authenticator app"),
            max_length=32,
            widget=forms.TextInput({"autocomplete": "one-time-code", "autocapitalize": "none"}),
        )


def add_reason(form: forms.Form, agency: Company, *, label: Any = None) -> None:
    """Add a `left_because` field that offers the agency's exit reasons, if there are any.

    An initial value that the agency's list lacks is offered too.
    """
    if listed := [
        *filter(None, dict.fromkeys([*agency.exit_reasons, form.initial.get("left_because")]))
    ]:
        form.fields["left_because"] = forms.ChoiceField(
            label=label or _("Why they left"),
            required=False,
            choices=[("", NOTHING), *((each, reasons.shown(each)) for each in listed)],
        )


class ProfileForm(forms.Form):
    full_name = LineField(
        label=_("Name"), max_length=200, widget=forms.TextInput({"autocomplete": "name"})
    )
    email = EmailField(
        label=_("E-mail"),
        max_length=254,
        required=False,
        help_text=_("Notifications go there too, once you confirm it by the link that we send."),
    )
    language = forms.ChoiceField(
        label=_("Language"),
        choices=settings.LANGUAGES,
        help_text=_("Of these pages, and of your SMS and e-mail."),
    )

    @staticmethod
    def initial_for(user: User) -> dict[str, str]:
        """Return the initial values. The language is the page's, so saving does not switch it."""
        return {"full_name": user.full_name, "email": user.email, "language": get_language()}


def email_reminders(user: User) -> list[str]:
    """Return a reminder to show above a `ProfileForm`, if the user's e-mail is unconfirmed."""
    if not user.email or user.email_confirmed:
        return []
    message = _(
        "%(email)s is not confirmed, and gets no notifications. Follow the link that was sent to "
        "it, or press “Save” to get a new one."
    )
    return [message % {"email": user.email}]
