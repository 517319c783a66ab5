from dataclasses import replace
from typing import Any
from uuid import UUID

from rest_framework import serializers
from rest_framework.response import Response

from memberships import audit, errors, queries
from memberships.access import MANAGE_MANAGERS, MANAGE_OFFICE, MEMBER, VIEW_OFFICE, VIEW_USERS
from memberships.api.base import ApiViewSet, Data, endpoint
from memberships.api.fields import Id, Input, Moment, Note, Output, Text
from memberships.api.pages import Paged, page_of, paginate, position
from memberships.api.shapes import (
    FOR_MANAGER,
    CarriedCard,
    Membership,
    Pause,
    Successors,
    WhyLeft,
    membership_response,
    office_ids_field,
)
from memberships.auth.permissions import SOURCE
from memberships.operations import managers, mirror, terminate
from memberships.vocabulary import MANAGER_ROLES, MembershipStatus


class Search(Paged):
    search = Text(max_length=100, allow_blank=True, default="")


class MirroredAgent(Input):
    card = CarriedCard(required=False)
    rejoin = serializers.BooleanField(required=False, help_text="They are back after an exit.")
    since = Moment(required=False, help_text="When a new membership began. Default: now.")
    card_id = Id(required=False, help_text="An open card with no account, which is theirs.")


class RosterFilter(Search):
    status = serializers.ChoiceField(MembershipStatus.values, required=False)
    as_of = Moment(required=False, help_text="Only the memberships that covered this moment.")
    office_id = Id(required=False, help_text="With asOf, the office of that moment.")


class AuditFilter(Paged):
    action = serializers.ChoiceField(audit.Action.values, required=False)
    actor_id = Id(required=False)
    subject_id = Id(required=False)
    since = Moment(required=False)
    until = Moment(required=False, help_text="Exclusive.")


class Termination(Successors, WhyLeft):
    effective_at = Moment(required=False, allow_null=True, help_text="Default: now.")
    note = Note(allow_blank=True, required=False)
    by_agreement = serializers.BooleanField(
        required=False, help_text="They are then told in neutral words."
    )


class Successor(Input):
    successor_agent_user_id = Id(source="successor_id", required=False)


class Appointment(Input):
    office_ids = office_ids_field()
    role = serializers.ChoiceField(list(map(str, MANAGER_ROLES)))
    rejoin = serializers.BooleanField(
        required=False, help_text="For a source key: they are back after a removal or an exit."
    )


class Colleague(Output):
    id = serializers.UUIDField()
    full_name = serializers.CharField()

    def to_representation(self, instance: Any) -> dict[str, Any]:
        return {
            "id": str(instance.id),
            "fullName": getattr(instance, "known_name", instance.full_name),
        }


class Manager(Output):
    user_id = serializers.UUIDField()
    full_name = serializers.CharField(source="known_name")
    role = serializers.ChoiceField(list(map(str, MANAGER_ROLES)))
    office_ids = serializers.ListField(child=serializers.UUIDField())
    pause = Pause(allow_null=True)


class AuditEntry(Output):
    id = serializers.IntegerField()
    at = serializers.DateTimeField()
    action = serializers.CharField()
    actor_id = serializers.UUIDField(allow_null=True, help_text="Null for the platform itself.")
    actor = Colleague(source="known_actor", allow_null=True)
    subject_id = serializers.UUIDField(allow_null=True)
    subject = Colleague(source="known_subject", allow_null=True)
    details = serializers.DictField(source="data")
    text = serializers.CharField()


def _show_office_then(rows: list[Any]) -> None:
    """In a list with `asOf`, give each card the office that it had at that moment."""
    dated = [row for row in rows if hasattr(row, "office_then")]
    names = queries.office_names(row.office_then for row in dated)
    for row in dated:
        row.card.office_id, row.card.office_name = row.office_then, names.get(row.office_then, "")


_HELD_BACK = [errors.HasActiveProcesses, errors.LastAgencyHead]


