from collections.abc import Sequence
from typing import Any
from uuid import UUID

from django.utils.translation import gettext as _
from rest_framework import parsers, serializers
from rest_framework.response import Response

from consumers.systems import queries, user_lists
from consumers.systems.operations import accounts, checks, connections, handovers, systems
from consumers.systems.vocabulary import (
    MAX_LOGIN_LENGTH,
    MAX_NAME_LENGTH,
    MAX_SECRET_LENGTH,
    MAX_URL_LENGTH,
    Finding,
    Kind,
)
from memberships import queries as identity
from memberships.access import MANAGE_OFFICE, MANAGE_USERS, VIEW_OFFICE
from memberships.api.base import ApiViewSet, Data, endpoint, route
from memberships.api.fields import Id, Input, Output, Text
from memberships.api.pages import Paged, page_of, paginate
from memberships.api.shapes import MAX_SUCCESSORS
from memberships.errors import ValidationFailed
from memberships.operations.shared.atomic import operation
from memberships.spreadsheets.reading import unreadable


class SystemChange(Input):
    name = Text(max_length=MAX_NAME_LENGTH, required=False)
    kind = serializers.ChoiceField(Kind.values, required=False, help_text="Manual disconnects.")
    url = Text(
        max_length=MAX_URL_LENGTH,
        required=False,
        allow_blank=True,
        help_text="For Yandex360, the organisation's ID. Bitrix24's webhook goes in `secret`.",
    )
    secret = serializers.CharField(
        max_length=MAX_SECRET_LENGTH, required=False, help_text="A new address needs it again."
    )
    client_id = Text(
        max_length=MAX_LOGIN_LENGTH,
        required=False,
        allow_blank=True,
        help_text="For SCIM. With `tokenUrl`, it makes `secret` an OAuth client's.",
    )
    token_url = Text(max_length=MAX_URL_LENGTH, required=False, allow_blank=True)
    owner_user_id = Id(required=False, source="owner_id", help_text="A head or an administrator.")
    closes = serializers.BooleanField(required=False, help_text="PIN closes leavers' accounts.")
    usual = serializers.BooleanField(required=False, help_text="Each newcomer needs an account.")


class NewSystem(SystemChange):
    name = Text(max_length=MAX_NAME_LENGTH)


class OutsideSystem(Output):
    id = serializers.UUIDField()
    name = serializers.CharField()
    kind = serializers.ChoiceField(Kind.values)
    url = serializers.CharField()
    owner_user_id = serializers.UUIDField(source="owner_id")
    closes = serializers.BooleanField()
    usual = serializers.BooleanField(source="is_usual")
    checked_at = serializers.DateTimeField(allow_null=True)
    problem = serializers.CharField(allow_null=True)
    missing_rights = serializers.ListField(child=serializers.CharField())


class ListOfUsers(Input):
    file = serializers.FileField(
        allow_empty_file=True, required=False, help_text="For a Manual one."
    )


class AccountChange(Input):
    login = Text(max_length=MAX_LOGIN_LENGTH, required=False)
    card_id = Id(required=False, allow_null=True)
    ignored = serializers.BooleanField(required=False, help_text="It is no employee's.")


class AccountUpdate(AccountChange):
    kept = serializers.BooleanField(required=False, help_text="Only a person may close it.")


class NewAccount(AccountChange):
    system_id = Id()
    login = Text(max_length=MAX_LOGIN_LENGTH)


class AccountFilter(Paged):
    finding = serializers.ChoiceField(Finding.values, required=False)
    system_id = Id(required=False)
    card_id = Id(required=False)


class OutsideAccount(Output):
    id = serializers.UUIDField()
    system_id = serializers.UUIDField()
    login = serializers.CharField(help_text="Empty if it is not known, or has been erased.")
    name = serializers.CharField(help_text="As the system has it.")
    card_id = serializers.UUIDField(allow_null=True)
    ignored = serializers.BooleanField(source="is_ignored")
    kept = serializers.BooleanField(source="is_kept")
    finding = serializers.ChoiceField(Finding.values)
    closed_at = serializers.DateTimeField(allow_null=True)
    checked = serializers.BooleanField(source="is_checked", help_text="Its closing was read back.")


class HandoverChange(Input):
    successor_agent_user_ids = serializers.ListField(
        child=Id(), max_length=MAX_SUCCESSORS, required=False, help_text="They share what is left."
    )
    stopped = serializers.BooleanField(required=False)


class ClientHandover(Output):
    id = serializers.UUIDField()
    card_id = serializers.UUIDField()
    successor_agent_user_ids = serializers.ListField(
        child=serializers.UUIDField(), source="successor_ids"
    )
    stopped = serializers.BooleanField(source="is_stopped")


