"""An agency's offices, and transfers between them."""

from collections.abc import Iterator, Mapping
from datetime import timedelta
from functools import cached_property
from typing import Any
from uuid import UUID

from django import forms
from django.contrib import messages
from django.shortcuts import redirect
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from memberships import queries
from memberships.access import MANAGE_OFFICE, MANAGE_USERS
from memberships.backoffice.base import components, targets
from memberships.backoffice.base.components import Link, Panel, badge, url
from memberships.backoffice.base.forms import Form
from memberships.backoffice.base.office_fields import offers_choice, open_offices
from memberships.backoffice.base.pages import ActionPage, Page, TickedPage
from memberships.lib.formats import NOTHING
from memberships.models import Card, Office
from memberships.operations import cards, offices
from memberships.pages.fields import LineField
from memberships.vocabulary import Role

LIST = "offices"
_NO_OFFICE = "none"
_YEAR = timedelta(days=364)


class Offices(Page):
    needs = MANAGE_USERS
    title = _("Offices")

    def intro(self) -> list[Any]:
        return [_("Each office can have its own head, who sees and manages only its people.")]

    def buttons(self) -> list[Link]:
        return [Link(AddOffice.submit, url("add_office", self.request.agency.id), "primary")]

    def panels(self) -> list[Panel]:
        rights = self.request.rights
        found, today = list(queries.offices(rights)), timezone.localdate()
        year = queries.Turnover(rights, self.request.agency.zone, today - _YEAR, today)
        sizes = year.sizes()
        figures = {id_: [each.joined, each.left] for id_, each in year.by_office().items()}
        heads = list(queries.managers(rights).filter(role=Role.OFFICE_HEAD).order_by("id"))
        rows = [
            [
                self._name(office),
                components.lines(h.known_name or h.user for h in heads if office.id in h.office_ids)
                or NOTHING,
                sizes[office.id],
                *figures.get(office.id, [0, 0]),
                self._choices(office, may_merge=len(found) > 1),
            ]
            for office in sorted(found, key=lambda office: office.is_closed)
        ]
        headings = [
            _("Title"),
            _("Its heads"),
            _("People on the team"),
            _("Joined in a year"),
            _("Left in a year"),
            _("Actions"),
        ]
        return [Panel(self.title, headings, rows, empty=_("The agency has no offices."))]

    def _name(self, office: Office) -> list[Any]:
        team = Link(office.name, url("team", office.company_id, office=office.id), returns=False)
        return [team, *[badge(_("The office is closed"))] * office.is_closed]

    def _choices(self, office: Office, *, may_merge: bool) -> list[Link]:
        pages = {
            "rename_office": _("Rename"),
            **({"merge_office": _("Merge")} if may_merge else {}),
            "close_office": _("Reopen") if office.is_closed else _("Close the office"),
        }
        return [Link(text, url(page, office.company_id, office.id)) for page, text in pages.items()]


class NameForm(Form):
    name = LineField(label=_("Title"), max_length=100)


class AddOffice(ActionPage):
    needs = MANAGE_USERS
    title = submit = _("Add an office")
    form_class, returns_to = NameForm, LIST

    def act(self, name: str) -> Any:
        offices.add_office(actor=self.request.caller, company_id=self.request.agency.id, name=name)
        return _("The office is added. Transfer people to it from People.")


class RenameOffice(ActionPage):
    needs, about, returns_to = MANAGE_USERS, targets.OFFICE, LIST
    title = _("Office")
    submit, form_class, edits = _("Rename"), NameForm, True

    def get_initial(self) -> dict[str, Any]:
        return {"name": self.target.name}

    def act(self, name: str) -> Any:
        offices.change_office(
            actor=self.request.caller,
            company_id=self.request.agency.id,
            office_id=self.target.id,
            name=name,
        )
        return _("The office is renamed.")


class CloseOffice(ActionPage):
    needs, about, returns_to = MANAGE_USERS, targets.OFFICE, LIST
    title = _("Office")

    def load(self, office_id: UUID) -> None:
        super().load(office_id=office_id)
        self.submit = _("Reopen") if self.target.is_closed else _("Close the office")

    def obstacle(self) -> Any:
        return None if self.target.is_closed else offices.obstacle_to_closing(self.target)

    def revision(self) -> object:
        return self.target.is_closed

    def intro(self) -> list[Any]:
        return [_("Nobody can be put in a closed office. Its history stays.")]

    def act(self) -> Any:
        offices.change_office(
            actor=self.request.caller,
            company_id=self.request.agency.id,
            office_id=self.target.id,
            is_closed=not self.target.is_closed,
        )
        return _("Done.")


