"""Deprecated: see `memberships.portal.join`."""

from memberships.portal.join import AnswerForm, CodeForm, Join, NameForm, PhoneForm, urlpatterns

__all__ = ["AnswerForm", "CodeForm", "Join", "NameForm", "PhoneForm", "urlpatterns"]