class SystemsViewSet(ApiViewSet):
    @endpoint({200: page_of(OutsideSystem)}, needs=VIEW_OFFICE, query=Paged)
    def systems(self, company_id: UUID, query: Data) -> Response:
        """List the agency's other systems."""
        return paginate(self.request, query, queries.systems(self.rights), OutsideSystem, by="name")

    @endpoint({201: OutsideSystem}, needs=MANAGE_USERS, body=NewSystem)
    def add(self, company_id: UUID, body: Data) -> Response:
        """Add a system where the agency's people have accounts."""
        added = systems.add_system(actor=self.actor, company_id=company_id, **body)
        return Response(OutsideSystem(added).data, 201)

    @endpoint({200: OutsideSystem}, needs=VIEW_OFFICE)
    def system(self, company_id: UUID, system_id: UUID) -> Response:
        """Read a system."""
        return Response(
            OutsideSystem(identity.one(queries.systems(self.rights).filter(id=system_id))).data
        )

    @endpoint({200: OutsideSystem}, needs=MANAGE_USERS, body=SystemChange)
    def change(self, body: Data, **ids: Any) -> Response:
        """Change a system. Only a head who is a person can connect it, or change its address."""
        return Response(OutsideSystem(systems.change_system(actor=self.actor, **ids, **body)).data)

    @endpoint({204: None}, needs=MANAGE_USERS)
    def delete_system(self, **ids: Any) -> Response:
        """Delete a system, with all that PIN knows of its accounts."""
        systems.delete_system(actor=self.actor, **ids)
        return Response(status=204)

    @endpoint({200: ClientHandover}, needs=MANAGE_OFFICE, body=HandoverChange)
    def change_handover(self, body: Data, **ids: Any) -> Response:
        """Choose who takes a leaver's clients in a connected CRM, or stop or resume that."""
        if not body:
            raise ValidationFailed(_("Name the successors, or say whether it is stopped."))
        with operation():
            if "successor_agent_user_ids" in body:
                named = body["successor_agent_user_ids"]
                handover = handovers.name_successors(actor=self.actor, **ids, successor_ids=named)
            if "stopped" in body:
                step = handovers.stop if body["stopped"] else handovers.resume
                handover = step(actor=self.actor, **ids)
        return Response(ClientHandover(handover).data)


class SystemCheckViewSet(ApiViewSet):
    parser_classes: Sequence[type[parsers.BaseParser]] = (
        parsers.MultiPartParser,
        *ApiViewSet.parser_classes,
    )
    max_body_bytes = user_lists.LIMITS.file_bytes + 64 * 1024

    @endpoint({202: OutsideSystem}, needs=MANAGE_USERS, body=ListOfUsers)
    def check(self, company_id: UUID, system_id: UUID, body: Data) -> Response:
        """Check a system against its own list of users.

        A connected system takes no file, and is read soon. An account that the list lacks is
        closed. If that is most of them, nothing changes: the system has a `problem`, and a manager
        is asked.
        """
        system = queries.systems(self.rights).filter(id=system_id)
        ids: Data = {"actor": self.actor, "company_id": company_id, "system_id": system_id}
        if "file" not in body:
            return Response(OutsideSystem(connections.ask_for_list(**ids)).data, 202)
        body["file"].seek(0)
        listed = user_lists.UserList.of(
            content := body["file"].read(), identity.one(system).columns
        )
        if listed.layout.doubt:
            raise unreadable(listed.layout.doubt)
        if checks.check_system(**ids, listed=listed, users=listed.users()) is None:
            checks.keep_draft(**ids, content=content)
        return Response(OutsideSystem(identity.one(system.all())).data, 202)


class OutsideAccountsViewSet(ApiViewSet):
    @endpoint({200: page_of(OutsideAccount)}, needs=VIEW_OFFICE, query=AccountFilter)
    def accounts(self, company_id: UUID, query: Data) -> Response:
        """List the accounts in the agency's other systems. `Former` ones must be closed."""
        asked = {name: query[name] for name in ("finding", "system_id", "card_id") if name in query}
        found = queries.accounts(self.rights).filter(**asked)
        return paginate(self.request, query, found, OutsideAccount, by="login")

    @endpoint({201: OutsideAccount}, needs=MANAGE_OFFICE, body=NewAccount)
    def add(self, company_id: UUID, body: Data) -> Response:
        """List an account by hand."""
        return self._one(
            accounts.add_account(actor=self.actor, company_id=company_id, **body).id, 201
        )

    @endpoint({200: OutsideAccount}, needs=MANAGE_OFFICE, body=AccountUpdate)
    def change(self, body: Data, **ids: Any) -> Response:
        """Say whose an account is, or that it is no employee's."""
        return self._one(accounts.change_account(actor=self.actor, **ids, **body).id, 200)

    @endpoint({202: OutsideAccount}, needs=MANAGE_OFFICE)
    def close(self, company_id: UUID, account_id: UUID) -> Response:
        """Ask for an account to be closed or, where `closes` is off, say that it is closed.

        One that PIN may not close, such as an administrator's, becomes a task for the system's
        owner. An account is not `checked` until the system itself agrees.
        """
        accounts.close_account(actor=self.actor, company_id=company_id, account_id=account_id)
        return self._one(account_id, 202)

    def _one(self, account_id: UUID, status: int) -> Response:
        account = identity.one(queries.accounts(self.rights).filter(id=account_id))
        return Response(OutsideAccount(account).data, status)


_SYSTEMS, _ACCOUNTS = (f"v1/companies/<id:company_id>/{each}" for each in ("systems", "accounts"))
urlpatterns = [
    route(_SYSTEMS, SystemsViewSet, get="systems", post="add"),
    route(
        f"{_SYSTEMS}/<id:system_id>",
        SystemsViewSet,
        get="system",
        patch="change",
        delete="delete_system",
    ),
    route(f"{_SYSTEMS}/<id:system_id>/check", SystemCheckViewSet, post="check"),
    route(
        "v1/companies/<id:company_id>/handovers/<id:handover_id>",
        SystemsViewSet,
        patch="change_handover",
    ),
    route(_ACCOUNTS, OutsideAccountsViewSet, get="accounts", post="add"),
    route(f"{_ACCOUNTS}/<id:account_id>", OutsideAccountsViewSet, patch="change"),
    route(f"{_ACCOUNTS}/<id:account_id>/close", OutsideAccountsViewSet, post="close"),
]
