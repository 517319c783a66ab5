"""Everyone on an agency's payroll, whether or not they have signed in, and its turnover."""

from functools import partial
from typing import Any
from uuid import UUID

from django.utils.translation import gettext as _
from rest_framework import serializers
from rest_framework.response import Response

from memberships import errors, models, queries
from memberships.access import MANAGE_OFFICE, VIEW_OFFICE
from memberships.api import exits, shapes
from memberships.api.base import ApiViewSet, Data, endpoint
from memberships.api.employment import CardChange
from memberships.api.fields import Day, Id, Input, Metadata, Note, Output, Phone
from memberships.api.invitations import SentInvitation, sent_response
from memberships.api.pages import Paged, page_of, paginate
from memberships.api.team import Search
from memberships.operations import cards, items, matching, staff
from memberships.vocabulary import ExitGround, LeaveReason


class StaffCardChange(CardChange):
    phone = Phone(allow_blank=True, required=False, help_text="Only while it has no account.")


class CardEnd(shapes.Successors, shapes.WhyLeft):
    ended_on = Day(required=False, help_text="The last day worked. Default: today.")
    end_reason = serializers.ChoiceField(
        LeaveReason.values, required=False, help_text="Default: ExcludedByAgency."
    )
    by_agreement = serializers.BooleanField(required=False, help_text="In place of `endReason`.")
    note = Note(allow_blank=True, required=False, help_text="For the audit log.")


class CardMatch(Input):
    agent_user_id = Id()


class CardFilter(Search):
    on = Day(required=False, help_text="Only those who worked on this day, in that day's offices.")
    office_id = Id(required=False)


class StaffCard(shapes.Card):
    membership_id = serializers.UUIDField(allow_null=True)
    user_id = serializers.UUIDField(
        source="owner_id", allow_null=True, help_text="The agent's account, or the manager's."
    )
    email = serializers.CharField()
    left_because = serializers.CharField()
    do_not_rehire = serializers.BooleanField()
    metadata = Metadata()
    first_day = serializers.DateField(
        allow_null=True,
        help_text="`startedOn`, or else the day that it was made, but never after `lastDay`.",
    )
    last_day = serializers.DateField(
        allow_null=True, help_text="`endedOn`, or else the day of the exit, once it is made."
    )
    by_name_only = serializers.BooleanField(
        source="is_by_name_only", help_text="They have since left the caller's offices."
    )

    def to_representation(self, instance: Any) -> dict[str, Any]:
        days = (None, None) if instance.is_by_name_only else instance.days(self.context["zone"])
        instance.first_day, instance.last_day = days
        return super().to_representation(instance)


class CardItem(exits.Item):
    membership_id = serializers.UUIDField(source="card.membership_id", allow_null=True)
    agent_user_id = serializers.UUIDField(source="card.agent_user_id", allow_null=True)


class CardReceipt(exits.Exit):
    items = CardItem(many=True)


class Span(Input):
    until = Day(help_text="Included, as the first day is.")
    office_id = Id(required=False)

    def implied_fields(self) -> dict[str, serializers.Field]:
        return {"from": Day()}

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if attrs["from"] > attrs["until"]:
            message = _("This date is before the first one. Swap them.")
            raise serializers.ValidationError({"until": [message]})
        return attrs


class EarlyLoss(Output):
    of = serializers.IntegerField(
        source="old_enough", help_text="First days, 90 or more days past."
    )
    left = serializers.IntegerField(source="lost_early", help_text="Less than 90 days later.")


class ReasonCount(Output):
    name = serializers.CharField()
    count = serializers.IntegerField()

    def to_representation(self, instance: tuple[str, int]) -> dict[str, Any]:
        return dict(zip(self.fields, instance, strict=True))


class Turnover(Output):
    joined = serializers.IntegerField(help_text="First days in the span.")
    left = serializers.IntegerField(help_text="Last days in it, scheduled ones too.")
    mean_headcount = serializers.FloatField()
    turnover = serializers.FloatField(help_text="`left` over `meanHeadcount`, or 0 with nobody.")
    lost_within90_days = EarlyLoss(source="*")
    reasons = ReasonCount(many=True, help_text="Commonest first. An exit with none is left out.")


_NOT_OPEN = [errors.CardEnded, errors.CardHasAccount]


