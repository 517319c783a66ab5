from typing import Any

from django import forms
from django.contrib import messages
from django.shortcuts import redirect
from django.utils.translation import gettext_lazy as _

from memberships.access import MANAGE_MANAGERS, MANAGE_USERS
from memberships.backoffice.base.components import Link, url
from memberships.backoffice.base.forms import Form, LinesField, ZoneField
from memberships.backoffice.base.pages import ActionPage
from memberships.backoffice.people.usual_things import Spread
from memberships.lib import reasons
from memberships.operations.companies import change_settings
from memberships.operations.usual_things import missing_things
from memberships.pages.fields import LineField


class SettingsForm(Form):
    name = LineField(label=_("Title"), max_length=200, required=False)
    time_zone = ZoneField(help_text=_("Every date and time here is shown and entered in it."))
    open_enrollment = forms.BooleanField(
        label=_("Open enrolment: any stranger can join, and see the names of your team"),
        required=False,
        help_text=_(
            "Nobody approves them, and the platform's services treat them as your agent at once. "
            "The usual way is one of your Join links: you then decide on each person."
        ),
    )
    requires_second_factor = forms.BooleanField(
        label=_("Managers need a second factor"),
        required=False,
        help_text=_("Until a manager sets one up, they cannot manage this agency."),
    )
    managers_choose_successors = forms.BooleanField(
        label=_("Managers choose successors"),
        required=False,
        help_text=_(
            "An agent who leaves names nobody. Their work goes to whom a manager has named, or "
            "else to the head of their office or of the agency."
        ),
    )
    hides_work = forms.BooleanField(
        label=_("Hide “Work and money”"),
        required=False,
        help_text=_("For an agency that keeps its deals and commissions elsewhere."),
    )
    usual_items = LinesField(
        label=_("Things that every agent gets"),
        help_text=_(
            "One to a line: a key, a SIM card, a laptop. Each new card starts with this list."
        ),
    )
    agent_positions = LinesField(
        label=_("Positions that are agents"),
        help_text=_(
            "One to a line. An import texts nobody with another position. If this is empty, that "
            "goes only for those who plainly are not agents, such as an accountant."
        ),
    )
    exit_reasons = LinesField(
        label=_("Reasons for leaving"),
        help_text=_("One to a line. Managers and agents choose among them at an exit."),
    )

    def clean_exit_reasons(self) -> list[str]:
        return list(map(reasons.stored, self.cleaned_data["exit_reasons"]))


class Settings(ActionPage):
    needs = MANAGE_USERS
    title, submit = _("Settings"), _("Save")
    form_class, edits = SettingsForm, True
    returns_to = "home"

    def get_form(self, form_class: Any = None) -> Any:
        form = super().get_form()
        form.fields["time_zone"].choices = ZoneField.groups(self.request.agency.time_zone)
        if MANAGE_MANAGERS not in self.request.rights:
            for name in ("name", "requires_second_factor", "agent_positions"):
                del form.fields[name]
        return form

    def buttons(self) -> list[Link]:
        agency = self.request.agency
        return [Link(Spread.title, url("spread_things", agency.id))] * bool(agency.usual_items)

    def get_initial(self) -> dict[str, Any]:
        stored = {name: getattr(self.request.agency, name) for name in SettingsForm.base_fields}
        return stored | {"exit_reasons": list(map(reasons.shown, stored["exit_reasons"]))}

    def act(self, **values: Any) -> Any:
        if "name" not in self.request.POST:  # The operation refuses one that is given and empty.
            values.pop("name", None)
        before, saved = self.request.agency.usual_items, _("The settings are saved.")
        agency = change_settings(
            actor=self.request.caller, company_id=self.request.agency.id, **values
        )
        if set(agency.usual_items) - set(before) and missing_things(self.request.rights, agency):
            messages.success(self.request, saved)
            return redirect(url("spread_things", agency.id))
        return saved
