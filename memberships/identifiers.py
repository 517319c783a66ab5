"""Finds whom a free-form row is about, such as a session, a stored response or a dead letter.

Such a row records the ids, phones and e-mail addresses in it when it is written, in an indexed
column `about`. An erasure then finds a person's rows without reading anyone else's.
"""

import re
from uuid import UUID

_ID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|\b[0-9a-f]{32}\b"
_EMAIL = r"(?<![\w.+-])[\w.+-]{1,64}@[\w.-]{0,254}\w"
_PHONE = r"(?:(?<!\w)|(?<=\\u002b))\d{10,15}(?!\w)"  # .NET writes a plus in JSON as \u002B.


def found_in(text: str) -> list[str]:
    """Return the ids, e-mail addresses and phone numbers in a text.

    All are in lower case. An id has its dashes, and a phone number is only its digits.
    """
    found = re.findall(f"({_ID})|({_EMAIL}|{_PHONE})", text.lower())
    return sorted({address or str(UUID(id_)) for id_, address in found})


def ids_in(text: str) -> set[UUID]:
    return set(map(UUID, re.findall(_ID, text.lower())))
