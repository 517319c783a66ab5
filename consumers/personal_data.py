"""Erases a person's details from dead letters.

Our own events name nobody, but another producer's may, and so may the error that one caused.
"""

import json
import re
from typing import Any

import msgspec
from django.dispatch import receiver

from consumers.models import DeadLetter
from memberships.ports.personal_data import Traces, erasing
from outbox.contract import contracts

_NAMES_A_PERSON = re.compile("name|agent|user|person|имя|фио|агент", re.IGNORECASE)
"""Matches the names of fields in which a one-word value may be taken for a person's name."""


@receiver(erasing)
def blank_dead_letters(traces: Traces, **kwargs: Any) -> None:
    for letter in DeadLetter.objects.filter(about__overlap=traces.identifiers):
        letter.key = _blank_bytes(bytes(letter.key), traces)
        letter.value = _blank_payload(bytes(letter.value), letter.topic, traces)
        letter.headers = {name: _blank_text(text, traces) for name, text in letter.headers.items()}
        letter.error = _blank_text(letter.error, traces)
        letter.save()


def _blank_payload(value: bytes, topic: str, traces: Traces) -> bytes:
    """Return the payload with the person's details blanked.

    Of the contract's own fields, only an external id is blanked, so the event keeps its meaning.
    """
    try:
        fields = msgspec.json.decode(value, type=dict[str, Any])
    except (msgspec.DecodeError, ValueError, RecursionError):
        return _blank_bytes(value, traces)
    contract = contracts().get(topic)
    own = {field.encode_name for field in msgspec.structs.fields(contract)} if contract else ()
    blanked = {
        name: v if name in own else _blank_json(name, v, traces) for name, v in fields.items()
    }
    if contract and contract.unrecorded in fields and fields.get("UserId") == str(traces.user_id):
        blanked[contract.unrecorded] = None
    return value if blanked == fields else msgspec.json.encode(blanked)


def _blank_json(field: str, node: Any, traces: Traces) -> Any:
    if isinstance(node, dict):
        return {name: _blank_json(name, each, traces) for name, each in node.items()}
    if isinstance(node, list):
        return [_blank_json(field, each, traces) for each in node]
    if node in traces.names and _NAMES_A_PERSON.search(field):
        return ""
    blanked = _blank_text(str(node), traces)
    return node if blanked == str(node) else blanked


def _blank_bytes(content: bytes, traces: Traces) -> bytes:
    text = content.decode(errors="surrogateescape")
    return _blank_text(text, traces).encode(errors="surrogateescape")


def _blank_text(text: str, traces: Traces) -> str:
    """Return the text without the person's names, phone numbers and e-mail addresses.

    A one-word name is kept, since in free text it could be an ordinary word.
    """
    marks = {name for name in traces.names if " " in name}
    marks |= {address.removeprefix("+") for address in traces.addresses}
    marks |= {json.dumps(mark)[1:-1] for mark in marks}
    for mark in sorted(marks, key=len, reverse=True):
        text = re.sub(rf"(?i)(?:\+|\\u002b|(?<![\w-])){re.escape(mark)}(?![\w-])", "", text)
    return text
