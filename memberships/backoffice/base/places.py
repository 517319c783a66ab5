"""The menu has a few places. Each place has tabs, and every page lies under one of those."""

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
    """By default it is that of its page."""
    query: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Place:
    title: StrOrPromise
    icon: str
    tabs: Sequence[Tab]
    is_hidden: Callable[[Company], bool] = lambda agency: False
    """Even then, the menu has it while one of its pages is open."""


@dataclass(frozen=True)
class Item:
    """A place or a tab, as one person sees it."""

    title: StrOrPromise
    link: str
    is_current: bool
    icon: str = ""
    tabs: Sequence["Item"] = ()


def under(tab: str, *routes: URLPattern) -> list[URLPattern]:
    """Say which tab these pages lie under, by the name of its route."""
    for route in routes:
        view: Any = route.callback
        view.tab = tab
    return list(routes)
