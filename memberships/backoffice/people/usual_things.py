"""Pages about the things that every agent gets.

They list who still lacks them, add them to existing cards, and turn a thing into a system.
"""

from collections import defaultdict
from functools import cached_property
from typing import Any
from uuid import UUID

from django import forms
from django.db.models import Count
from django.utils.translation import gettext_lazy as _

from memberships import queries
from memberships.access import MANAGE_USERS, VIEW_OFFICE
from memberships.backoffice.base import office_fields
from memberships.backoffice.base.components import Panel
from memberships.backoffice.base.forms import Form, OwnerField
from memberships.backoffice.base.pages import ActionPage, Page
from memberships.backoffice.base.statuses import first_day, link_to
from memberships.models import IssuedItem
from memberships.operations import usual_things
from memberships.ports.accounts import register
from memberships.vocabulary import ItemStatus

_SHOWN = 100


class Waiting(Page):
    needs, title = VIEW_OFFICE, _("Waiting for things or accounts")

    def load(self) -> None:
        self.filter = Form(self.request.GET)
        office_fields.add_filter(self.filter, self.request.rights)

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return super().get_context_data(filter_form=self.filter, **kwargs)

    def panels(self) -> list[Panel]:
        rights = self.request.rights.within(office_fields.chosen(self.filter))
        found = queries.waiting_cards(rights).order_by("listed_from", "id")
        cards, lacking = list(found[: _SHOWN + 1]), defaultdict[UUID, list[Any]](list)
        to_give = IssuedItem.objects.filter(card__in=cards, status=ItemStatus.TO_GIVE)
        for card_id, name in to_give.values_list("card", "name"):
            lacking[card_id].append(name)
        for card_id, name in register().lacking(self.request.agency.id, [c.id for c in cards]):
            lacking[card_id].append(_("an account in “%s”") % name)
        rows = [[link_to(c), first_day(c), ", ".join(lacking[c.id])] for c in cards[:_SHOWN]]
        more = _("Only the first %d are shown.") % _SHOWN if cards[_SHOWN:] else ""
        headings = [_("Name"), _("Joined"), _("Still to be given")]
        return [Panel(self.title, headings, rows, _("Nobody is waiting."), more)]


class Spread(ActionPage):
    needs, returns_to = MANAGE_USERS, "home"
    title, submit = _("The usual things, for those who already work here"), _("Add them")

    @cached_property
    def missing(self) -> list[IssuedItem]:
        return usual_things.missing_things(self.request.rights, self.request.agency)

    def obstacle(self) -> Any:
        return None if self.missing else _("Every card has all the usual things.")

    def intro(self) -> list[Any]:
        return [
            _("People whose cards lack some of them: %d.") % len({i.card_id for i in self.missing}),
            _("An exit asks only for what is on the card. Add them, so that none is forgotten."),
        ]

    def act(self) -> Any:
        count = usual_things.spread_usual(
            actor=self.request.caller, company_id=self.request.agency.id
        )
        return _("Things added: %d.") % count


class MakeSystem(ActionPage):
    needs, returns_to = MANAGE_USERS, "home"
    title, submit = _("Turn an issued item into a system"), _("Make it a system")

    @cached_property
    def names(self) -> list[str]:
        listed = usual_things.open_things(self.request.rights).values_list("name")
        commonest = listed.annotate(n=Count("id")).order_by("-n", "name")[:_SHOWN]
        return [*dict.fromkeys([*self.request.agency.usual_items, *(row[0] for row in commonest)])]

    def obstacle(self) -> Any:
        return None if self.names and register().is_on else _("Nothing is listed.")

    def intro(self) -> list[Any]:
        return [
            _(
                "A line such as “Bitrix24” is an account, and not a thing. Everyone who has it "
                "gets an account in the new system, and the line leaves their cards and the usual "
                "list. The system's list of users then fills in the logins."
            )
        ]

    def get_form(self, form_class: Any = None) -> Form:
        form = super().get_form()
        form.fields["name"] = forms.ChoiceField(
            label=_("Thing"), choices=[(n, n) for n in self.names]
        )
        form.fields["owner_id"] = OwnerField(self.request.rights, initial=self.request.user.id)
        return form

    def act(self, name: str, owner_id: UUID) -> Any:
        ids: dict[str, Any] = {"actor": self.request.caller, "company_id": self.request.agency.id}
        usual_things.make_system(**ids, name=name, owner_id=owner_id)
        return _("“%s” is now a system, under Access.") % name
