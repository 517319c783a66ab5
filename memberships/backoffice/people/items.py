"""The things that someone was given: a panel that shows them, and the page that edits them."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any
from uuid import UUID

from django import forms
from django.utils.translation import gettext_lazy as _

from memberships.access import MANAGE_OFFICE
from memberships.backoffice.base import components, targets
from memberships.backoffice.base.components import Panel, badge
from memberships.backoffice.base.forms import Form, LinesField
from memberships.backoffice.base.pages import ActionPage
from memberships.backoffice.base.statuses import link_to
from memberships.backoffice.people.cards import why_not_edited
from memberships.lib.formats import NOTHING, moment
from memberships.models import Card, IssuedItem
from memberships.operations import items
from memberships.operations.shared.atomic import operation
from memberships.pages.fields import LineField
from memberships.vocabulary import MAX_ITEM_LENGTH, ItemStatus

TITLE = _("Things given")
_TONES: dict[str, str] = {ItemStatus.DUE: "warn", ItemStatus.RETURNED: "good"}


def items_panel(listed: Iterable[IssuedItem], names: Mapping[UUID | None, object]) -> Panel:
    """`names` has those who closed them."""
    rows = [
        [
            str(item),
            badge(item.get_status_display(), _TONES.get(item.status, "")),
            components.beside([components.whole(moment(item.closed_at)), names[item.closed_by_id]])
            if item.closed_at
            else NOTHING,
        ]
        for item in listed
    ]
    headings = [_("Thing"), _("Status"), _("Marked when, and by whom")]
    return Panel(TITLE, headings, rows, empty=_("Nothing is listed."))


class ItemsForm(Form):
    new = LinesField(
        label=_("Add things"),
        help_text=_("One to a line. The agent sees this list, so write no passwords here."),
    )

    def __init__(self, *, listed: list[IssuedItem], open_status: ItemStatus, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        statuses = [open_status, ItemStatus.RETURNED, ItemStatus.WRITTEN_OFF]
        for item in listed:
            name, status = _("The name of “%s”") % item, _("The status of “%s”") % item
            self.fields[f"name_{item.id}"] = LineField(
                label=name,
                required=False,
                widget=forms.TextInput({"aria-label": name, "maxlength": MAX_ITEM_LENGTH}),
            )
            self.fields[f"status_{item.id}"] = forms.ChoiceField(
                label=status,
                required=False,
                choices=[(each.value, each.label) for each in statuses],
                widget=forms.Select({"aria-label": status}),
            )

    def main_fields(self) -> list[forms.BoundField]:
        return [self["new"]]


class EditItems(ActionPage):
    needs, about = MANAGE_OFFICE, targets.CARD
    title: Any = TITLE
    submit = _("Save")
    form_class, edits = ItemsForm, True

    @property
    def card(self) -> Card:
        return self.target

    @cached_property
    def listed(self) -> list[IssuedItem]:
        return list(self.card.items.all())

    def obstacle(self) -> Any:
        return why_not_edited(self.request.rights, self.card)

    def back_url(self) -> str:
        return link_to(self.card).url

    def revision(self) -> object:
        return len(self.listed)

    def intro(self) -> list[Any]:
        return [_("When an exit is scheduled or made, each of these is to be taken back.")]

    def get_initial(self) -> dict[str, Any]:
        return {
            f"{field}_{item.id}": getattr(item, field)
            for item in self.listed
            for field in ("name", "status")
        }

    def get_form_kwargs(self) -> dict[str, Any]:
        about = {"listed": self.listed, "open_status": items.open_status(self.card)}
        return {**super().get_form_kwargs(), **about}

    def panels(self) -> list[Panel]:
        rows = [[self.form[f"name_{i.id}"], self.form[f"status_{i.id}"]] for i in self.listed]
        return [Panel(TITLE, [_("Thing"), _("Status")], rows, empty=_("Nothing is listed."))]

    @operation()
    def act(self, new: list[str], **typed: str) -> Any:
        for item in self.listed:
            name, status = typed[f"name_{item.id}"], typed[f"status_{item.id}"] or item.status
            if (name, status) != (item.name, item.status):
                items.change_item(
                    actor=self.request.caller,
                    company_id=self.target.company_id,
                    card_id=self.card.id,
                    item_id=item.id,
                    name=name,
                    status=status,
                )
        for name in new:
            items.add_item(
                actor=self.request.caller,
                company_id=self.target.company_id,
                card_id=self.card.id,
                name=name,
            )
        return _("The list is saved.")


class EditAgentsItems(EditItems):
    about = targets.MEMBERSHIP

    @property
    def card(self) -> Card:
        return self.target.card
