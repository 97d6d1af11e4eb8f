"""The wanted contents of our nftables table, and the commands that bring the kernel's up to date. No I/O."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from typing import Literal, NamedTuple, TypeAlias


class Item(NamedTuple):
    kind: Literal["set", "map", "chain", "element"]
    name: str
    # A set's or map's declaration, a chain's hook if it has one, or an element's key.
    detail: str = ""


# The value is a chain's rules, one on each line, or a map element's value. Otherwise it is empty.
Items: TypeAlias = dict[Item, str]


def digest(*parts: object) -> str:
    """A hash to use in nftables names, so that no text from a user is ever part of a command."""
    return hashlib.blake2b(repr(parts).encode(), digest_size=10).hexdigest()


def chain(name: str, rules: Iterable[str], hook: str = "") -> Items:
    return {Item("chain", name, hook): "\n".join(rules)}


class Ruleset:
    """Each item belongs to one owner or more, such as Services. A change costs what its owner holds."""

    def __init__(self, table: str) -> None:
        self._table = f"ip {table}"
        self._owned: dict[Hashable, Items] = {}
        self._wanted: Items = {}
        # How many owners an item has besides its first.
        self._sharers = Counter[Item]()
        # For the items that have changed, what the kernel has.
        self._before: dict[Item, str | None] = {}

    def put(self, owner: Hashable, items: Items) -> None:
        old = self._owned.pop(owner, {})
        if items:
            self._owned[owner] = items
        for item in old.keys() - items.keys():
            if item not in self._sharers:
                self._before.setdefault(item, self._wanted.pop(item))
            elif self._sharers[item] == 1:
                del self._sharers[item]
            else:
                self._sharers[item] -= 1
        for item, value in items.items():
            had = self._wanted.get(item)
            if had is not None and item not in old:
                self._sharers[item] += 1
            if had != value:
                self._before.setdefault(item, had)
                self._wanted[item] = value

    def changes(self) -> str:
        """An `nft` script with the changes since the last script, which the kernel must have accepted."""
        before, self._before = self._before, {}
        changed = {item: had for item, had in before.items() if had != self._wanted.get(item)}
        old = [item for item, had in changed.items() if had is not None]
        new = {item: self._wanted[item] for item in changed if item in self._wanted}
        return "".join(f"{line}\n" for line in self._commands(old, new))

    def everything(self, present: Collection[Item]) -> str:
        """An `nft` script that rebuilds a table that now has the `present` sets, maps and chains.

        Dynamic sets, which packets fill, keep their contents.
        """
        self._before = {}
        kept = {item.name for item in self._wanted if item.kind == "set" and "dynamic" in item.detail}
        lines = [
            f"add table {self._table}",
            f"flush table {self._table}",
            *self._deletions(item for item in present if item.name not in kept),
            *self._commands([], self._wanted),
        ]
        return "".join(f"{line}\n" for line in lines)

    def _commands(self, old: Collection[Item], new: Mapping[Item, str]) -> Iterator[str]:
        """In an order in which nothing refers to what is not there."""
        table = self._table
        for kind, name, detail in new:
            if kind != "element":
                yield f"add {kind} {table} {name}" + (f" {{ {detail}; }}" if detail else "")
        yield from (f"flush chain {table} {item.name}" for item in old if item.kind == "chain")
        for item, rules in new.items():
            if item.kind == "chain":
                yield from (f"add rule {table} {item.name} {rule}" for rule in rules.splitlines())
        yield from self._elements("delete", dict.fromkeys(old, ""))
        yield from self._elements("add", new)
        yield from self._deletions(item for item in old if item not in new)

    def _elements(self, verb: str, items: Mapping[Item, str]) -> Iterator[str]:
        by_set = defaultdict(list)
        for (kind, name, key), value in items.items():
            if kind == "element":
                by_set[name].append(f"{key} : {value}" if value else key)
        for name, elements in by_set.items():
            yield f"{verb} element {self._table} {name} {{ {', '.join(elements)} }}"

    def _deletions(self, items: Iterable[Item]) -> Iterator[str]:
        # A map may jump to a chain, so the chains go last.
        for kind, name, _ in sorted(items, key=lambda item: item.kind == "chain"):
            if kind != "element":
                yield f"delete {kind} {self._table} {name}"
