"""The pages that make, undo and show the exit of someone who has no membership."""

from collections.abc import Iterator, Mapping
from typing import Any

from django import forms
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from memberships import queries
from memberships.access import VIEW_OFFICE
from memberships.backoffice import hooks
from memberships.backoffice.base import components, targets
from memberships.backoffice.base.components import Link, Panel, url
from memberships.backoffice.base.dates import PaperDateField
from memberships.backoffice.base.forms import NoteField
from memberships.backoffice.base.pages import Page
from memberships.backoffice.base.person import CardPage
from memberships.backoffice.base.statuses import link_to, marks_of, status_of
from memberships.backoffice.exits import doors
from memberships.backoffice.exits.exit_list import what_is_left
from memberships.backoffice.exits.handover import HandoverForm
from memberships.backoffice.exits.termination import outcome_of_card
from memberships.backoffice.people.cards import DoNotRehireField, rehire_warnings, why_not_edited
from memberships.backoffice.people.items import TITLE, items_panel
from memberships.errors import CardEnded, CardHasAccount
from memberships.lib import reasons
from memberships.lib.formats import NOTHING, day, moment
from memberships.operations import staff
from memberships.pages.fields import add_reason
from memberships.pages.hooks import collect
from memberships.ports.accounts import register
from memberships.vocabulary import ExitGround


class EndForm(HandoverForm):
    end_reason = forms.ChoiceField(
        label=_("How they left"), choices=ExitGround.choices, initial=ExitGround.EXCLUDED.value
    )
    ended_on = PaperDateField(label=_("Last day worked"), initial=timezone.localdate)
    do_not_rehire = DoNotRehireField()
    note = NoteField(label=_("Note for the audit log"), required=False)


class EndCard(CardPage):
    title, submit, is_dangerous = _("Termination"), _("Terminate"), True
    form_class = EndForm

    def obstacle(self) -> Any:
        if self.target.listed_until:
            return CardEnded.title
        return CardHasAccount.title if self.target.owner_id else None

    def consequences(self) -> list[Any]:
        return [
            _("They have not signed in, so they have no access to PIN, and get no SMS."),
            *doors.left_to_people(self.request.agency.id, [self.target]),
            _("Any invitation to them is revoked, and their things are to be taken back."),
        ]

    def get_form_kwargs(self) -> dict[str, Any]:
        about: dict[str, Any] = {"rights": self.request.rights, "leaver_id": None, "processes": []}
        about["clients_in"] = register().handing_over(self.target.company_id)
        return {**super().get_form_kwargs(), **about, "card": self.target}

    def get_form(self, form_class: Any = None) -> Any:
        form = super().get_form()
        add_reason(form, self.request.agency)
        form.order_fields(["end_reason", "left_because"])
        return form

    def act(self, **fields: Any) -> Any:
        return outcome_of_card(staff.end_card(**self.ids, **fields))


class ReopenCard(CardPage):
    title, submit = _("Reinstating"), _("Reinstate")

    def obstacle(self) -> Any:
        return staff.obstacle_to_reopening(self.target, timezone.now())

    def intro(self) -> list[Any]:
        return [_("Their exit is undone, and their period of work goes on with no gap.")]

    def warnings(self, chosen: Mapping[str, Any]) -> Iterator[Any]:
        return rehire_warnings(self.request, [self.target] * self.target.do_not_rehire)

    def act(self) -> Any:
        return _("%s is on the team.") % staff.reopen_card(**self.ids)


class CardExitStory(Page):
    needs, about = VIEW_OFFICE, targets.CARD

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        card = self.target
        self.title = _("The exit of %s") % card
        if card.ended_at:
            self.receipt = queries.receipts([card], in_detail=False)[card.id]
        else:
            kwargs["obstacle"] = _("This person has not left, and no exit is scheduled.")
            kwargs["back_url"] = link_to(card).url
        return super().get_context_data(**kwargs)

    def intro(self) -> list[Any]:
        card, state = self.target, doors.state_of(self.receipt)
        return [
            components.beside(
                [components.phone(card.phone), status_of(card), *state, *marks_of(card)]
            ),
            *([_("Office: %s") % card.office_name] if card.office_name else []),
            *what_is_left(self.receipt),
        ]

    def buttons(self) -> list[Link]:
        card = self.target
        things = Link(TITLE, url("card_items", card.company_id, card.id))
        return [
            *([] if why_not_edited(self.request.rights, card) else [things]),
            Link(_("Their page"), link_to(card).url),
            Link(_("Print"), "#print", returns=False),
        ]

    def panels(self) -> list[Panel]:
        card, entry = self.target, queries.card_exit_entry(self.target)
        people = [
            entry.actor_id if entry else None,
            *(item.closed_by_id for item in self.receipt.items),
        ]
        names = queries.known_to(self.request.rights, people)
        decision = {
            _("Why they left"): reasons.shown(card.left_because) or NOTHING,
            _("Who decided"): (entry and names.get(entry.actor_id)) or _("The platform"),
            _("Decided on"): moment(card.ended_at),
            _("Last day worked"): day(card.listed_until),
            _("Note"): (entry and entry.data.get("note")) or NOTHING,
        }
        return [
            *collect(hooks.card_panels, request=self.request, cards=[card], is_exit=True),
            items_panel(self.receipt.items, names, not why_not_edited(self.request.rights, card)),
            Panel(_("The decision"), list(decision), [list(decision.values())]),
        ]
