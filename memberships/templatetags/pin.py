from collections.abc import Iterable
from typing import Any

from django import template

register = template.Library()


@register.filter
def beside(first: Iterable[Any], second: Iterable[Any]) -> Iterable[tuple[Any, Any]]:
    return zip(first, second, strict=True)
