"""Sharing a leaver's clients equally among successors, keeping each contact with its deals."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from uuid import UUID

from consumers.systems.connectors.base import Item
from consumers.systems.vocabulary import ItemKind

_ORDER = {kind: place for place, kind in enumerate(ItemKind.values)}


def deal(
    work: Mapping[Item, Sequence[Item]], among: Sequence[UUID], dealt: Mapping[Item, UUID]
) -> dict[Item, UUID]:
    """Choose a successor from `among` for each item of `work` that is not already in `dealt`.

    `work` is the result of `Crm.work_of`. Related items form a group, which goes to whoever already
    has part of it. Otherwise it goes to whoever has the fewest items of the same kind as its first
    item, and in a tie to whoever has the fewest in all.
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
    """Split the items into groups that go to one successor, sorted by kind and then largest first.

    Deals and leads that share one of the leaver's contacts stay together. A company joins only the
    first item that names it, since otherwise one property developer would bind all the deals into
    one group.
    """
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
        for item in group:  # The list grows during the loop.
            group += (new := [each for each in dict.fromkeys(near[item]) if each not in seen])
            seen.update(new)
        yield group


def _place(item: Item) -> tuple[int, int]:
    return _ORDER[item.kind], item.id
