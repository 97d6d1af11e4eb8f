"""Memory limits for process containers where the agent may not make cgroups: it measures, and kills."""

import asyncio
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

from berth_agent.runtimes.process import usage
from berth_agent.runtimes.process.run import ProcessRun

# Between two measurements: twenty times the CPU time that the last one took, within these bounds.
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.1, 1


class OomKiller:
    def __init__(self) -> None:
        self._limits: dict[ProcessRun, int] = {}
        self._wanted = asyncio.Event()

    def watch(self, run: ProcessRun, limit: int) -> None:
        """Until the run ends. The limit is in bytes."""
        self._limits[run] = limit
        self._wanted.set()

    async def run(self) -> None:
        """Run until cancelled."""
        loop = asyncio.get_running_loop()
        # A thread of its own, so that it never waits behind work on a slow disk.
        with ThreadPoolExecutor(1, "oom-killer") as thread:
            while await self._wanted.wait():
                tree = await loop.run_in_executor(thread, usage.ProcessTree)
                while self._limits:
                    watched = {run: (run.shims, limit) for run, limit in self._limits.items()}
                    over, seconds = await loop.run_in_executor(thread, _find_over_limit, tree, watched)
                    for run in over:
                        run.kill_for_memory()
                    await asyncio.sleep(min(max(20 * seconds, _SHORTEST_PAUSE), _LONGEST_PAUSE))
                    self._limits = {run: limit for run, limit in self._limits.items() if not run.exit}
                self._wanted.clear()


def _find_over_limit(
    tree: usage.ProcessTree, watched: Mapping[ProcessRun, tuple[list[int], int]]
) -> tuple[list[ProcessRun], float]:
    """The runs that are over their limit, and the CPU time that it took to find them."""
    began = time.thread_time()
    tree.refresh()
    over = [run for run, (shims, limit) in watched.items() if usage.exceeds(tree, shims, limit)]
    return over, time.thread_time() - began