class TeamViewSet(ApiViewSet):
    @endpoint({200: page_of(Membership)}, needs=VIEW_OFFICE, query=RosterFilter)
    def roster(self, company_id: UUID, query: Data) -> Response:
        """The agency's memberships, past ones too, newest first."""
        filters = {
            name: query[name]
            for name in ("status", "search", "as_of", "office_id")
            if name in query
        }
        found = queries.roster(self.rights, **filters)
        return paginate(
            self.request,
            query,
            found,
            Membership,
            by="-joined_at",
            context=FOR_MANAGER,
            prepare=_show_office_then,
        )

    @endpoint({200: Membership}, needs=VIEW_OFFICE)
    def agent(self, company_id: UUID, agent_user_id: UUID) -> Response:
        """An agent's latest membership of the agency, with its ETag."""
        return membership_response(
            queries.latest_membership(self.rights, agent_user_id), context=FOR_MANAGER
        )

    @endpoint(
        {201: Membership, 200: Membership},
        needs=SOURCE,
        body=MirroredAgent,
        refusals=[
            errors.HasLeft,
            errors.CompanySuspended,
            errors.RestoreUnconfirmed,
            errors.TypeMismatch,
        ],
    )
    def put_agent(self, body: Data, **ids: Any) -> Response:
        """Make a user an agent of the agency, with no invitation (201).

        If they are one already (200), only their card is written.
        """
        membership, is_new = mirror.put_agent(actor=self.actor, **ids, **body)
        return membership_response(membership, 201 if is_new else 200, context=FOR_MANAGER)

    @endpoint({200: page_of(Colleague)}, needs=MEMBER, query=Search)
    def colleagues(self, company_id: UUID, query: Data) -> Response:
        """Who can be a successor or a co-agent."""
        after = position(self.request, query)
        found = queries.first_colleagues(self.rights, query["search"], query["limit"] + 1, after)
        return paginate(self.request, query, found, Colleague, by="known_order")

    @endpoint(
        {200: Membership, 202: Membership},
        needs=MANAGE_OFFICE,
        body=Termination,
        refusals=[errors.MembershipNotActive, errors.TerminationAlreadyScheduled, *_HELD_BACK],
        if_match=True,
    )
    def terminate(self, company_id: UUID, agent_user_id: UUID, body: Data) -> Response:
        """Terminate a membership now (200), or schedule its end (202)."""
        membership = terminate.terminate_membership(
            actor=self.actor,
            company_id=company_id,
            agent_user_id=agent_user_id,
            etags=self.etags,
            **body,
        )
        return membership_response(
            membership, 200 if membership.left_at else 202, context=FOR_MANAGER
        )

    @endpoint(
        {204: None}, needs=MANAGE_OFFICE, refusals=[errors.MembershipNotActive], if_match=True
    )
    def cancel_termination(self, company_id: UUID, agent_user_id: UUID) -> Response:
        """Cancel a scheduled termination."""
        terminate.cancel_termination(
            actor=self.actor, company_id=company_id, agent_user_id=agent_user_id, etags=self.etags
        )
        return Response(status=204)

    @endpoint(
        {200: Membership},
        needs=MANAGE_OFFICE,
        body=Successors,
        refusals=[errors.MembershipNotActive, errors.HasActiveProcesses],
        if_match=True,
    )
    def name_successors(self, company_id: UUID, agent_user_id: UUID, body: Data) -> Response:
        """Name who takes the work at an agent's notice or scheduled termination."""
        membership = terminate.name_successors(
            actor=self.actor,
            company_id=company_id,
            agent_user_id=agent_user_id,
            etags=self.etags,
            **body,
        )
        return membership_response(membership, context=FOR_MANAGER)

    @endpoint({200: page_of(Manager)}, needs=VIEW_USERS, query=Paged)
    def managers(self, company_id: UUID, query: Data) -> Response:
        """The agency's managers."""
        return paginate(self.request, query, queries.managers(self.rights), Manager, by="id")

    @endpoint(
        {200: Manager},
        needs=MANAGE_MANAGERS,
        body=Appointment,
        refusals=[
            errors.LastAgencyHead,
            errors.CompanyClosed,
            errors.CompanySuspended,
            errors.HasLeft,
            errors.RestoreUnconfirmed,
        ],
    )
    def appoint_manager(self, company_id: UUID, user_id: UUID, body: Data) -> Response:
        """Appoint a manager, or change their role.

        A head may appoint only the agency's own people; the platform operator, anyone.
        Appointing a head reopens an agency that is closed.
        """
        managers.appoint_manager(actor=self.actor, company_id=company_id, user_id=user_id, **body)
        return Response(
            Manager(queries.one(queries.managers(self.rights).filter(user=user_id))).data
        )

    @endpoint(
        {204: None}, needs=MANAGE_MANAGERS, body=Successors, query=Successor, refusals=_HELD_BACK
    )
    def remove_manager(self, company_id: UUID, user_id: UUID, body: Data, query: Data) -> Response:
        """Remove a manager.

        One who is also an agent stays an agent. Anyone else's live work needs a successor,
        named in the query or in a body like that of a termination.
        """
        managers.remove_manager(
            actor=self.actor,
            company_id=company_id,
            user_id=user_id,
            handover=replace(body["handover"], **query),
        )
        return Response(status=204)

    @endpoint({200: page_of(AuditEntry)}, needs=VIEW_OFFICE, query=AuditFilter)
    def audit_log(self, company_id: UUID, query: Data) -> Response:
        """What has happened in the agency, newest first."""
        filters = {name: query[name] for name in query if name not in ("limit", "cursor")}
        entries = queries.audit_log(self.rights, **filters)
        return paginate(
            self.request, query, entries, AuditEntry, by="-at", prepare=queries.add_audit_texts
        )
