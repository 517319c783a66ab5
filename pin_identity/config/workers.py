"""The two settings that the liveness probe reads without loading Django."""

import tempfile
from pathlib import Path

CONTEXTS = ["crm", "rewards", "notifications", "messenger", "access", "webhooks", "systems"]


def consumers(given: str | None) -> list[str]:
    return CONTEXTS if given is None else given.replace(",", " ").split()


def liveness_folder(given: str | None) -> Path:
    return Path(given or f"{tempfile.gettempdir()}/pin-identity")
