"""The page of someone who has no membership, and the pages that correct whose a card is."""

from collections.abc import Iterator
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from memberships import queries
from memberships.access import MANAGE_MANAGERS, lasting
from memberships.backoffice.base import components, targets
from memberships.backoffice.base.components import Link, url
from memberships.backoffice.base.forms import PickerForm
from memberships.backoffice.base.office_fields import offers_choice, open_offices
from memberships.backoffice.base.person import CardPage
from memberships.backoffice.base.statuses import (
    first_day,
    last_day,
    link_to,
    link_to_exit,
    status_of,
)
from memberships.backoffice.exits.handover import HandoverForm
from memberships.backoffice.people import items
from memberships.backoffice.people.agent import cut_off_button, since_when, why_out_of_reach
from memberships.backoffice.people.cards import sharing_number, why_not_edited
from memberships.backoffice.people.profile import Profile, Section, Step
from memberships.errors import CardEnded
from memberships.lib import phones
from memberships.lib.formats import moment
from memberships.models import Pause
from memberships.operations import matching, staff
from memberships.operations.handover import Handover
from memberships.vocabulary import CompanyStatus


class EmployeePage(Profile):
    about = targets.CARD

    def load(self, card_id: UUID) -> None:
        super().load(card_id=card_id)
        self.title, self.items = str(self.target), list(self.target.items.all())
        self.cards = [self.target]
        self.sent = queries.open_invitations().filter(for_card=self.target).first()

    def detour(self) -> HttpResponse | None:
        return redirect(link_to(self.target).url) if self.target.membership_id else None

    def intro(self) -> list[Any]:
        card, rights = self.target, self.request.rights
        found: list[Any] = []
        if self.sent:
            text = _("An invitation awaits their answer until %s.") % moment(self.sent.expires_at)
            ids = card.company_id, self.sent.id
            resend = Link(_("Resend"), url("resend_invitation", *ids))
            revoke = Link(_("Revoke"), url("revoke_invitation", *ids))
            found.append(components.cell([text, resend, revoke], self.request.path))
        if card.is_unclaimed:
            found += sharing_number(rights, card, card.personnel_number)
        if card.is_unclaimed and queries.likely_doubles(rights).filter(id=card.id).exists():
            found.append(_("An agent has joined with this number, and may be the same person."))
        paused = Pause.objects.filter(
            lasting(), company=card.company_id, user__in=[card.manager_id]
        )
        for pause in paused if card.is_unclaimed else ():
            resume = Link(_("Resume access"), url("resume", card.company_id, pause.user_id))
            links = [resume] * (MANAGE_MANAGERS in rights)
            found.append(components.cell([since_when(pause), *links], self.request.path))
        return [*found, *items.what_they_lack(card, self.items)]

    def buttons(self) -> list[Link]:
        return [] if why_not_edited(self.request.rights, self.target) else list(self._steps())

    def _steps(self) -> Iterator[Link]:
        card, rights = self.target, self.request.rights
        ids, admits = (card.company_id, card.id), self.request.agency.status == CompanyStatus.ACTIVE
        yield Link(_("Edit the card"), url("card", *ids))
        yield from cut_off_button(rights, card)
        yield Link(items.TITLE, url("card_items", *ids), is_rare=True)
        if card.listed_until:
            if admits and not staff.obstacle_to_reopening(card, timezone.now()):
                yield Link(_("Reinstate"), url("reopen_card", *ids))
            return
        if offers_choice(rights, open_offices(rights)):
            yield Link(_("Transfer"), url("transfer", card.company_id, id=card.id), is_rare=True)
        if admits and card.phone and not self.sent:
            yield Link(_("Invite to sign in"), url("invite_cards", card.company_id, id=card.id))
        if not card.manager_id:
            yield Link(MatchCard.title, url("match_card", *ids), is_rare=True)
            yield Link(_("Terminate"), url("end_card", *ids))
        elif MANAGE_MANAGERS in rights and not why_out_of_reach(rights, card.manager_id):
            address = url("remove_manager", card.company_id, card.manager_id)
            yield Link(_("Remove the manager"), address)

    def sections(self) -> list[Section]:
        rights, listed = self.request.rights, self.items
        names = queries.known_to(rights, {item.closed_by_id for item in listed})
        things = items.items_panel(listed, names, not why_not_edited(rights, self.target))
        return [Section("things", _("Things"), [things])]

    def periods(self) -> Iterator[Step]:
        card = self.target
        yield Step(card.listed_from, first_day(card), _("Their first day"))
        if card.listed_until:
            links = [link_to_exit(card, _("The exit"))] * bool(card.ended_at)
            yield Step(card.listed_until, last_day(card), status_of(card), links)


class MatchCard(CardPage):
    title: Any = _("Merge with an agent")
    submit, form_class = _("It is the same person"), PickerForm
    claims_token = True  # The operation must lock the agent before the card.

    def obstacle(self) -> Any:
        if self.target.listed_until:
            return CardEnded.title
        return (
            _("This card already belongs to someone who has signed in.")
            if self.target.owner_id
            else None
        )

    def intro(self) -> list[Any]:
        return [
            _(
                "If this person has joined in another way, they are counted twice. Choose the "
                "agent, and they take this card with its first day, its offices and its things."
            ),
            _("The card that was made when they joined is merged into it. This cannot be undone."),
        ]

    def get_initial(self) -> dict[str, Any]:
        doubles = queries.likely_doubles(self.request.rights).filter(id=self.target.id)
        return {"agent_user_id": doubles.values_list("agent_id", flat=True).first()}

    def get_form(self, form_class: Any = None) -> Any:
        form = super().get_form()
        form.add_pickers(self.request.rights, {"agent_user_id": {"label": _("Agent")}})
        return form

    def act(self, agent_user_id: UUID) -> Any:
        card = matching.match_card(**self.ids, agent_user_id=agent_user_id)
        messages.success(self.request, _("The two cards are one now."))
        return redirect(link_to(card).url)


class TakeBack(CardPage):
    title: Any = _("The wrong person signed in")
    submit, is_dangerous, form_class = _("Take the card back"), True, HandoverForm
    claims_token = True  # The operation may ask an outside CRM, which it never does under a lock.

    def obstacle(self) -> Any:
        return matching.obstacle_to_taking_back(self.target)

    def intro(self) -> list[Any]:
        return [
            _("Whoever has the number %s loses all access, and is no longer counted.")
            % phones.display(self.target.phone),
            _("%s stays on the team, without that number. Enter the right one, and invite them.")
            % (self.target if self.target.name_is_set else _("Your employee")),
        ]

    def revision(self) -> object:
        return self.target.membership_id

    def get_form_kwargs(self) -> dict[str, Any]:
        card = self.target
        about = {"rights": self.request.rights, "leaver_id": card.agent_user_id}
        return {
            **super().get_form_kwargs(),
            **about,
            "processes": [] if card.listed_until else None,
        }

    def act(self, handover: Handover) -> Any:
        card = matching.take_card_back(**self.ids, handover=handover)
        messages.success(self.request, _("The card is taken back."))
        return redirect(link_to(card).url)


class ConfirmExit(CardPage):
    title: Any = _("Exit")
    submit = _("They really left")

    def obstacle(self) -> Any:
        return None if self.target.is_in_doubt else _("Nothing about this exit is in doubt.")

    def intro(self) -> list[Any]:
        return [_("The person who signed in was your employee, and their exit stands.")]

    def act(self) -> Any:
        matching.confirm_exit(**self.ids)
        return _("Done.")
