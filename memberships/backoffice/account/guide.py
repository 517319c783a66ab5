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
        return super().get_context_data(guide=_rendered(name), **kwargs)


@cache
def _rendered(name: str) -> SafeString:
    """Less its title, and its last section, whose links lead to other files of the manual."""
    text = (settings.GUIDE_DIR / name).read_text(encoding="utf-8")
    body = text.partition("\n")[2].rpartition("\n## ")[0]
    return mark_safe(MarkdownIt("js-default").render(body))
