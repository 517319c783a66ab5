"""The form base, and the fields that several pages share."""

from datetime import date, datetime, time, timedelta
from typing import Any
from uuid import UUID
from zoneinfo import available_timezones

from django import forms
from django.core.exceptions import ValidationError
from django.utils import timezone, translation
from django.utils.translation import gettext_lazy as _
from unfold import widgets

from memberships import phones, queries
from memberships.backoffice.parts import url
from memberships.models import User
from memberships.vocabulary import MAX_NOTE_LENGTH, YEARS

_CLASSES: dict[type[forms.Widget], list[str]] = {
    forms.CheckboxInput: widgets.CHECKBOX_CLASSES,
    forms.Textarea: widgets.TEXTAREA_CLASSES,
    forms.Select: [*widgets.INPUT_CLASSES, "pin-select"],
    forms.Widget: widgets.INPUT_CLASSES,
}


class Form(forms.Form):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for field in self.fields.values():
            if "class" not in field.widget.attrs:
                kind = next(kind for kind in _CLASSES if isinstance(field.widget, kind))
                field.widget.attrs["class"] = " ".join(_CLASSES[kind])

    def main_fields(self) -> list[forms.BoundField]:
        """Those that the page does not place itself."""
        return list(self)


class PhoneField(forms.CharField):
    def __init__(self, **options: Any) -> None:
        widget = forms.TelInput({"placeholder": "+7 999 123-45-67", "autocomplete": "tel"})
        super().__init__(**{"label": _("Phone"), "max_length": 64, "widget": widget, **options})

    def clean(self, value: Any) -> str:
        return phones.normalise(super().clean(value))


class NoteField(forms.CharField):
    def __init__(self, **options: Any) -> None:
        super().__init__(max_length=MAX_NOTE_LENGTH, widget=forms.Textarea({"rows": 2}), **options)


class SearchField(forms.CharField):
    def __init__(self, label: Any = None) -> None:
        label = label or _("Name or phone")
        super().__init__(label=label, max_length=100, required=False, widget=forms.SearchInput)


def _check_year(value: date) -> None:
    if value.year not in YEARS:
        message = _("The year must be from %(first)d to %(last)d.")
        raise ValidationError(message % {"first": YEARS[0], "last": YEARS[-1]})


class DayField(forms.DateField):
    """Cleans to the start of that day and of the next, in the agency's zone."""

    def __init__(self, label: Any) -> None:
        widget = forms.DateInput({"type": "date"})
        super().__init__(label=label, required=False, widget=widget, validators=[_check_year])

    def clean(self, value: Any) -> Any:
        if day := super().clean(value):
            start = timezone.make_aware(datetime.combine(day, time()))
            return start, start + timedelta(days=1)
        return None


class MomentField(forms.DateTimeField):
    def __init__(self, **options: Any) -> None:
        widget = forms.DateTimeInput({"type": "datetime-local"})
        super().__init__(widget=widget, validators=[_check_year], **options)


_RUSSIAN_ZONES = {
    "Europe/Kaliningrad": _("Kaliningrad"),
    "Europe/Moscow": _("Moscow"),
    "Europe/Samara": _("Samara"),
    "Asia/Yekaterinburg": _("Yekaterinburg"),
    "Asia/Omsk": _("Omsk"),
    "Asia/Novosibirsk": _("Novosibirsk"),
    "Asia/Krasnoyarsk": _("Krasnoyarsk"),
    "Asia/Irkutsk": _("Irkutsk"),
    "Asia/Yakutsk": _("Yakutsk"),
    "Asia/Vladivostok": _("Vladivostok"),
    "Asia/Magadan": _("Magadan"),
    "Asia/Kamchatka": _("Kamchatka"),
}


def zone_name(zone: str) -> str:
    return str(_RUSSIAN_ZONES.get(zone, zone))


class ZoneField(forms.ChoiceField):
    def __init__(self, **options: Any) -> None:
        others = [(zone, zone) for zone in sorted(available_timezones() - set(_RUSSIAN_ZONES))]
        choices = [(_("Russia"), list(_RUSSIAN_ZONES.items())), (_("Elsewhere"), others)]
        super().__init__(label=_("Time zone"), choices=choices, **options)


def person_label(user: User) -> str:
    """For one of `queries.colleagues`, it is the name on their card."""
    return f"{getattr(user, 'known_name', user.full_name)} {phones.display(user.phone)}".strip()


class _PersonPicker(forms.Select):
    @property
    def media(self) -> forms.Media:
        vendor = "admin/js/vendor"
        return forms.Media(
            js=[
                f"{vendor}/jquery/jquery.min.js",
                f"{vendor}/select2/select2.full.min.js",
                f"{vendor}/select2/i18n/{translation.get_language()}.js",
                "admin/js/jquery.init.js",
                "pin/picker.js",
            ],
            css={
                "screen": ["admin/css/vendor/select2/select2.min.css", "admin/css/autocomplete.css"]
            },
        )


class PickerForm(Form):
    """A form with searching pickers of colleagues. A page lists only those already picked."""

    def add_pickers(
        self, company_id: UUID, options: dict[str, dict[str, Any]], *, but: UUID | None = None
    ) -> None:
        source = url("colleagues", company_id, **({"but": but} if but else {}))
        picked = []
        for name, field_options in options.items():
            attrs = {"class": "pin-picker", "data-source": source}
            attrs["data-placeholder"] = str(field_options.pop("hint", _("Type a name or a phone")))
            self.fields[name] = forms.UUIDField(widget=_PersonPicker(attrs), **field_options)
            try:
                picked.append((name, UUID(str(self[name].value()))))
            except ValueError:
                continue
        known = queries.colleagues(company_id).in_bulk([user_id for _name, user_id in picked])
        for name, user_id in picked:
            if user_id in known:
                self.fields[name].widget.choices = [(user_id, person_label(known[user_id]))]
