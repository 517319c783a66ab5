"""Typed text, cleaned once at the edge: by every form field, serializer and file reader."""

import re
import unicodedata

# A joiner that follows an emoji is part of the picture.
_INVISIBLE = re.compile(
    r"[\xad\u034f\u061c\u180e\u200b\u200c\u200e\u200f\u202a-\u202e\u2060-\u206f\ufeff]"
    r"|(?<![\u2600-\u27bf\ufe0f\U0001f300-\U0001faff])\u200d"
)
_SPACE = re.compile(r"[^\S\n]|[\x01-\x08\x0e-\x1f\x7f-\x9f\u2800\u3164]")
# A dash with a space on each side is punctuation, and stays.
_HYPHEN = re.compile(
    r"[\u2010-\u2012\u2212\ufe63\uff0d]|(?<! )[\u2013-\u2015]|[\u2013-\u2015](?! )"
)
_APOSTROPHE = re.compile(r"(?<=\w)[\u2019\u02bc](?=\w)")
_UNUSUAL = re.compile(r"[^ -~Ёёа-яА-Я]")


def paragraphs(text: str) -> str:
    """Composed letters, plain spaces, hyphens and apostrophes, and nothing invisible."""
    text = unicodedata.normalize("NFC", _INVISIBLE.sub("", "\n".join(text.splitlines())))
    return _HYPHEN.sub("-", _SPACE.sub(" ", _APOSTROPHE.sub("'", text))).strip()


def line(text: str) -> str:
    """`paragraphs`, on one line, with single spaces."""
    return " ".join((paragraphs(text) if _UNUSUAL.search(text) else text).split())


def code(text: str) -> str:
    """A code, without what was typed or pasted between its characters."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", text))
