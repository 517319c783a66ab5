"""The form base, and the fields that several pages share."""

from collections.abc import Iterable, Sequence
from typing import Any
from uuid import UUID

from django import forms
from django.utils import translation
from django.utils.translation import gettext_lazy as _

from memberships import queries, text
from memberships.access import Rights
from memberships.backoffice import hooks
from memberships.backoffice.base.components import url
from memberships.lib import phones, zones
from memberships.lib.formats import day
from memberships.models import User
from memberships.pages.fields import LineField
from memberships.pages.hooks import collect
from memberships.vocabulary import MAX_NOTE_LENGTH, WHOLE_AGENCY_ROLES

_LISTED = 45


class Form(forms.Form):
    ranges: Sequence[tuple[str, str]] = ()
    """Pairs of date fields' names. The first date of a pair must not come after the second."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **{"label_suffix": "", **kwargs})

    def main_fields(self) -> list[forms.BoundField]:
        """Return the fields for the form's main part, without those that the page places itself."""
        return list(self)

    def clean(self) -> Any:
        super().clean()
        for first, last in self.ranges:
            since, until = self.cleaned_data.get(first), self.cleaned_data.get(last)
            if since and until and since > until:
                self.add_error(last, _("This date is before the first one. Swap them."))
        return self.cleaned_data


class NoteField(forms.CharField):
    """A note about a person, with help text that says who can read it."""

    def __init__(self, **options: Any) -> None:
        super().__init__(
            max_length=MAX_NOTE_LENGTH,
            widget=forms.Textarea({"rows": 2}),
            help_text=_("Managers see it, and the agent can download it with their data."),
            **options,
        )

    def to_python(self, value: Any) -> str:
        return text.paragraphs(super().to_python(value) or "")


class LinesField(forms.CharField):
    """A list, typed with one entry to a line."""

    def __init__(self, **options: Any) -> None:
        super().__init__(required=False, widget=forms.Textarea({"rows": 4}), **options)

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value

    def to_python(self, value: Any) -> Any:
        return [line for each in (value or "").splitlines() if (line := text.line(each))]

    def run_validators(self, value: Any) -> None:
        super().run_validators("".join(value))


class SearchField(LineField):
    def __init__(self, label: Any = None) -> None:
        label = label or _("Name or phone")
        super().__init__(label=label, max_length=100, required=False, widget=forms.SearchInput)


class SearchForm(Form):
    q = SearchField()


class ZoneField(forms.ChoiceField):
    def __init__(self, **options: Any) -> None:
        super().__init__(label=_("Time zone"), choices=self.groups, **options)

    @staticmethod
    def groups(*also: str) -> list[Any]:
        """Return the time zone choices, with Russia's in a group of their own.

        `also` adds zones that are stored but no longer offered.
        """
        others = sorted(zones.known().union(also).difference(zones.RUSSIAN))
        return [
            (_("Russia"), [(zone, zones.label(zone)) for zone in zones.RUSSIAN]),
            (_("Elsewhere"), [(zone, zone) for zone in others]),
        ]


class OwnerField(forms.TypedChoiceField):
    """A choice of who looks after a system, among the managers of the whole agency."""

    def __init__(self, rights: Rights, **options: Any) -> None:
        [ids] = queries.manager_ids([rights.company_id], WHOLE_AGENCY_ROLES).values()
        known = queries.known_as((rights.company_id, id_) for id_ in ids)
        super().__init__(
            label=_("Who looks after it"),
            help_text=_("They are told whose accounts to close, and for whom to make one."),
            choices=[(id_, str(known[rights.company_id, id_])) for id_ in ids],
            coerce=UUID,
            **options,
        )


def person_label(user: User) -> str:
    """Return the user's name and phone. A row of `queries.colleagues` gets its card's name."""
    return f"{getattr(user, 'known_name', user.full_name)} {phones.display(user.phone)}".strip()


def picker_choices(
    rights: Rights, people: Iterable[Any], *, by_load: bool = False
) -> list[tuple[UUID, str]]:
    """Return picker choices for rows of `queries.colleagues`.

    For someone whom the caller manages, the label also has their phone, their amount of live work
    and any day on which they leave. `by_load` puts the least busy first.
    """
    by_id = {person.id: person for person in people}
    loads = dict(collect(hooks.live_work_counts, company_id=rights.company_id, user_ids=by_id))

    def label(person: Any) -> str:
        if not person.is_managed:
            nameless = filter(None, [str(_("A colleague")), person.known_office])
            return person.known_name or ", ".join(nameless)
        notes = [person_label(person)]
        if hooks.live_work_counts.has_listeners():
            notes.append(_("live work: %d") % loads.get(person.id, 0))
        if person.leaves_at:
            notes.append(_("leaves on %s") % day(person.leaves_at))
        return ", ".join(notes)

    in_order = sorted(by_id, key=lambda id_: loads.get(id_, 0)) if by_load else by_id
    return [(user_id, label(by_id[user_id])) for user_id in in_order]


class PeopleField(forms.Field):
    """A list of user ids. The operation, not the field, checks that each may take the work."""

    def to_python(self, value: Any) -> list[UUID]:
        return [forms.UUIDField().clean(each) for each in value or () if each]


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
            css={"screen": ["admin/css/vendor/select2/select2.min.css"]},
        )


class _PeoplePicker(_PersonPicker, forms.SelectMultiple):
    pass


class PickerForm(Form):
    """A form with searchable pickers of colleagues.

    In a small agency the page lists everyone, so that it works without JavaScript. In a large one
    it lists only those who are already picked.
    """

    is_large = False

    def add_pickers(
        self, rights: Rights, options: dict[str, dict[str, Any]], *, but: UUID | None = None
    ) -> None:
        source = url("colleagues", rights.company_id, **({"but": but} if but else {}))
        picked: dict[str, list[UUID]] = {}
        for name, field_options in options.items():
            attrs = {"class": "pin-picker", "data-source": source}
            attrs["data-placeholder"] = str(field_options.pop("hint", _("Type a name or a phone")))
            attrs["aria-label"] = str(field_options.get("label", attrs["data-placeholder"]))
            if field_options.pop("several", False):
                self.fields[name] = PeopleField(widget=_PeoplePicker(attrs), **field_options)
            else:
                self.fields[name] = forms.UUIDField(widget=_PersonPicker(attrs), **field_options)
            picked[name] = _ids(self[name].value())
        if not options:
            return
        colleagues = queries.colleagues(rights).exclude(id=but)
        self.is_large = queries.count_roles(rights, at_most=_LISTED + 1) > _LISTED
        if self.is_large:
            colleagues = colleagues.filter(id__in=[id_ for ids in picked.values() for id_ in ids])
        choices = picker_choices(rights, colleagues.order_by("known_order", "id"))
        for name, ids in picked.items():
            widget = self.fields[name].widget
            own = [choice for choice in choices if choice[0] in ids or not self.is_large]
            widget.choices = own if widget.allow_multiple_selected else [("", ""), *own]


def _ids(value: Any) -> list[UUID]:
    try:
        return [UUID(str(each)) for each in (value if isinstance(value, list) else [value]) if each]
    except ValueError:
        return []
