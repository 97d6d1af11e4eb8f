"""Replacing the CAs or the Secrets' key of a running cluster. `keyring` has the steps."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import partial

from berth.client import retry
from berth.client.connection import Connection
from berth.errors import Unavailable
from berth_apiserver.store import opening
from berth_apiserver.store.etcd import Etcd
from berth_deploy import credentials, keyring, processes, readiness
from berth_deploy.home import Home, Progress, Settings
from berth_deploy.keyring import Keyring, Rotation
from berth_deploy.machines import changes

_STEPS = ("trusting the new key", "using the new key", "dropping the old key")
_RETRY_SECONDS = 60


def rotate(home: Home, rotation: Rotation, grace: float, progress: Progress) -> None:
    """Once it returns, no such key from before the call is valid. Pods get `grace` seconds for new tokens."""
    with home.wrapping_os_errors(), _rolling_out(home, progress) as roll_out:

        def take_steps() -> None:
            while True:
                keys = keyring.read(home)
                step = rotation.steps_taken(keys)
                if rotation is keyring.SECRETS_KEY and step == keyring.LAST_STEP:
                    progress(f"Giving pods {grace:g} s to pick up their new tokens")
                    time.sleep(grace)
                    asyncio.run(_encrypt_anew(home, keys))
                progress(f"Step {step + 1} of {len(_STEPS)}: {_STEPS[step]}")
                roll_out(keys := rotation.after_step(keys, datetime.now(UTC)))
                if not rotation.steps_taken(keys):
                    return

        # A machine that was lost since then has that rotation's new key too, so another must follow.
        if rotation.steps_taken(keyring.read(home)):
            progress("First finishing a rotation that was cut short")
            take_steps()
        take_steps()


@contextlib.contextmanager
def _rolling_out(home: Home, progress: Progress) -> Iterator[Callable[[Keyring], None]]:
    """Yields a function that returns once all servers run with some keys. They do now with the folder's."""
    if home.machine_file.exists():
        yield changes.KeyChanges(home, progress).roll_out
        return
    if not (settings := home.load()) or processes.SUPERVISOR not in processes.running(home):
        raise Unavailable(f"no cluster is running in {home.path}: start it with `berth up`")
    with home.locked(progress):
        roll_out = partial(_roll_out_locally, home, settings, progress)
        if keyring.is_rotating(keys := keyring.read(home)):
            roll_out(keys)
        yield roll_out


def _roll_out_locally(home: Home, settings: Settings, progress: Progress, keys: Keyring) -> None:
    keyring.write(home, keys)
    credentials.provide(home, settings)
    for role in changes.READ_KEYS_AT_START:
        for name in settings.spec.names(role):
            readiness.restart(home, settings, name)
    progress("All servers have restarted")


async def _encrypt_anew(home: Home, keys: Keyring) -> None:
    """Each API server did so as it started. This makes sure, since the old key is about to go."""
    async with contextlib.aclosing(Etcd(Connection.load(home.connection_file("apiserver-1")))) as etcd:
        await retry.within(_RETRY_SECONDS)(opening.prepare, etcd, keyring.encryption_keys(keys), None)
