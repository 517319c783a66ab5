from django.core.management.base import CommandError

from consumers.definition import Consumer, enabled


def named_consumers(names: list[str]) -> list[Consumer]:
    """Return the enabled consumers with these names, or all of them for `all` or an empty list."""
    consumers = enabled()
    if unknown := set(names) - {"all", *consumers}:
        raise CommandError(
            f"No enabled consumer is named {', '.join(sorted(unknown))}. "
            f"PIN_CONSUMERS has: {', '.join(consumers) or 'none'}."
        )
    return [c for name, c in consumers.items() if name in names or "all" in names or not names]
