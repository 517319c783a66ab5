from collections.abc import Callable, Sequence
from uuid import UUID

import msgspec
from django.db.models import Q
from rest_framework import serializers
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from memberships import errors
from memberships.access import VIEW_USERS
from memberships.api import pages
from memberships.api.base import ApiViewSet, Data, endpoint
from memberships.api.event_schemas import payload_field
from memberships.api.fields import Output
from memberships.api.pages import own_address
from memberships.auth.permissions import READER
from memberships.contracts import AccessChanged, CompanyChanged, MembershipChanged, UserChanged
from memberships.events import agency_events
from memberships.queries import snapshots
from outbox import feed, log
from outbox.contract import Event, contracts
from outbox.models import Message

MOST_PASSED = 50_000
"""The most events that one request scans in search of an agency's own."""
_AGENCY_HEADERS = ("MessageId", "EventType", "ContractVersion", "OccurredAt", "Backfill")


class FeedFilter(pages.Limited):
    topic = serializers.ChoiceField(list(contracts()), required=False)
    after = serializers.IntegerField(
        min_value=0, max_value=2**53, required=False, help_text="Default: the oldest event kept."
    )
    checkpoint = serializers.RegexField(
        r"^[0-9a-f]{33,46}$", required=False, help_text="From an answer, in place of `after`."
    )


class AgencyFeedFilter(FeedFilter):
    topic = serializers.ChoiceField(agency_events.topics(), required=False)


class FeedEvent(Output):
    position = serializers.IntegerField()
    topic = serializers.CharField()
    key = serializers.CharField()
    message_id = serializers.UUIDField()
    headers = serializers.DictField(child=serializers.CharField())
    payload = serializers.DictField()


class Positioned(Output):
    next = serializers.URLField(allow_null=True)
    position = serializers.IntegerField(help_text="Pass it to the feed as `after`.")
    checkpoint = serializers.CharField(help_text="Opaque. Or pass this, as `checkpoint`.")


class Feed(Positioned):
    results = FeedEvent(many=True)


class Snapshot(Positioned):
    results = serializers.ListField(child=payload_field(MembershipChanged))


class AccessSnapshot(Positioned):
    results = serializers.ListField(child=payload_field(AccessChanged))


class UsersSnapshot(Positioned):
    results = serializers.ListField(child=payload_field(UserChanged))


class CompaniesSnapshot(Positioned):
    results = serializers.ListField(child=payload_field(CompanyChanged))


def _read(query: Data, only: Q, most_passed: int | None = None) -> feed.Page:
    if "topic" in query:
        only &= Q(topic=query["topic"])
    try:
        after = query.get("after")
        if "checkpoint" in query:
            after = max(feed.position_of(query["checkpoint"]), after or 0)
        return feed.read(after=after, only=only, limit=query["limit"], most_passed=most_passed)
    except feed.PositionGone:
        raise errors.CursorExpired from None


class FeedViewSet(ApiViewSet):
    @endpoint({200: Feed}, needs=READER, query=FeedFilter, refusals=[errors.CursorExpired])
    def events(self, query: Data) -> Response:
        """Published events, in order."""
        page = _read(query, Q())
        return self._feed(page, page.messages)

    @endpoint(
        {200: Feed}, needs=VIEW_USERS, query=AgencyFeedFilter, refusals=[errors.CursorExpired]
    )
    def of_agency(self, company_id: UUID, query: Data) -> Response:
        """The events about one agency, in order: those that its webhooks could get.

        A page can be short, or empty, and still have a `next`.
        """
        naming_it = Q(topic__in=agency_events.topics(), payload__contains=str(company_id))
        page = _read(query, naming_it, most_passed=MOST_PASSED)
        own = [m for m in page.messages if agency_events.agency_of(m.payload) == company_id]
        for message in own:
            message.headers = {n: v for n, v in message.headers.items() if n in _AGENCY_HEADERS}
        return self._feed(page, own)

    @endpoint({200: Snapshot}, needs=READER, query=pages.Paged)
    def snapshot(self, query: Data) -> Response:
        """Every membership, with the feed position to go on from.

        Read all the pages, then the feed. It is history: who may work is in /access/snapshot.
        """
        return self._snapshot(snapshots.memberships, query)

    @endpoint({200: AccessSnapshot}, needs=READER, query=pages.Paged)
    def access_snapshot(self, query: Data) -> Response:
        """Every user's state on the access topic, with the feed position to go on from.

        Read all the pages, then the feed. Drop an event whose Version you hold for that UserId.
        """
        return self._snapshot(snapshots.rights, query)

    @endpoint({200: UsersSnapshot}, needs=READER, query=pages.Paged)
    def users_snapshot(self, query: Data) -> Response:
        """Every user's state on the users topic, with the feed position to go on from."""
        return self._snapshot(snapshots.users, query)

    @endpoint({200: CompaniesSnapshot}, needs=READER, query=pages.Paged)
    def companies_snapshot(self, query: Data) -> Response:
        """Every company's state on the companies topic, with the feed position to go on from."""
        return self._snapshot(snapshots.companies, query)

    def _feed(self, page: feed.Page, messages: Sequence[Message]) -> Response:
        following = replace_query_param(own_address(self.request), "after", page.position)
        events = [{**vars(m), "payload": msgspec.json.decode(m.payload)} for m in messages]
        body: Data = {"next": following if page.has_more else None, "position": page.position}
        body["checkpoint"] = feed.checkpoint(page.position)
        return Response(Feed({**body, "results": events}).data)

    def _snapshot(self, states: Callable[[UUID, int], Sequence[Event]], query: Data) -> Response:
        # Taken before the first page, so that nothing falls between the snapshot and the feed.
        position, after = pages.position(self.request, query) or (str(log.head()), "0" * 32)
        found = states(UUID(after), query["limit"] + 1)
        shown, following = found[: query["limit"]], None
        if len(found) > len(shown):
            following = pages.link(self.request, position, shown[-1].aggregate_id)
        results = msgspec.to_builtins(shown)
        place = {"position": int(position), "checkpoint": feed.checkpoint(int(position))}
        return Response({"next": following, **place, "results": results})
