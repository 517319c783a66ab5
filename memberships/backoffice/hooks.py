"""Where another context adds to a page. It connects a receiver in its `backoffice` module."""

from typing import Any

from django.dispatch import Signal

home_attention = Signal()
"""`(request)`, which returns the `Link`s for Home's "Needs attention"."""

agent_panels = Signal()
"""`(request, agent)`, which returns the `Panel`s for an agent's page."""

live_deal_counts = Signal()
"""`(company_id, user_ids)`, which returns pairs of a user's id and their number of live deals."""


live_work_counts = Signal()
"""The same, for their live leads, deals and fixations together."""

work_lists = Signal()
"""`(company_id, user_id)`, which returns a `Link` to all of that person's live work."""


def collect(hook: Signal, **arguments: Any) -> list[Any]:
    """All that the receivers return, in the order of their modules' names."""
    answers: list[tuple[Any, Any]] = hook.send(None, **arguments)
    answers.sort(key=lambda answer: answer[0].__module__)
    return [part for _receiver, parts in answers for part in parts]
