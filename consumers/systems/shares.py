"""Dealing a leaver's clients out equally, with each contact kept beside its deals."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from uuid import UUID

from consumers.systems.connectors.base import Item
from consumers.systems.vocabulary import ItemKind

_ORDER = {kind: place for place, kind in enumerate(ItemKind.values)}


def deal(
    work: Mapping[Item, Sequence[Item]], among: Sequence[UUID], dealt: Mapping[Item, UUID]
) -> dict[Item, UUID]:
    """Each item that is not yet `dealt`, with its successor. `work` is as a connector gives it.

    A group goes to whoever has part of it already. Otherwise it goes to whoever has the fewest of
    its leading kind, and of those to whoever has the fewest of all.
    """
    of_kind = Counter((successor, item.kind) for item, successor in dealt.items())
    total, found = Counter(dealt.values()), dict[Item, UUID]()
    for group in _groups(work):
        new = [item for item in group if item in work and item not in dealt]
        begun = next((dealt[item] for item in group if dealt.get(item) in among), None)
        fewest = min((of_kind[s, group[0].kind], total[s], n) for n, s in enumerate(among))
        successor = begun or among[fewest[2]]
        found |= dict.fromkeys(new, successor)
        of_kind.update((successor, item.kind) for item in new)
        total[successor] += len(new)
    return found


def _groups(work: Mapping[Item, Sequence[Item]]) -> list[list[Item]]:
    """Deals and leads that share one of the leaver's contacts stay together. A company goes with
    the first that names it, or one developer would bind all the deals into one. Largest first."""
    near, claimed = defaultdict[Item, list[Item]](list), set[Item]()
    for item in (ordered := sorted(work, key=_place)):
        for named in (each for each in work[item] if each in work and each not in claimed):
            near[item].append(named)
            near[named].append(item)
            claimed |= {named} if named.kind == ItemKind.COMPANY else set()
    groups = (sorted(group, key=_place) for group in _connected(ordered, near))
    return sorted(groups, key=lambda group: (_ORDER[group[0].kind], -len(group)))


def _connected(items: list[Item], near: Mapping[Item, list[Item]]) -> Iterator[list[Item]]:
    seen = set[Item]()
    for first in (item for item in items if item not in seen):
        seen.add(first)
        group = [first]
        for item in group:  # It grows as it is walked.
            group += (new := [each for each in dict.fromkeys(near[item]) if each not in seen])
            seen.update(new)
        yield group


def _place(item: Item) -> tuple[int, int]:
    return _ORDER[item.kind], item.id
