"""The first release's way of adding to the site. Nothing in the product uses it."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar
from uuid import UUID

from django.urls import URLPattern
from django.views import View
from django_stubs_ext import StrOrPromise
from unfold.sites import UnfoldAdminSite

from memberships.access import MANAGE_USERS, VIEW_USERS
from memberships.backoffice import hooks

V = TypeVar("V", bound=type[View])
DealCounter = Callable[[UUID, Collection[UUID]], Mapping[UUID, int]]


@dataclass(frozen=True)
class Section:
    title: StrOrPromise
    icon: str
    url_name: str
    needs: str


class SelfRegistering(UnfoldAdminSite):
    def __init__(self) -> None:
        super().__init__("admin")
        self.routes: list[URLPattern] = []
        self.sections: list[Section] = []
        self.attention: list[Callable[..., Iterable[Any]]] = []
        self.agent_panels: list[Callable[..., Any]] = []
        hooks.home_attention.connect(self._attention)
        hooks.agent_panels.connect(self._agent_panels)

    def add(self, route: str, name: str, view: Callable[..., Any], needs: str) -> None:
        self.routes.append(self.route(route, view, name, needs=needs))

    def page(self, route: str, name: str, *, icon: str = "") -> Callable[[V], V]:
        def register(view: Any) -> Any:
            needs = view.needs or (MANAGE_USERS if hasattr(view, "act") else VIEW_USERS)
            self.add(route, name, view.as_view(), needs)
            if icon:
                self.sections.append(Section(view.title, icon, name, needs))
            return view

        return register

    def register(self, models: Any, admin_class: Any = None, **options: Any) -> None:
        super().register(models, admin_class, **options)
        for model in models if isinstance(models, Iterable) else [models]:
            app, name = model._meta.app_label, model._meta.model_name
            page = type(admin_class.__name__, (admin_class,), {"model": model})
            self.page(f"{app}/{name}/", f"{app}_{name}_changelist", icon=admin_class.icon)(page)

    @property
    def count_live_deals(self) -> DealCounter | None:
        def count(company_id: UUID, user_ids: Collection[UUID]) -> Mapping[UUID, int]:
            about = {"company_id": company_id, "user_ids": user_ids}
            return dict(hooks.collect(hooks.live_deal_counts, **about))

        return count if hooks.live_deal_counts.has_listeners() else None

    @count_live_deals.setter
    def count_live_deals(self, count: DealCounter) -> None:
        def receiver(company_id: UUID, user_ids: Collection[UUID], **kwargs: Any) -> Any:
            return count(company_id, user_ids).items()

        hooks.live_deal_counts.connect(receiver, weak=False)

    def _attention(self, request: Any, **kwargs: Any) -> list[Any]:
        return [link for source in self.attention for link in source(request)]

    def _agent_panels(self, request: Any, agent: Any, **kwargs: Any) -> list[Any]:
        return [panel(request, agent) for panel in self.agent_panels]
