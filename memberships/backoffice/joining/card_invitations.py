"""Texting those who are on the team and have not signed in."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from hashlib import sha256
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.db.models import Exists, OuterRef, Q
from django.http import HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext_lazy as _

from memberships import queries
from memberships.access import MANAGE_OFFICE
from memberships.backoffice.base import components
from memberships.backoffice.base.components import Panel
from memberships.backoffice.base.pages import TickedPage
from memberships.backoffice.people.cards import rehire_warnings
from memberships.errors import Refusal
from memberships.lib import phones, positions
from memberships.lib.formats import NOTHING
from memberships.models import Card, Invitation
from memberships.operations import staff, terminate_many
from memberships.vocabulary import InvitationStatus


class InviteCards(TickedPage):
    """The page that invites the people ticked in a list, or one person from their own page."""

    needs, returns_to, most = MANAGE_OFFICE, "team", terminate_many.MOST
    title: Any = _("Invite to sign in")
    submit = _("Send the SMS")

    def find(self, ids: list[UUID]) -> Any:
        return queries.ticked_cards(self.request.rights, ids)

    @cached_property
    def why_not(self) -> dict[UUID, Any]:
        """Return the reason why each card that gets no SMS is skipped, by card id."""
        sent = queries.open_invitations().filter(for_card__in=self.ticked)
        found: dict[UUID, Any] = dict.fromkeys(
            sent.values_list("for_card", flat=True), _("Already invited")
        )
        for card in self.ticked:
            if card.membership_id and not card.listed_until:
                found[card.id] = _("They have signed in.")
            elif refusal := staff.obstacle_to_inviting(self.request.rights, card):
                found[card.id] = str(refusal)
        return found

    @property
    def texted(self) -> list[Card]:
        return [card for card in self.ticked if card.id not in self.why_not]

    def obstacle(self) -> Any:
        nobody = _("Each of these has signed in, is already invited or has no mobile number.")
        return self.if_suspended() or (None if self.texted else nobody)

    def facts(self) -> dict[Any, object]:
        return {_("SMS"): len(self.texted)}

    def revision(self) -> object:
        return sha256(" ".join(card.phone for card in self.texted).encode()).hexdigest()

    def intro(self) -> list[Any]:
        return [
            _("Whoever accepts becomes your agent in PIN, and keeps their card and its history.")
        ]

    def warnings(self, chosen: Mapping[str, Any]) -> Iterator[Any]:
        agency, numbers = self.request.agency, [card.phone for card in self.texted]
        yield _("SMS to be sent: %d.") % len(numbers)
        if foreign := [phones.region_of(each) for each in numbers if not phones.is_local(each)]:
            countries = ", ".join(sorted(set(map(phones.country_name, foreign))))
            details = {"count": len(foreign), "countries": countries}
            yield _("Of them, to foreign numbers: %(count)d (%(countries)s).") % details
        if others := [
            c for c in self.texted if not positions.is_agents(c.position, agency.agent_positions)
        ]:
            yield _("Those whose position is not an agent's: %d.") % len(others)
        marked = queries.not_to_rehire(self.request.rights, numbers)
        yield from rehire_warnings(self.request, list(marked.order_by("search_name")))

    def panels(self) -> list[Panel]:
        rows = [
            [
                card,
                components.phone(card.phone) if card.phone else NOTHING,
                card.position or NOTHING,
                self.why_not.get(card.id, _("Will be texted")),
            ]
            for card in self.ticked
        ]
        headings = [_("Name"), _("Phone"), _("Position"), _("SMS")]
        return [Panel(f"{_('Selected people')}: {len(rows)}", headings, rows)]

    def act(self) -> Any:
        cards = {card.id: card for card in self.texted}
        outcomes = staff.invite_cards(
            actor=self.request.caller, company_id=self.request.agency.id, card_ids=list(cards)
        )
        refused = {id_: each for id_, each in outcomes.items() if isinstance(each, Refusal)}
        for id_, refusal in refused.items():
            messages.error(self.request, f"{cards[id_]}: {refusal}")
        if done := len(cards) - len(refused):
            messages.success(self.request, _("Invited: %d.") % done)
        return redirect(self.get_success_url())


class InviteEveryone(InviteCards):
    """The page that invites every agent who has not signed in.

    It skips those who have an open invitation, or have declined one.
    """

    title = _("Invite the agents who have not signed in")

    def load(self) -> None:
        rights, chosen = self.request.rights, self.request.agency.agent_positions
        to_it = {"company": rights.company_id, "phone": OuterRef("phone")}
        declined = Invitation.objects.filter(**to_it, status=InvitationStatus.DECLINED)
        waiting = queries.unclaimed_cards(rights).filter(
            ~Exists(queries.open_invitations().filter(for_card=OuterRef("pk"))),
            ~Exists(declined),
            ~Q(phone=""),
            manager=None,
        )
        held = waiting.values_list("position", flat=True).distinct()
        of_agents = [each for each in held if positions.is_agents(each, chosen)]
        first = waiting.filter(position__in=of_agents).order_by("search_name", "id")
        self.ticked = list(first[: self.most])

    def detour(self) -> HttpResponse | None:
        return None

    def obstacle(self) -> Any:
        nobody = _("Every agent with a mobile number has signed in, is invited, or has declined.")
        return super().obstacle() if self.ticked else nobody

    def intro(self) -> list[Any]:
        more = _("These are the first %d. Come back here for the rest.") % self.most
        return super().intro() + [more] * (len(self.ticked) == self.most)
