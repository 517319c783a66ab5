"""Form fields for choosing an office. They are left out if the agency has no offices."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from django import forms
from django.utils.translation import gettext_lazy as _

from memberships import queries
from memberships.access import Rights
from memberships.lib.formats import NOTHING
from memberships.models import Office
from memberships.vocabulary import Role


def open_offices(rights: Rights) -> list[Office]:
    return list(queries.offices(rights).filter(is_closed=False))


def offers_choice(rights: Rights, offices: Sequence[Office]) -> bool:
    """Return whether the caller has more than one option to choose from.

    For a manager of the whole agency, "no office" or "all offices" counts as an option too.
    """
    return len(offices) + rights.covers(None) > 1


def add_filter(form: forms.Form, rights: Rights) -> None:
    """Add an `office` filter if there is a choice. It cleans to an id, or None for all offices."""
    if offers_choice(rights, offices := list(queries.offices(rights))):
        form.fields["office"] = forms.TypedChoiceField(
            label=_("Office"),
            choices=[("", _("Any")), *((office.id, office.name) for office in offices)],
            coerce=UUID,
            empty_value=None,
            required=False,
        )
        form.order_fields(["q", "office"])


def chosen(form: forms.Form) -> UUID | None:
    """Return the id of the office chosen in the field that `add_filter` added, if any."""
    return form.cleaned_data.get("office") if form.is_valid() else None


def add_choice(form: forms.Form, rights: Rights, offices: Sequence[Office]) -> None:
    """Add an `office` field if there is a choice. It cleans to a name, which a card expects."""
    if offers_choice(rights, offices):
        named = [(office.name, office.name) for office in offices]
        form.fields["office"] = forms.ChoiceField(
            label=_("Office"), choices=[("", NOTHING), *named], required=not rights.covers(None)
        )


def add_headships(form: Any, rights: Rights) -> None:
    """Add a field for the offices that someone will head, to a form with a `role` field.

    If there are no open offices, remove the role "Head of an office" from the choices instead.
    """
    if offices := open_offices(rights):
        form.fields["office_ids"] = forms.TypedMultipleChoiceField(
            label=_("The offices that they head"),
            help_text=_("Only for the role “Head of an office”."),
            choices=[(office.id, office.name) for office in offices],
            coerce=UUID,
            required=False,
            widget=forms.CheckboxSelectMultiple,
        )
    else:
        roles = form.fields["role"]
        roles.choices = [pair for pair in roles.choices if pair[0] != Role.OFFICE_HEAD]
