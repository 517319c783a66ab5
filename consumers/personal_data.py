"""Our own events name nobody, but another producer's may, and so may the error that one caused."""

import json
from typing import Any

from django.dispatch import receiver

from consumers.models import DeadLetter
from memberships.ports.personal_data import Traces, erasing


@receiver(erasing)
def blank_dead_letters(traces: Traces, **kwargs: Any) -> None:
    sure = {address.removeprefix("+") for address in traces.addresses}
    sure |= {name for name in traces.names if " " in name}  # One word may be anybody's name.
    for letter in DeadLetter.objects.iterator():
        texts = [bytes(letter.key), bytes(letter.value), letter.error.encode()]
        texts += [value.encode() for value in letter.headers.values()]
        if not any(
            mark in text for mark in _spellings({*sure, str(traces.user_id)}) for text in texts
        ):
            continue
        for mark in _spellings({*sure, *traces.names}):
            texts = [text.replace(mark, b"") for text in texts]
        letter.key, letter.value = texts[:2]
        letter.error, *headers = (text.decode() for text in texts[2:])
        letter.headers = dict(zip(letter.headers, headers, strict=True))
        letter.save()


def _spellings(marks: set[str]) -> list[bytes]:
    """As they are, and as JSON escapes them. The longest first, since one may hold another."""
    spelt = {each.encode() for mark in marks for each in (mark, json.dumps(mark)[1:-1])}
    return sorted(spelt, key=len, reverse=True)