class CardsViewSet(ApiViewSet):
    def _card(self, card_id: UUID) -> queries.CardRow:
        return queries.one(queries.cards(self.rights).filter(id=card_id))

    def _answer(self, card: models.Card, status: int = 200) -> Response:
        context = {**shapes.FOR_MANAGER, "zone": card.company.zone}
        return Response(StaffCard(card, context=context).data, status)

    @endpoint({200: page_of(StaffCard)}, needs=VIEW_OFFICE, query=CardFilter)
    def cards(self, company_id: UUID, query: Data) -> Response:
        """The agency's cards, past ones too, latest first day first.

        Those that were entered by mistake, or whose exit was undone, are left out.
        """
        zone, office_id = queries.company(company_id).zone, query.get("office_id")
        if "on" in query:
            found = queries.Timeline(self.rights.within(office_id), zone).on(query["on"])
            found = queries.search_then(self.rights, found, query["search"])
        else:
            matching = queries.matching_card(company_id, query["search"])
            found = queries.counted_cards(self.rights).filter(matching)
            found = found.filter(office=office_id) if office_id else found
        return paginate(
            self.request,
            query,
            found,
            StaffCard,
            by="-listed_from",
            prepare=partial(queries.keep_as_seen, self.rights),
            context={**shapes.FOR_MANAGER, "zone": zone},
        )

    @endpoint(
        {201: StaffCard},
        needs=MANAGE_OFFICE,
        body=StaffCardChange,
        refusals=[errors.CompanySuspended, errors.TypeMismatch],
    )
    def add(self, company_id: UUID, body: Data) -> Response:
        """Add someone who has no membership. It gives no right, and nobody is texted."""
        return self._answer(staff.add_card(actor=self.actor, company_id=company_id, **body), 201)

    @endpoint({200: StaffCard}, needs=VIEW_OFFICE)
    def card(self, company_id: UUID, card_id: UUID) -> Response:
        """One card."""
        return self._answer(self._card(card_id))

    @endpoint({200: StaffCard}, needs=MANAGE_OFFICE, body=StaffCardChange)
    def change(self, body: Data, **ids: Any) -> Response:
        """Correct a card. Writing another office is a transfer."""
        return self._answer(cards.change_card(actor=self.actor, **ids, **body))

    @endpoint(
        {201: SentInvitation, 200: SentInvitation},
        needs=MANAGE_OFFICE,
        refusals=[errors.AlreadyInAgency, errors.CardEnded, errors.CompanySuspended],
    )
    def invite(self, **ids: UUID) -> Response:
        """Text the card's number (201), or get its pending invitation (200).

        Whoever accepts becomes an agent, and takes the card with its history.
        """
        invited = staff.invite_card(actor=self.actor, **ids)
        return sent_response(invited.invitation, 201 if invited.is_new else 200)

    @endpoint({200: StaffCard}, needs=MANAGE_OFFICE, body=CardEnd, refusals=_NOT_OPEN)
    def end(self, body: Data, **ids: Any) -> Response:
        """Record the exit of someone who has neither a membership nor a manager's role."""
        if body.pop("by_agreement", False):
            body["end_reason"] = ExitGround.AGREED
        return self._answer(staff.end_card(actor=self.actor, **ids, **body))

    @endpoint({200: StaffCard}, needs=MANAGE_OFFICE, refusals=[errors.CompanySuspended])
    def reopen(self, **ids: UUID) -> Response:
        """Undo the exit of someone who had neither a membership nor a manager's role.

        This is possible for 30 days.
        """
        return self._answer(staff.reopen_card(actor=self.actor, **ids))

    @endpoint(
        {200: StaffCard},
        needs=MANAGE_OFFICE,
        body=CardMatch,
        refusals=[*_NOT_OPEN, errors.MembershipNotActive],
    )
    def match(self, body: Data, **ids: Any) -> Response:
        """Confirm that a card with no account is that of an agent who joined in another way.

        Their membership takes it, and its own card is merged into it and deleted.
        """
        return self._answer(matching.match_card(actor=self.actor, **ids, **body))

    @endpoint(
        {200: StaffCard},
        needs=MANAGE_OFFICE,
        body=shapes.Successors,
        refusals=[errors.HasActiveProcesses, errors.LastAgencyHead],
    )
    def take_back(self, body: Data, **ids: Any) -> Response:
        """Say that the wrong person took this card.

        Their membership ends, on a card that is marked as a mistake. This one goes on, with no
        phone.
        """
        return self._answer(matching.take_card_back(actor=self.actor, **ids, **body))

    @endpoint({200: page_of(CardItem)}, needs=VIEW_OFFICE, query=Paged)
    def items(self, company_id: UUID, card_id: UUID, query: Data) -> Response:
        """The things that the card's owner was given, in the order in which they were listed."""
        return paginate(
            self.request, query, self._card(card_id).items.all(), CardItem, by="position"
        )

    @endpoint({201: CardItem}, needs=MANAGE_OFFICE, body=exits.NewItem)
    def add_item(self, body: Data, **ids: Any) -> Response:
        """List a thing on a card."""
        return Response(CardItem(items.add_item(actor=self.actor, **ids, **body)).data, 201)

    @endpoint({200: CardItem}, needs=MANAGE_OFFICE, body=exits.ItemChange)
    def change_item(self, body: Data, **ids: Any) -> Response:
        """Rename a thing, or mark it as returned or written off."""
        return Response(CardItem(items.change_item(actor=self.actor, **ids, **body)).data)

    @endpoint({204: None}, needs=MANAGE_OFFICE)
    def delete_item(self, **ids: Any) -> Response:
        """Delete a thing that is yet to be given, or was listed within a day.

        One that has since become due, or been settled, cannot be deleted.
        """
        items.delete_item(actor=self.actor, **ids)
        return Response(status=204)

    @endpoint({200: CardReceipt}, needs=VIEW_OFFICE)
    def exit(self, company_id: UUID, card_id: UUID) -> Response:
        """The receipt of an exit that has been made or is scheduled."""
        card = self._card(card_id)
        if not (card.listed_until or card.leaves_at):
            raise errors.NotFound(_("This person has not left, and no exit is scheduled."))
        receipt = queries.receipts([card], in_detail=self.actor.is_operator)[card.id]
        return Response(CardReceipt(receipt).data)

    @endpoint({200: Turnover}, needs=VIEW_OFFICE, query=Span)
    def turnover(self, company_id: UUID, query: Data) -> Response:
        """Who came and went over a span of days, in the agency's time zone."""
        rights, zone = self.rights.within(query.get("office_id")), queries.company(company_id).zone
        figures = queries.Turnover(rights, zone, query["from"], query["until"]).total()
        return Response(Turnover(figures).data)
