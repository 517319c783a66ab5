from typing import Any

from django.dispatch import Signal


def collect(hook: Signal, **arguments: Any) -> list[Any]:
    """Send the signal, and join the receivers' results in the order of their modules' names."""
    answers: list[tuple[Any, Any]] = hook.send(None, **arguments)
    answers.sort(key=lambda answer: answer[0].__module__)
    return [part for _receiver, parts in answers for part in parts]
