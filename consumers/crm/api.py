from uuid import UUID

from django.urls import URLPattern
from rest_framework import serializers
from rest_framework.response import Response

from consumers.crm import models, operations, queries
from consumers.crm.errors import ProcessClosed
from consumers.crm.models import ParticipantRole, ProcessStatus, TaskType
from memberships import access
from memberships.api.base import ApiViewSet, Data, endpoint, route
from memberships.api.fields import Id, Input, Moment, Money, Output, Text
from memberships.api.pages import Paged, page_of, paginate
from memberships.auth.permissions import ACTOR
from memberships.errors import NotFound
from memberships.vocabulary import ProcessKind


class InAgency(Input):
    company_id = Id(required=False, help_text="Default: the selected agency.")


class PagedInAgency(InAgency, Paged):
    pass


class NewProcess(Input):
    title = Text(max_length=200)


class Assignment(Input):
    agent_user_id = Id(source="user_id")


class OptionalAssignment(Input):
    agent_user_id = Id(source="user_id", allow_null=True, help_text="Null removes the holder.")


class NewParticipant(Assignment):
    role = serializers.ChoiceField([r for r in ParticipantRole.values if r != "Executor"])


class NewTask(Input):
    type = serializers.ChoiceField(TaskType.values, source="task_type")
    due_at = Moment()
    assignee_user_id = Id(source="assignee_id")


class Closing(Input):
    outcome = serializers.ChoiceField([ProcessStatus.WON.value, ProcessStatus.LOST.value])
    commission = Money(min_value=0, allow_null=True, default=None)


class Participant(Output):
    agent_user_id = serializers.UUIDField()
    role = serializers.ChoiceField(ParticipantRole.values)
    removed_at = serializers.DateTimeField(allow_null=True)


class Process(Output):
    id = serializers.UUIDField()
    kind = serializers.ChoiceField(ProcessKind.values)
    title = serializers.CharField()
    status = serializers.ChoiceField(ProcessStatus.values)
    executor_agent_user_id = serializers.UUIDField(source="executor_id")
    origin_agency_company_id = serializers.UUIDField()
    origin_agent_user_id = serializers.UUIDField()
    needs_reassignment = serializers.BooleanField(
        source="is_to_reassign", help_text="It fell to a head, or its Executor has no access."
    )
    commission = Money(allow_null=True)
    created_at = serializers.DateTimeField()
    closed_at = serializers.DateTimeField(allow_null=True)
    participants = Participant(many=True)


class Task(Output):
    id = serializers.UUIDField()
    type = serializers.ChoiceField(TaskType.values)
    due_at = serializers.DateTimeField()
    assignee_user_id = serializers.UUIDField()
    completed_at = serializers.DateTimeField(allow_null=True)


class Statistics(Output):
    leads = serializers.IntegerField()
    deals = serializers.IntegerField()
    deals_won = serializers.IntegerField()
    fixations = serializers.IntegerField()


def _change(body: type[Input], status: int = 200, answer: type[Output] = Process):  # type: ignore[no-untyped-def]
    return endpoint(
        {status: answer}, needs=ACTOR, body=body, query=InAgency, refusals=[ProcessClosed]
    )


