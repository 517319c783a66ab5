from datetime import datetime
from functools import partial
from uuid import UUID

from consumers.contracts import PARTICIPANTS_CHANGED, ParticipantsChanged
from consumers.definition import Consumer, Subscription
from consumers.messenger.models import Chat, ChatMember, Exit
from memberships.contracts import MembershipChanged
from outbox import db

Place = tuple[UUID, UUID | None]
"""A user, and the membership under which they take part."""


def apply_memberships(events: list[MembershipChanged]) -> None:
    changed = [event for event in events if event.ends_at or event.version > 1]
    ids = db.as_array(event.membership_id for event in changed)
    # Another producer may move or withdraw an exit that it dated in the future.
    db.query(
        "UPDATE messenger_chat_members SET removed_at = NULL"
        " WHERE membership_id = ANY(%s::uuid[]) AND removed_at > clock_timestamp()",
        [ids],
    )
    rows = [{"membership_id": e.membership_id, "ends_at": e.ends_at} for e in changed]
    db.upsert(Exit, rows, key=["membership_id"])
    db.query(
        "UPDATE messenger_chat_members member SET removed_at = least(removed_at, ends_at)"
        " FROM messenger_exits exit"
        " WHERE exit.membership_id = member.membership_id AND exit.membership_id = ANY(%s::uuid[])",
        [ids],
    )


def apply_teams(kind: str, events: list[ParticipantsChanged]) -> None:
    chats = [{"id": e.process_id, "company_id": e.company_id, "kind": kind} for e in events]
    db.insert(Chat, chats, "ON CONFLICT DO NOTHING")
    members, exits = _members(events), _exits(events)
    for event in events:
        chat = members[event.process_id]
        for place, removed_at in chat.items():
            chat[place] = min(removed_at or event.changed_at, event.changed_at)
        for member in event.participants:
            chat[member.agent_user_id, member.membership_id] = exits.get(member.membership_id)
    rows = [
        {"chat_id": chat_id, "user_id": user_id, "membership_id": membership_id, "removed_at": at}
        for chat_id, chat in members.items()
        for (user_id, membership_id), at in chat.items()
    ]
    db.upsert(ChatMember, rows, key=["chat_id", "user_id", "membership_id"])


def people_in(events: list[ParticipantsChanged]) -> set[UUID]:
    """Return the ids of everyone who is or was in these chats, or whom the events add."""
    before = ChatMember.objects.filter(chat__in=[event.process_id for event in events])
    after = {member.agent_user_id for event in events for member in event.participants}
    return after.union(before.values_list("user_id", flat=True))


def drifted_memberships(states: list[MembershipChanged]) -> list[MembershipChanged]:
    ids = [state.membership_id for state in states if state.ends_at]
    ends = dict(Exit.objects.filter(pk__in=ids).values_list("pk", "ends_at"))
    lingering = ChatMember.objects.filter(membership_id__in=ids, removed_at=None)
    wrong = set(lingering.values_list("membership_id", flat=True))
    return [s for s in states if s.membership_id in wrong or ends.get(s.membership_id) != s.ends_at]


def drifted_teams(states: list[ParticipantsChanged]) -> list[ParticipantsChanged]:
    members, exits = _members(states), _exits(states)
    return [
        state
        for state in states
        if {place for place, removed_at in members[state.process_id].items() if not removed_at}
        != {
            (member.agent_user_id, member.membership_id)
            for member in state.participants
            if not exits.get(member.membership_id)
        }
    ]


def emptied_teams(event: type[ParticipantsChanged], ids: list[UUID]) -> list[ParticipantsChanged]:
    chats = Chat.objects.filter(id__in=ids, members__isnull=False, members__removed_at=None)
    return [event(chat.id, chat.company_id, (), db.now(), version=1) for chat in chats.distinct()]


def _members(events: list[ParticipantsChanged]) -> dict[UUID, dict[Place, datetime | None]]:
    members: dict[UUID, dict[Place, datetime | None]] = {e.process_id: {} for e in events}
    for row in ChatMember.objects.filter(chat__in=list(members)):
        members[row.chat_id][row.user_id, row.membership_id] = row.removed_at
    return members


def _exits(events: list[ParticipantsChanged]) -> dict[UUID | None, datetime | None]:
    ids = {member.membership_id for event in events for member in event.participants}
    return dict(Exit.objects.filter(pk__in=ids).values_list("pk", "ends_at"))


CONSUMER = Consumer(
    "messenger",
    [
        Subscription(MembershipChanged, apply_memberships, drifted_memberships),
        *(
            Subscription(
                event,
                partial(apply_teams, kind),
                drifted_teams,
                excess=partial(emptied_teams, event),
                touches=people_in,
            )
            for kind, event in PARTICIPANTS_CHANGED.items()
        ),
    ],
)
