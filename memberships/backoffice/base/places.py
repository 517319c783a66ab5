"""The menu's structure. Each entry is a `Place` with tabs, and every page belongs to a tab."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from django.urls import URLPattern
from django_stubs_ext import StrOrPromise

from memberships.models import Company


@dataclass(frozen=True)
class Tab:
    route: str
    title: StrOrPromise = ""
    """The tab's title. It defaults to the title of its page."""
    query: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Place:
    title: StrOrPromise
    icon: str
    tabs: Sequence[Tab]
    is_hidden: Callable[[Company], bool] = lambda agency: False
    """Whether an agency's menu omits this place. It still shows while one of its pages is open."""


@dataclass(frozen=True)
class Item:
    """A place or a tab, as one person sees it."""

    title: StrOrPromise
    link: str
    is_current: bool
    icon: str = ""
    tabs: Sequence["Item"] = ()


def under(tab: str, *routes: URLPattern) -> list[URLPattern]:
    """Assign these routes to a tab, given by the name of its route, and return them."""
    for route in routes:
        view: Any = route.callback
        view.tab = tab
    return list(routes)