class ProcessViewSet(ApiViewSet):
    kind: ProcessKind

    @endpoint({200: page_of(Process)}, needs=ACTOR, query=PagedInAgency)
    def visible(self, query: Data) -> Response:
        """List the work in which the caller has a part or an open task. A manager sees all."""
        found = queries.visible(self.actor, self._agency(query), self.kind)
        return paginate(self.request, query, found, Process, by="-created_at")

    @endpoint({201: Process}, body=NewProcess, query=InAgency)
    def open(self, body: Data, query: Data) -> Response:
        """Create a lead, deal or fixation, with the caller as its Executor."""
        process = operations.create_process(
            actor=self.actor, company_id=self._agency(query), kind=self.kind, **body
        )
        return self._answer(process, 201)

    @endpoint({200: Process}, needs=ACTOR, query=InAgency)
    def one(self, process_id: UUID, query: Data) -> Response:
        """Get a lead, deal or fixation, with its past and present participants."""
        return Response(Process(self._find(process_id, query)).data)

    @_change(Assignment)
    def assign_executor(self, process_id: UUID, body: Data, query: Data) -> Response:
        """Replace the Executor."""
        seen = self._find(process_id, query)
        operations.assign_executor(actor=self.actor, seen=seen, **body)
        return self._answer(seen)

    @_change(OptionalAssignment)
    def assign_responsible(self, process_id: UUID, body: Data, query: Data) -> Response:
        """Replace or remove the Responsible."""
        seen = self._find(process_id, query)
        operations.assign_role(
            actor=self.actor, seen=seen, role=ParticipantRole.RESPONSIBLE, **body
        )
        return self._answer(seen)

    @_change(NewParticipant, 201)
    def add_participant(self, process_id: UUID, body: Data, query: Data) -> Response:
        """Add a participant."""
        seen = self._find(process_id, query)
        operations.assign_role(actor=self.actor, seen=seen, **body)
        return self._answer(seen, 201)

    @_change(Closing)
    def close(self, process_id: UUID, body: Data, query: Data) -> Response:
        """Close a lead, deal or fixation. A won deal's commission accrues to its Executor."""
        seen = self._find(process_id, query)
        operations.close_process(actor=self.actor, seen=seen, **body)
        return self._answer(seen)

    @endpoint({200: page_of(Task)}, needs=ACTOR, query=PagedInAgency)
    def tasks(self, process_id: UUID, query: Data) -> Response:
        """List the tasks of a lead, deal or fixation, soonest first."""
        tasks = self._find(process_id, query).tasks.all()
        return paginate(self.request, query, tasks, Task, by="due_at")

    @_change(NewTask, 201, Task)
    def add_task(self, process_id: UUID, body: Data, query: Data) -> Response:
        """Add a task."""
        task = operations.add_task(actor=self.actor, seen=self._find(process_id, query), **body)
        return Response(Task(task).data, 201)

    @endpoint({200: Task}, needs=ACTOR, query=InAgency, refusals=[ProcessClosed])
    def complete_task(self, process_id: UUID, task_id: UUID, query: Data) -> Response:
        """Complete a task. It then stays with its assignee, whatever becomes of them."""
        seen = self._find(process_id, query)
        task = operations.complete_task(actor=self.actor, seen=seen, task_id=task_id)
        return Response(Task(task).data)

    def _agency(self, query: Data) -> UUID:
        return access.working_agency(self.account, query.get("company_id"))

    def _find(self, process_id: UUID, query: Data) -> models.Process:
        """Return the process if the caller may see it, or raise NotFound.

        The agency defaults to the process's own, so the caller need not have one selected.
        """
        origin = models.Process.objects.filter(id=process_id).values_list(
            "origin_agency_company_id"
        )
        for (company_id,) in origin:
            visible = queries.visible(self.actor, query.get("company_id", company_id), self.kind)
            if process := visible.filter(id=process_id).first():
                return process
        raise NotFound

    def _answer(self, changed: models.Process, status: int = 200) -> Response:
        return Response(Process(queries.read_again(changed)).data, status)


class StatisticsViewSet(ApiViewSet):
    @endpoint({200: Statistics}, query=InAgency)
    def own(self) -> Response:
        """The caller's totals across every agency, past ones too."""
        return Response(Statistics(queries.statistics(self.actor.id)).data)


def _routes(kind: ProcessKind) -> list[URLPattern]:
    views = type(f"{kind.value}sViewSet", (ProcessViewSet,), {"kind": kind})
    every = f"agent/crm/{kind.value.lower()}s"
    one = f"{every}/<id:process_id>"
    return [
        route(every, views, get="visible", post="open"),
        route(one, views, get="one"),
        route(f"{one}/executor", views, put="assign_executor"),
        route(f"{one}/responsible", views, put="assign_responsible"),
        route(f"{one}/participants", views, post="add_participant"),
        route(f"{one}/close", views, post="close"),
        route(f"{one}/tasks", views, get="tasks", post="add_task"),
        route(f"{one}/tasks/<id:task_id>/complete", views, post="complete_task"),
    ]


urlpatterns = [
    *(pattern for kind in ProcessKind for pattern in _routes(kind)),
    route("agent/crm/statistics", StatisticsViewSet, get="own"),
]
