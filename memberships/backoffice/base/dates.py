"""Fields for days and moments, in the agency's time zone.

They are text inputs, since a browser's own date input submits a half-filled or impossible date as
an empty value. A script adds a calendar beside each.
"""

import re
from datetime import date, datetime, time, timedelta
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from memberships import text
from memberships.vocabulary import YEARS

_DAYS = ["%d.%m.%Y", "%Y-%m-%d", "%d %b %Y"]
_MOMENTS = [f"{day}{gap}%H:%M" for day in _DAYS for gap in (" ", ", ", "T")]


class _Typed(forms.DateField):
    shown_as, calendar, example = _DAYS[0], "date", _("DD.MM.YYYY")
    input_formats: Any = _DAYS
    default_error_messages = {"invalid": _("There is no such date. Write it like 31.12.2026.")}

    def __init__(self, label: Any = None, *, required: bool = False, **options: Any) -> None:
        attrs = {"placeholder": self.example, "data-calendar": self.calendar, "autocomplete": "off"}
        super().__init__(label=label, required=required, widget=forms.TextInput(attrs), **options)

    def prepare_value(self, value: Any) -> Any:
        local = timezone.localtime(value) if isinstance(value, datetime) else value
        return local.strftime(self.shown_as) if isinstance(local, date) else local

    def to_python(self, value: Any) -> Any:
        return super().to_python(text.line(value) if isinstance(value, str) else value)

    def validate(self, value: date | None) -> None:
        super().validate(value)
        if value and value.year not in YEARS:
            message = _("The year must be from %(first)d to %(last)d.")
            raise ValidationError(message % {"first": YEARS[0], "last": YEARS[-1]})


class PaperDateField(_Typed):
    """A date field that cleans to a plain `date`."""


class DayField(_Typed):
    """A date field that cleans to two datetimes: the start of that day and of the next."""

    def clean(self, value: Any) -> Any:
        if chosen := super().clean(value):
            start = timezone.make_aware(datetime.combine(chosen, time()))
            return start, start + timedelta(days=1)
        return None


class MomentField(_Typed):
    shown_as, calendar, example = _MOMENTS[0], "datetime-local", _("DD.MM.YYYY HH:MM")
    input_formats = _MOMENTS
    default_error_messages = {
        "invalid": _("Give a real date and a time, like 31.12.2026 18:00."),
    }

    def strptime(self, value: str, form: str) -> Any:
        if "%M" in form and not re.search(r":\d\d$", value):  # `%M` alone accepts one digit.
            raise ValueError(value)
        return datetime.strptime(value, form).replace(tzinfo=timezone.get_current_timezone())


class DayOrMomentField(MomentField):
    """A date and time field in which a date alone means the start of that day."""

    input_formats = _MOMENTS + _DAYS
    default_error_messages = {
        "invalid": _("There is no such date. Write it like 31.12.2026, or 31.12.2026 18:00."),
    }
