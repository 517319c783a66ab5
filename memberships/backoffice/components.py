"""The pieces that pages are made of. Templates escape every text in them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from django.urls import reverse
from django.utils.html import conditional_escape, format_html, format_html_join
from django.utils.http import urlencode
from django.utils.translation import gettext as _
from django_stubs_ext import StrOrPromise

from memberships import phones
from memberships.pages.formats import NOTHING


@dataclass(frozen=True)
class Link:
    text: StrOrPromise
    url: str
    style: str = ""
    """For a button: `primary` or `danger`."""
    posts: bool = False
    returns: bool = True
    """Whether the page that it opens leads back to this one, as it is filtered now."""


@dataclass(frozen=True)
class Panel:
    title: StrOrPromise
    headings: Sequence[StrOrPromise]
    rows: Sequence[Sequence[Any]]
    empty: StrOrPromise = ""
    footer: Any = ""


@dataclass(frozen=True)
class Progress:
    """Of a worker's job. A page that has one reloads itself."""

    done: int
    total: int
    text: StrOrPromise

    @classmethod
    def of_rows(cls, done: int, total: int) -> "Progress":
        return cls(done, total, _("Rows done: %(done)d of %(all)d.") % {"done": done, "all": total})


def url(name: str, *args: object, **query: Any) -> str:
    return reverse(f"admin:{name}", args=args) + (f"?{urlencode(query)}" if query else "")


def link(text: object, href: str) -> str:
    return format_html('<a class="pin-link" href="{}">{}</a>', href, text)


def returning_to(target: Link, here: str) -> str:
    if not (target.returns and here) or target.url.startswith("?"):
        return target.url
    return f"{target.url}{'&' if '?' in target.url else '?'}{urlencode({'back': here})}"


def cell(value: object, here: str = "") -> str:
    """A link, a list of cells, or text."""
    if isinstance(value, Link):
        return link(value.text, returning_to(value, here))
    if isinstance(value, list):
        return (
            format_html(
                '<span class="pin-links">{}</span>', beside(cell(each, here) for each in value)
            )
            if value
            else NOTHING
        )
    return conditional_escape(value)  # type: ignore[arg-type]


def badge(text: object, tone: str = "") -> str:
    """`tone` is `good`, `warn` or `bad`."""
    return format_html('<span class="pin-badge {}">{}</span>', tone, text)


def beside(pieces: Iterable[object]) -> str:
    return format_html_join(" ", "{}", ((piece,) for piece in pieces))


def lines(texts: Iterable[object]) -> str:
    return format_html_join("", "<div>{}</div>", ((text,) for text in texts))


def phone(number: str) -> str:
    return format_html('<span class="pin-whole">{}</span>', phones.display(number))
