"""This agent's nftables table. It stays in the kernel when the agent ends."""

from typing import Any

from berth_agent.network.kernel import programs
from berth_agent.network.kernel.ruleset import Item, Ruleset


class Table:
    def __init__(self, name: str) -> None:
        self._name, self.rules = name, Ruleset(name)
        # Whether the kernel has all that we last sent.
        self._is_known = False

    async def check(self) -> None:
        """Notice that it is gone. Reloading a firewall often deletes every table."""
        self._is_known &= await self._exists()

    async def write(self) -> None:
        """All of the changes or none. Raises Failed."""
        was_known, self._is_known = self._is_known, False
        script = self.rules.changes() if was_known else self.rules.everything(await self._present())
        if script:
            await programs.run("nft", "-f", "-", script=script)
        self._is_known = True

    async def delete(self) -> None:
        if await self._exists():
            await programs.run("nft", "delete", "table", "ip", self._name)

    async def _exists(self) -> bool:
        # `list tables` would read every element of every set.
        return any(each.get("table") == self._name for _, each in await _listed("list", "chains"))

    async def _present(self) -> list[Item]:
        listed = await _listed("-t", "list", "table", "ip", self._name) if await self._exists() else []
        return [Item(kind, each["name"]) for kind, each in listed if kind in ("set", "map", "chain")]


async def dropping_chains() -> list[str]:
    """Other programs' chains that drop forwarded packets by default. Our table cannot overrule them."""
    return [
        f"{each['family']} {each['table']} {each['name']}"
        for _, each in await _listed("list", "chains")
        if (each.get("hook"), each.get("policy")) == ("forward", "drop")
    ]


async def _listed(*command: str) -> list[tuple[Any, Any]]:
    return [pair for each in (await programs.ask("nft", *command))["nftables"] for pair in each.items()]
