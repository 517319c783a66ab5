"""The things that an agent was given, and an exit's receipt."""

from typing import Any
from uuid import UUID

from django.utils.translation import gettext as _
from rest_framework import serializers
from rest_framework.response import Response

from memberships import errors, models, queries
from memberships.access import MANAGE_MANAGERS, MANAGE_OFFICE, VIEW_OFFICE
from memberships.api.base import ApiViewSet, Data, endpoint
from memberships.api.fields import Input, Output, Text
from memberships.api.pages import Paged, page_of, paginate
from memberships.auth.permissions import CONFIRMER
from memberships.events import receipts
from memberships.operations import items
from memberships.operations.receipt_lines import dismiss_line
from memberships.vocabulary import MAX_ITEM_LENGTH, ItemStatus


class ItemChange(Input):
    name = Text(max_length=MAX_ITEM_LENGTH, required=False)
    status = serializers.ChoiceField(
        ItemStatus.values, required=False, help_text="For a leaver, ToGive and Issued become Due."
    )


class NewItem(ItemChange):
    name = Text(max_length=MAX_ITEM_LENGTH)


class Item(Output):
    id = serializers.UUIDField()
    card_id = serializers.UUIDField()
    membership_id = serializers.UUIDField(source="card.membership_id")
    agent_user_id = serializers.UUIDField(source="card.agent_user_id")
    name = serializers.CharField(help_text="Empty once its holder has been erased.")
    status = serializers.ChoiceField(ItemStatus.values)
    due_since = serializers.DateTimeField(allow_null=True)
    closed_at = serializers.DateTimeField(allow_null=True)


class NeverTold(Output):
    line_id = serializers.IntegerField(source="id")
    since = serializers.DateTimeField(source="never_told_at")
    dismissed_at = serializers.DateTimeField(source="released_at", allow_null=True)


class ExitSystem(Output):
    name = serializers.CharField()
    confirmed_at = serializers.DateTimeField(allow_null=True)
    never_told = NeverTold(
        required=False,
        help_text="Only for a system that is off, or has refused the event.",
    )

    def to_representation(self, instance: Any) -> Data:
        shown = super().to_representation(instance)
        return {name: value for name, value in shown.items() if value or name != "neverTold"}


class ExitAccount(Output):
    id = serializers.UUIDField()
    system_name = serializers.CharField()
    login = serializers.CharField(help_text="Empty if it is not known, or has been erased.")
    closed_at = serializers.DateTimeField(allow_null=True)
    checked = serializers.BooleanField(help_text="False while it is closed only by someone's word.")


class ExitHandover(Output):
    id = serializers.UUIDField()
    system_name = serializers.CharField()
    settled = serializers.BooleanField(source="is_settled")
    leads = serializers.IntegerField(help_text="Like the next three: how many have been moved.")
    deals = serializers.IntegerField()
    contacts = serializers.IntegerField()
    companies = serializers.IntegerField()
    given_back = serializers.IntegerField()


class Exit(Output):
    closed = serializers.BooleanField(source="is_closed")
    systems = ExitSystem(many=True)
    accounts = ExitAccount(many=True)
    handovers = ExitHandover(many=True)
    items = Item(many=True)


class ExitsViewSet(ApiViewSet):
    def _period(self, membership_id: UUID) -> queries.MembershipRow:
        return queries.one(queries.roster(self.rights).filter(id=membership_id))

    @endpoint({200: page_of(Item)}, needs=VIEW_OFFICE, query=Paged)
    def items(self, company_id: UUID, membership_id: UUID, query: Data) -> Response:
        """The things that an agent was given, in the order in which they were listed."""
        listed = self._period(membership_id).card.items.all()
        return paginate(self.request, query, listed, Item, by="position")

    @endpoint({201: Item}, needs=MANAGE_OFFICE, body=NewItem)
    def add_item(self, company_id: UUID, membership_id: UUID, body: Data) -> Response:
        """List a thing on an agent's card."""
        item = items.add_item(
            actor=self.actor, company_id=company_id, membership_id=membership_id, **body
        )
        return Response(Item(item).data, 201)

    @endpoint({200: Item}, needs=MANAGE_OFFICE, body=ItemChange)
    def change_item(
        self, company_id: UUID, membership_id: UUID, item_id: UUID, body: Data
    ) -> Response:
        """Rename a thing, or mark it as returned or written off."""
        ids: Data = {"company_id": company_id, "membership_id": membership_id, "item_id": item_id}
        return Response(Item(items.change_item(actor=self.actor, **ids, **body)).data)

    @endpoint({204: None}, needs=MANAGE_OFFICE)
    def delete_item(self, **ids: Any) -> Response:
        """Delete a thing that is yet to be given, or was listed within a day.

        One that has since become due, or been settled, cannot be deleted.
        """
        items.delete_item(actor=self.actor, **ids)
        return Response(status=204)

    @endpoint({200: Exit}, needs=VIEW_OFFICE)
    def exit(self, company_id: UUID, membership_id: UUID) -> Response:
        """The receipt of an exit that has been made or is scheduled.

        An operator sees each of the platform's systems. Anyone else sees them as one.
        """
        period = self._period(membership_id)
        if not (period.left_at or period.leaves_at):
            raise errors.NotFound(_("This agent has not left, and no exit is scheduled."))
        receipt = queries.receipts([period.card], in_detail=self.actor.is_operator)[period.card.id]
        return Response(Exit(receipt).data)

    @endpoint({204: None}, needs=MANAGE_MANAGERS)
    def dismiss(self, **ids: Any) -> Response:
        """Dismiss the receipt line of a system that was never told, so that the exit can close.

        A key cannot do this. Only an operator can dismiss the line of a platform's system.
        """
        dismiss_line(actor=self.actor, **ids)
        return Response(status=204)

    @endpoint({204: None}, needs=CONFIRMER, refusals=[errors.InvalidMembershipState])
    def confirm(self, membership_id: UUID) -> Response:
        """Say that the calling service has shut a leaver out. Repeating it changes nothing."""
        if not queries.one(models.Membership.objects.filter(id=membership_id)).left_at:
            raise errors.InvalidMembershipState(_("This membership has not ended."))
        receipts.confirm(self.actor.confirms_as, [membership_id])
        return Response(status=204)
