"""The things that someone was given: a panel that shows them, and the page that edits them."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any
from uuid import UUID

from django import forms
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from memberships import queries
from memberships.access import MANAGE_OFFICE
from memberships.backoffice.base import components, targets
from memberships.backoffice.base.components import Link, Panel, badge, url
from memberships.backoffice.base.forms import Form, LinesField
from memberships.backoffice.base.pages import ActionPage
from memberships.backoffice.base.person import CardPage
from memberships.backoffice.base.statuses import link_to
from memberships.backoffice.people.cards import why_not_edited
from memberships.lib.formats import NOTHING, moment
from memberships.models import Card, IssuedItem
from memberships.operations import items
from memberships.operations.shared.atomic import operation
from memberships.pages.fields import LineField
from memberships.ports.accounts import register
from memberships.vocabulary import MAX_ITEM_LENGTH, ItemStatus

TITLE = _("Things given")
_TONES: dict[str, str] = {
    ItemStatus.TO_GIVE: "warn",
    ItemStatus.DUE: "warn",
    ItemStatus.RETURNED: "good",
}


_NEXT: dict[str, tuple[str, Any]] = {
    ItemStatus.TO_GIVE: (ItemStatus.ISSUED, _("It is given")),
    ItemStatus.DUE: (ItemStatus.RETURNED, _("It is returned")),
}
_DELETE = "Delete"


def items_panel(
    listed: Sequence[IssuedItem], names: Mapping[UUID | None, object], may_edit: bool
) -> Panel:
    """Return the panel of things given. `names` has the names of those who marked them, by id."""

    def marking(item: IssuedItem) -> Any:
        if item.closed_at:
            when = components.whole(moment(item.closed_at))
            return components.beside([when, names[item.closed_by_id]])
        if not (may_edit and item.status in _NEXT):
            return NOTHING
        status, text = _NEXT[item.status]
        address = url("mark_item", item.card.company_id, item.card_id, item=item.id, status=status)
        return Link(text, address, posts=True)

    rows = [
        [str(item), badge(item.get_status_display(), _TONES.get(item.status, "")), marking(item)]
        for item in listed
    ]
    headings = [_("Thing"), _("Status"), _("Marked when, and by whom")]
    return Panel(TITLE, headings, rows, empty=_("Nothing is listed."))


def what_they_lack(card: Card, listed: Iterable[IssuedItem]) -> list[Any]:
    if card.listed_until:
        return []
    accounts = register().lacking(card.company_id, [card.id])
    is_new = timezone.now() - card.listed_from <= queries.NEW_FOR
    lacking = [item.name for item in listed if is_new and item.status == ItemStatus.TO_GIVE]
    lacking += [_("an account in “%s”") % name for _id, name in accounts]
    return [_("Still to be given: %s.") % ", ".join(lacking)] if lacking else []


class MarkItem(CardPage):
    """The page that the button beside a thing posts to, to mark it as given or returned."""

    title: Any = TITLE
    submit = _("Save")

    @cached_property
    def item(self) -> IssuedItem | None:
        named = self.request.GET.get("item")
        return next((each for each in self.target.items.all() if str(each.id) == named), None)

    def obstacle(self) -> Any:
        status = self.request.GET.get("status")
        if self.item and self.item.status in _NEXT and _NEXT[self.item.status][0] == status:
            return why_not_edited(self.request.rights, self.target)
        return _("This has changed since you opened the page, so nothing was done.")

    def intro(self) -> list[Any]:
        assert self.item
        return [f"{self.item}: {_NEXT[self.item.status][1]}"]

    def act(self) -> Any:
        assert self.item
        item = items.change_item(
            **self.ids, item_id=self.item.id, status=_NEXT[self.item.status][0]
        )
        return f"{item}: {item.get_status_display()}."


class ItemsForm(Form):
    new = LinesField(
        label=_("Add things"),
        help_text=_("One to a line. The agent sees this list, so write no passwords here."),
    )

    def __init__(self, *, listed: list[IssuedItem], open_status: ItemStatus, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        statuses = [open_status] if open_status == ItemStatus.DUE else [*items.NOT_DUE]
        statuses += [ItemStatus.RETURNED, ItemStatus.WRITTEN_OFF]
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
                choices=[(each.value, each.label) for each in statuses]
                + [(_DELETE, _("Delete it"))] * items.is_a_slip(item, timezone.now()),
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

    def post(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        self.adds = bool(request.POST.get("new"))
        return super().post(request, *args, **kwargs)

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
        ids: dict[str, Any] = {"company_id": self.card.company_id, "card_id": self.card.id}
        ids["actor"] = self.request.caller
        for item in self.listed:
            name, status = typed[f"name_{item.id}"], typed[f"status_{item.id}"] or item.status
            if status == _DELETE:
                items.delete_item(**ids, item_id=item.id)
            elif (name, status) != (item.name, item.status):
                items.change_item(**ids, item_id=item.id, name=name, status=status)
        for name in new:
            items.add_item(**ids, name=name)
        return _("The list is saved.")


class EditAgentsItems(EditItems):
    about = targets.MEMBERSHIP

    @property
    def card(self) -> Card:
        return self.target.card
