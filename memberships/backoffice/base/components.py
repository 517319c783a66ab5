"""The pieces that pages are made of. Templates escape every text in them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from django.urls import reverse
from django.utils.html import conditional_escape, format_html, format_html_join
from django.utils.http import urlencode
from django.utils.translation import gettext as _
from django_stubs_ext import StrOrPromise

from memberships.lib import phones
from memberships.lib.formats import NOTHING, Whole

_AGENCY = re.compile(r"^/admin/agency/([0-9a-f-]{36})/|[?&]agency=([0-9a-f-]{36})")


@dataclass(frozen=True)
class Link:
    text: StrOrPromise
    url: str
    style: str = ""
    """The style of a button: `primary` or `danger`."""
    posts: bool = False
    returns: bool = True
    """Whether the linked page leads back to this one, with its current filters."""
    is_rare: bool = False
    """Whether the button goes in the "More" menu."""


@dataclass(frozen=True)
class Panel:
    title: StrOrPromise
    headings: Sequence[StrOrPromise]
    rows: Sequence[Sequence[Any]]
    empty: StrOrPromise = ""
    footer: Any = ""
    is_folded: bool = False
    buttons: Sequence[Link] = ()
    """Buttons that post the ticked rows. Make checkboxes with `tick` and this panel's `form`."""
    form: str = ""

    @property
    def columns(self) -> list[tuple[StrOrPromise, Any]]:
        """Return each heading paired with the first value under it."""
        return list(zip(self.headings, self.rows[0], strict=True))


@dataclass(frozen=True)
class Chart:
    """A bar chart. Each bar has a label, a size, and a figure that is rendered as a cell."""

    title: StrOrPromise
    bars: Sequence[tuple[object, float, object]]
    is_upright: bool = False

    @property
    def scaled(self) -> list[tuple[object, int, object]]:
        """Return the bars, with each size as a percentage of the largest."""
        largest = max((size for _label, size, _figure in self.bars), default=0) or 1
        return [(label, round(100 * size / largest), figure) for label, size, figure in self.bars]


@dataclass(frozen=True)
class Progress:
    """The progress of a background job. A page that shows one reloads itself."""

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


def agency_in(address: str) -> str | None:
    """Return the id of the agency that a URL names in its path or `agency` parameter, if any."""
    found = _AGENCY.search(address)
    return found and (found[1] or found[2])


def in_same_tab(address: str, here: str) -> str:
    """Add the agency that `here` names to a back-office URL that names none.

    The browser tab's agency travels in the URL, because all tabs share the session.
    """
    if (agency := agency_in(here)) and address.startswith(("/admin/", "?")):
        is_own_page = address.startswith("?") and here.startswith("/admin/agency/")
        return address if is_own_page or agency_in(address) else _with(address, agency=agency)
    return address


def returning_to(target: Link, here: str) -> str:
    address = in_same_tab(target.url, here)
    if not (target.returns and here) or address.startswith("?"):
        return address
    return _with(address, back=here)


def _with(address: str, **query: str) -> str:
    return f"{address.removesuffix('?')}{'&' if '?' in address[:-1] else '?'}{urlencode(query)}"


def cell(value: object, here: str = "") -> str:
    """Render a table cell's value as HTML. It may be a `Link`, a list of such values, or text."""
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
    if isinstance(value, Whole):
        return whole(value)
    return conditional_escape(value)  # type: ignore[arg-type]


def tick(form: str, value: object, label: object) -> str:
    box = '<input type="checkbox" form="{}" name="id" value="{}" aria-label="{}">'
    return format_html(box, form, value, label)


def badge(text: object, tone: str = "") -> str:
    """Render a badge. `tone` is `good`, `warn`, `bad`, or empty for a neutral one."""
    return format_html('<span class="pin-badge {}">{}</span>', tone, text)


def beside(pieces: Iterable[object]) -> str:
    return format_html_join(" ", "{}", ((piece,) for piece in pieces))


def lines(texts: Iterable[object]) -> str:
    return format_html_join("", "<div>{}</div>", ((text,) for text in texts))


def whole(text: object) -> str:
    return format_html('<span class="pin-whole">{}</span>', text)


def phone(number: str) -> str:
    return whole(phones.display(number))


def role_in(role: object, offices: Iterable[str]) -> str:
    named = ", ".join(sorted(offices))
    return lines([role, format_html("<small>{}</small>", named)]) if named else str(role)
