"""The managers' guide from the manual, in the reader's language."""

from functools import cache
from typing import Any

from django.conf import settings
from django.utils.safestring import SafeString, mark_safe
from django.utils.translation import get_language
from django.utils.translation import gettext_lazy as _
from markdown_it import MarkdownIt

from memberships.backoffice.base.pages import Page
from memberships.backoffice.base.site import SIGNED_IN


class Guide(Page):
    needs = SIGNED_IN
    title, template_name = _("Guide"), "backoffice/guide.html"

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        name = "managers.ru.md" if get_language() == "ru" else "managers.md"
        return super().get_context_data(sections=_sections(name), **kwargs)


@cache
def _sections(name: str) -> list[tuple[str, SafeString]]:
    """Return the guide's sections as pairs of a heading and its HTML.

    The last section is left out, since it links to other files.
    """
    parts = (settings.GUIDE_DIR / name).read_text(encoding="utf-8").split("\n## ")[:-1]
    render = MarkdownIt("js-default").render
    pairs = (part.split("\n", 1) for part in parts)
    return [(heading, mark_safe(render(text))) for heading, text in pairs]
