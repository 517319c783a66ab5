"""Cleans text that people type. Every form field, serializer and file reader does so, once."""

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
    """Clean a text, keeping its line breaks.

    Compose its letters (NFC), make spaces, hyphens and apostrophes plain, and drop invisible
    characters.
    """
    text = unicodedata.normalize("NFC", _INVISIBLE.sub("", "\n".join(text.splitlines())))
    return _HYPHEN.sub("-", _SPACE.sub(" ", _APOSTROPHE.sub("'", text))).strip()


def line(text: str) -> str:
    """Clean a text as `paragraphs` does, and put it on one line with single spaces."""
    return " ".join((paragraphs(text) if _UNUSUAL.search(text) else text).split())


def code(text: str) -> str:
    """Return a code without the spaces and punctuation that were typed or pasted into it."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", text))
