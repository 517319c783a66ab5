"""Adding a card, correcting one, and deleting one that has no account."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from django import forms
from django.contrib import messages
from django.shortcuts import redirect
from django.utils.text import capfirst
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from memberships import access, queries
from memberships.access import MANAGE_OFFICE
from memberships.backoffice.base import office_fields, targets
from memberships.backoffice.base.components import Link, url
from memberships.backoffice.base.dates import PaperDateField
from memberships.backoffice.base.forms import Form, NoteField
from memberships.backoffice.base.pages import ActionPage
from memberships.backoffice.base.statuses import link_to
from memberships.errors import PermissionDenied
from memberships.lib import phones
from memberships.lib.formats import moment
from memberships.models import Card
from memberships.models.card import Trait, card_fields
from memberships.operations import cards, staff
from memberships.operations.shared import card_values
from memberships.pages.fields import EmailField, LineField, PhoneField, add_reason
from memberships.vocabulary import ExitGround

_TYPED = [name for name in card_fields() if name != "metadata"]
ONCE_ENDED = card_fields(Trait.ONCE_ENDED)


class DoNotRehireField(forms.BooleanField):
    def __init__(self) -> None:
        told = _("Only your agency sees this. It warns whoever would take them on again.")
        super().__init__(label=_("Do not rehire"), required=False, help_text=told)


class CardForm(Form):
    """The form for a card.

    A card field that is not declared here becomes a line of text, with its column's label and
    length.
    """

    phone = PhoneField(required=False, help_text=_("Leave it empty if they have no mobile number."))
    email = EmailField(label=_("E-mail"), max_length=254, required=False)
    note = NoteField(label=_("Note"), required=False)
    started_on = PaperDateField(label=_("First day, on paper"))
    ended_on = PaperDateField(label=_("Last day worked, on paper"))
    end_reason = forms.ChoiceField(
        label=_("How they left, on paper"), required=False, choices=[("", "—"), *ExitGround.choices]
    )
    do_not_rehire = DoNotRehireField()
    is_mistake = forms.BooleanField(
        label=_("Entered by mistake"),
        required=False,
        help_text=_("It is then left out of the lists and the figures."),
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields = {name: self.fields.get(name) or _line_for(name) for name in _TYPED}

    def without(self, *names: str) -> None:
        self.fields = {name: field for name, field in self.fields.items() if name not in names}


def _line_for(name: str) -> LineField:
    column = Card.field(name)
    label = capfirst(column.verbose_name)
    return LineField(label=label, max_length=column.max_length, required=False)


def unconfirmed_name(card: Card) -> str:
    """Return the notice for a card whose name awaits a manager's confirmation."""
    if not card.seen_name:
        return gettext("They can make no proof for a client until you confirm their name.")
    names = {"own": card.full_name, "seen": card.seen_name}
    return gettext("They call themselves %(own)s. Their proofs show %(seen)s.") % names


def why_not_edited(rights: access.Rights, card: Card) -> str | None:
    try:
        cards.check_reach(rights, card)
    except PermissionDenied as refusal:
        return str(refusal)
    return None


def rehire_warnings(request: Any, marked: Iterable[object]) -> Iterator[str]:
    """Yield warnings about the people who are marked as not to be rehired.

    The second warning appears only once the form is submitted. A warning that was not shown stops a
    submission, so the user always has to submit again.
    """
    if names := list(marked):
        listed = ", ".join(map(str, names[:10])) + "…" * len(names[10:11])
        yield gettext("Marked by your agency as not to be rehired: %s.") % listed
    if names and request.method == "POST" and "shown" in request.POST:
        yield gettext("Press again to take them on all the same.")


class AddCard(ActionPage):
    needs, returns_to, adds = MANAGE_OFFICE, "team", True
    title, submit, form_class = _("Add a person"), _("Add"), CardForm

    def obstacle(self) -> Any:
        return self.if_suspended()

    def intro(self) -> list[Any]:
        return [
            _(
                "Add anyone who works for you, whatever their position. They get no access and no "
                "SMS. You can invite an agent to sign in from their page."
            )
        ]

    def get_form(self, form_class: Any = None) -> Any:
        form, rights = super().get_form(), self.request.rights
        form.without(*ONCE_ENDED)
        office_fields.add_choice(form, rights, office_fields.open_offices(rights))
        form.order_fields(["full_name", "phone", "position", "office", "started_on"])
        return form

    def warnings(self, chosen: Mapping[str, Any]) -> Iterator[Any]:
        rights = self.request.rights
        yield from sharing_number(rights, Card(), chosen.get("personnel_number", ""))
        if phone := chosen.get("phone"):
            yield from rehire_warnings(self.request, queries.not_to_rehire(rights, [phone])[:1])

    def act(self, **fields: Any) -> Any:
        card = staff.add_card(
            actor=self.request.caller, company_id=self.request.agency.id, **fields
        )
        messages.success(self.request, _("%s is on the team.") % card)
        return redirect(link_to(card).url)