class MergeOffice(ActionPage):
    needs, about, returns_to = MANAGE_USERS, targets.OFFICE, LIST
    title = _("Office")
    submit, is_dangerous = _("Merge"), True
    claims_token = True  # The operation must lock the office's people before the agency.

    @cached_property
    def others(self) -> list[Office]:
        return [office for office in open_offices(self.request.rights) if office != self.target]

    def obstacle(self) -> Any:
        if not self.request.rights.reach(Role.OFFICE_HEAD) and offices.is_headed(self.target):
            return offices.ONLY_A_HEAD_MERGES
        return None if self.others else _("There is no other open office.")

    def intro(self) -> list[Any]:
        return [
            _(
                "This office goes for good. Its people, its history, its invitations and its heads "
                "pass to the one that you choose, whose heads then see them all."
            )
        ]

    def get_form(self, form_class: Any = None) -> Any:
        form = super().get_form()
        choices = [("", NOTHING), *((office.id, office.name) for office in self.others)]
        form.fields["into_id"] = forms.TypedChoiceField(
            label=_("Merge into"), choices=choices, coerce=UUID
        )
        return form

    def act(self, into_id: UUID) -> Any:
        kept = offices.merge_offices(
            actor=self.request.caller,
            company_id=self.request.agency.id,
            office_id=self.target.id,
            into_id=into_id,
        )
        return _("The offices are merged into “%s”.") % kept


class Transfer(TickedPage):
    """The page that transfers the people ticked in a list, or one person from their own page."""

    needs, returns_to = MANAGE_OFFICE, "team"
    title, submit = _("Transfer to another office"), _("Transfer")

    def find(self, ids: list[UUID]) -> Any:
        return queries.ticked_cards(self.request.rights, ids).filter(listed_until=None)

    @cached_property
    def offices(self) -> list[Office]:
        return open_offices(self.request.rights)

    def obstacle(self) -> Any:
        return (
            None
            if offers_choice(self.request.rights, self.offices)
            else _("There is no other open office.")
        )

    def get_form(self, form_class: Any = None) -> Any:
        form = super().get_form()
        choices: list[Any] = [("", NOTHING), *((office.id, office.name) for office in self.offices)]
        choices += [(_NO_OFFICE, _("No office"))] * self.request.rights.covers(None)
        form.fields["office"] = forms.ChoiceField(label=_("New office"), choices=choices)
        return form

    def facts(self) -> dict[Any, object]:
        return {f"{card} {card.phone}": card.office_name for card in self.ticked}

    def intro(self) -> list[Any]:
        return [
            _("It counts from now. They keep their work. They and both offices' heads are told."),
            _("For someone who has had no office, it counts from their first day."),
        ]

    def warnings(self, chosen: Mapping[str, Any]) -> Iterator[Any]:
        ending = queries.scheduled_terminations(self.request.rights).filter(
            membership__card__in=self.ticked
        )
        for termination in ending.select_related("membership__card"):
            yield _("The termination of %s stays scheduled.") % termination.membership.card

    def panels(self) -> list[Panel]:
        rows = [
            [card, components.phone(card.phone), card.office_name or NOTHING]
            for card in self.ticked
        ]
        return [Panel(_("Selected people"), [_("Name"), _("Phone"), _("Office")], rows)]

    def act(self, office: str) -> Any:
        office_id = None if office == _NO_OFFICE else UUID(office)

        def transfer(card: Card) -> None:
            ids = {"company_id": card.company_id, "card_id": card.id}
            cards.transfer_card(actor=self.request.caller, **ids, office_id=office_id)

        elsewhere = [card for card in self.ticked if card.office_id != office_id]
        if done := self.each(elsewhere, transfer, str):
            messages.success(self.request, _("Transferred: %d.") % done)
        if there := len(self.ticked) - len(elsewhere):
            messages.info(self.request, _("Already there: %d.") % there)
        return redirect(self.get_success_url())
