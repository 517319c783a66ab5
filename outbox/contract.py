from functools import cache
from typing import Annotated, ClassVar
from uuid import UUID

import msgspec
from django.utils.module_loading import autodiscover_modules

CONTRACT_VERSION = "1"

_by_topic: dict[str, type["Event"]] = {}


class Event(msgspec.Struct, frozen=True, kw_only=True, rename="pascal"):
    """The payload of one topic. Apps declare theirs in a `contracts` module."""

    topic: ClassVar[str]
    key_field: ClassVar[str]
    """The field that holds the message's key. Events with the same key are delivered in order."""
    aggregate_field: ClassVar[str]
    """The field that holds the id of the thing whose changes `version` counts."""
    unrecorded: ClassVar[str] = ""
    """The JSON name of a field that may be personal, which the journal therefore stores as null."""

    version: Annotated[int, msgspec.Meta(ge=1, description="Grows with each change.")]

    def __init_subclass__(cls) -> None:
        if "topic" in vars(cls):
            _by_topic[cls.topic] = cls

    @property
    def key(self) -> str:
        return str(getattr(self, self.key_field))

    @property
    def aggregate_id(self) -> UUID:
        return getattr(self, self.aggregate_field)


def without_unrecorded(topic: str, payload: str) -> str:
    if not (name := getattr(contracts().get(topic), "unrecorded", "")):
        return payload
    return msgspec.json.encode(msgspec.json.decode(payload) | {name: None}).decode()


@cache
def contracts() -> dict[str, type[Event]]:
    """Every topic of the installed apps, with its payload."""
    autodiscover_modules("contracts")
    return dict(sorted(_by_topic.items()))
