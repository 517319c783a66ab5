"""Adding, changing and deleting a system."""

from collections.abc import Iterator, Mapping
from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.shortcuts import redirect
from django.utils.translation import gettext_lazy as _

from consumers.systems import queries, steps
from consumers.systems.operations import systems
from consumers.systems.vocabulary import MAX_NAME_LENGTH, MAX_URL_LENGTH
from memberships.access import MANAGE_MANAGERS, MANAGE_USERS
from memberships.backoffice.base.components import Link, url
from memberships.backoffice.base.forms import Form, OwnerField
from memberships.backoffice.base.pages import ActionPage
from memberships.backoffice.base.targets import Target
from memberships.operations.shared.atomic import operation
from memberships.pages.fields import LineField

USUAL_ONES = {
    "Битрикс24": "",
    "amoCRM": "",
    "TopnLab": "",
    "Яндекс 360": "https://admin.yandex.ru/",
    "VK WorkSpace": "",
    "Google Workspace": "https://admin.google.com/",
    "Авито": "https://www.avito.ru/",
    "Циан": "https://www.cian.ru/",
    "Домклик": "https://domclick.ru/",
    "Яндекс Недвижимость": "https://realty.yandex.ru/",
    "Mango Office": "",
    "Telegram": "",
    "WhatsApp": "",
    "MAX": "",
    "1С": "",
}
"""The systems common in Russian agencies, each with its URL if that is the same for everyone."""


class SystemForm(Form):
    name = LineField(label=_("Name of the system"), max_length=MAX_NAME_LENGTH)
    url = LineField(
        label=_("Its address"), max_length=MAX_URL_LENGTH, required=False, widget=forms.URLInput
    )
    usual = forms.BooleanField(label=_("Every newcomer needs an account there"), required=False)
    for_everyone = forms.BooleanField(
        label=_("Make it a task for those who already work here and have none, too"), required=False
    )

    def __init__(self, *, request: Any, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.fields["owner_id"] = OwnerField(request.rights, initial=request.user.id)
        self.order_fields(["name", "url", "owner_id"])


class NewSystemsForm(SystemForm):
    def __init__(self, *, request: Any, **kwargs: Any) -> None:
        super().__init__(request=request, **kwargs)
        taken = set(queries.systems(request.rights).values_list("name", flat=True))
        self.fields["known"] = forms.MultipleChoiceField(
            label=_("Where your people have accounts"),
            choices=[(name, name) for name in USUAL_ONES if name not in taken],
            required=False,
            widget=forms.CheckboxSelectMultiple,
        )
        self.fields["name"].label, self.fields["name"].required = _("Another system"), False
        del self.fields["url"]
        self.order_fields(["known", "name", "owner_id"])

    def clean(self) -> Any:
        data = super().clean()
        if not (self.errors or data["known"] or data["name"]):
            raise ValidationError(_("Tick a system, or type its name."))
        return data


class AddSystem(ActionPage):
    needs, returns_to = MANAGE_USERS, "access"
    title, submit, form_class = _("Add a system"), _("Add"), NewSystemsForm

    def get_form_kwargs(self) -> dict[str, Any]:
        return {**super().get_form_kwargs(), "request": self.request}

    def buttons(self) -> list[Link]:
        return [
            Link(
                _("Turn an issued item into a system"),
                url("things_to_system", self.request.agency.id),
            )
        ]

    @operation()
    def act(self, known: list[str], name: str, **values: Any) -> Any:
        ids: dict[str, Any] = {"actor": self.request.caller, "company_id": self.request.agency.id}
        added = [
            systems.add_system(**ids, name=each, url=USUAL_ONES.get(each, ""), **values)
            for each in dict.fromkeys(filter(None, [*known, name]))
        ]
        if added[1:]:
            return _("The systems are added. Now bring the list of users from each.")
        messages.success(self.request, _("“%s” is added.") % added[0])
        return redirect(url("bring_users", ids["company_id"], added[0].id))


class SystemPage(ActionPage):
    needs, returns_to = MANAGE_USERS, "access"
    about = Target(steps.lock_system, queries.systems)

    @property
    def ids(self) -> dict[str, Any]:
        system = self.target
        return {
            "actor": self.request.caller,
            "company_id": system.company_id,
            "system_id": system.id,
        }


class ChangeSystem(SystemPage):
    title, submit = _("Changing a system"), _("Save")
    form_class, edits = SystemForm, True

    def get_initial(self) -> dict[str, Any]:
        system = self.target
        owner_id = queries.owners([system])[system.id]
        return {
            "name": system.name,
            "url": system.url,
            "owner_id": owner_id,
            "usual": system.is_usual,
        }

    def get_form_kwargs(self) -> dict[str, Any]:
        return {**super().get_form_kwargs(), "request": self.request}

    def get_form(self, form_class: Any = None) -> Any:
        form = super().get_form()
        if self.target.is_connected or MANAGE_MANAGERS not in self.request.rights:
            del form.fields["url"]
        return form

    def buttons(self) -> list[Link]:
        ids = self.target.company_id, self.target.id
        may_connect = MANAGE_MANAGERS in self.request.rights and not self.target.is_connected
        return [
            *[Link(_("Connect it"), url("reconnect", *ids), returns=False)] * may_connect,
            Link(DeleteSystem.submit, url("delete_system", *ids), returns=False),
        ]

    def act(self, **values: Any) -> Any:
        return _("“%s” is saved.") % systems.change_system(**self.ids, **values)


class DeleteSystem(SystemPage):
    title, submit, is_dangerous = _("Deleting a system"), _("Delete the system"), True

    def intro(self) -> list[Any]:
        return [
            _("PIN forgets its accounts, and takes them off every exit. Nothing is closed there.")
        ]

    def warnings(self, chosen: Mapping[str, Any]) -> Iterator[Any]:
        if count := queries.former(self.request.rights).filter(system=self.target).count():
            yield _("Accounts that former staff still have: %d") % count

    def act(self) -> Any:
        systems.delete_system(**self.ids)
        return _("“%s” is deleted.") % self.target