class EditCard(ActionPage):
    needs, about = MANAGE_OFFICE, targets.CARD
    title: Any = _("Card")
    submit = _("Save")
    form_class, edits = CardForm, True

    def obstacle(self) -> Any:
        return why_not_edited(self.request.rights, self.target)

    def intro(self) -> list[Any]:
        if (period := self.target.membership) is None:
            return []
        access_lasted = {"since": moment(period.joined_at), "until": moment(period.left_at)}
        found: list[Any] = [
            _(
                "The dates on paper show in your lists, charts and exports. They change no access "
                "and no commission."
            ),
            _("Access began: %(since)s. Ended: %(until)s.") % access_lasted,
        ]
        if not period.left_at:
            found.append(
                _("A name that you change stays. Clear it to follow the agent's profile again.")
            )
        return found

    def buttons(self) -> list[Link]:
        if self.target.membership_id or access.MANAGE_MANAGERS not in self.request.rights:
            return []
        address = url("delete_card", self.target.company_id, self.target.id)
        return [Link(DeleteCard.submit, address, "danger", returns=False)]

    def warnings(self, chosen: Mapping[str, Any]) -> Iterator[Any]:
        if self.target.listed_until is None:
            yield from sharing_number(
                self.request.rights, self.target, chosen.get("personnel_number", "")
            )
        phone = phones.normalise_or_none(chosen.get("phone", ""))
        is_new = (
            "phone" in chosen and not self.target.owner_id and (phone or "") != self.target.phone
        )
        if is_new and queries.open_invitations().filter(for_card=self.target).exists():
            yield _("The invitation to the old number is revoked.")

    def get_initial(self) -> dict[str, Any]:
        values = {name: getattr(self.target, name) for name in _TYPED}
        return {
            **values,
            "phone": phones.display(self.target.phone),
            "office": self.target.office_name,
        }

    def get_form(self, form_class: Any = None) -> Any:
        form, rights = super().get_form(), self.request.rights
        offices = [
            o for o in queries.offices(rights) if self.target.listed_until or not o.is_closed
        ]
        if rights.covers(self.target.office_id):
            office_fields.add_choice(form, rights, offices)
        if self.target.awaits_name:
            form.fields["confirms_name"] = forms.BooleanField(
                label=_("Show this name on their proofs"),
                required=False,
                help_text=unconfirmed_name(self.target),
            )
        add_reason(form, self.request.agency)
        form.order_fields(["full_name", "confirms_name", "phone", "personnel_number", "office"])
        form.without(*["phone"] * bool(self.target.owner_id))
        if self.target.listed_until is None:
            form.without(*ONCE_ENDED)
        elif self.target.membership_id:
            form.fields["is_mistake"].help_text = _(
                "It is then left out of the lists and the figures. Its name, personnel number and "
                "note are removed for good."
            )
        return form

    def back_url(self) -> str:
        return link_to(self.target).url

    def get_success_url(self) -> str:
        """Go to the team list if the caller can no longer see this person.

        A period just marked as a mistake may have been their only tie to the caller's office.
        """
        owner_id = self.target.agent_user_id
        if owner_id and not self.request.rights.covers_person(owner_id):
            return url("team", self.target.company_id)
        return super().get_success_url()

    def act(self, confirms_name: bool = False, **fields: Any) -> Any:
        entered: Any = fields
        changed = card_values.changes(self.target, entered)
        if confirms_name:
            changed["full_name"] = entered["full_name"]
        cards.change_card(
            actor=self.request.caller,
            company_id=self.target.company_id,
            card_id=self.target.id,
            **changed,
        )
        return _("The card is saved.")


class DeleteCard(ActionPage):
    needs, about = access.MANAGE_MANAGERS, targets.CARD
    title: Any = _("Card")
    submit, is_dangerous = _("Delete this period"), True
    returns_to = "team"

    def obstacle(self) -> Any:
        if self.target.membership_id:
            return _("A membership is never deleted. Mark its card as entered by mistake.")
        return None

    def intro(self) -> list[Any]:
        found = [_("It goes from your lists, charts and exports, with its list of things.")]
        ending = _("If this person has worked here, terminate them instead.")
        return found + [ending] * (self.target.listed_until is None)

    def get_success_url(self) -> str:
        return self.back_url()  # The `back` parameter would lead to the deleted card.

    def act(self) -> Any:
        cards.delete_card(
            actor=self.request.caller, company_id=self.target.company_id, card_id=self.target.id
        )
        return _("The period is deleted.")


def sharing_number(rights: access.Rights, card: Card, number: str) -> Iterator[str]:
    """Yield a warning for each other person on the team who has this personnel number."""
    if number:
        for other in queries.holding_number(rights, [number]).exclude(id=card.id):
            yield _("%(name)s has the personnel number %(number)s too.") % {
                "name": other,
                "number": number,
            }
