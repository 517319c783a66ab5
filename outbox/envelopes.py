"""A message as its reader gets it, from Kafka or from the outbox."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import NAMESPACE_OID, UUID, uuid5

import msgspec


@dataclass(frozen=True)
class Envelope:
    topic: str
    message_id: UUID
    key: bytes
    value: bytes
    headers: dict[str, str]

    @classmethod
    def from_row(
        cls, topic: str, message_id: UUID, key: str, payload: str, headers: str
    ) -> "Envelope":
        return cls(topic, message_id, key.encode(), payload.encode(), msgspec.json.decode(headers))

    @classmethod
    def from_kafka(cls, message: Any) -> "Envelope":
        topic, value = message.topic(), message.value() or b""
        headers = {
            name: (raw or b"").decode(errors="replace").replace("\0", "")
            for name, raw in message.headers() or ()
        }
        try:
            message_id = UUID(headers.get("MessageId", ""))
        except ValueError:  # Without a usable id, two messages with one content are the same.
            message_id = uuid5(NAMESPACE_OID, f"{topic} {value.hex()}")
        return cls(topic, message_id, message.key() or b"", value, headers)

    @property
    def occurred_at(self) -> datetime:
        """The time in the `OccurredAt` header. Only PIN's own messages are sure to have one."""
        return datetime.fromisoformat(self.headers["OccurredAt"])
