import contextlib
import dataclasses
import shutil

import pytest

from berth.errors import Unavailable
from berth_apiserver.store.etcd import Etcd
from tests.support import eventually_async


async def test_etcds_client_takes_up_a_replaced_certificate(plane, tmp_path):
    ours = dataclasses.replace(plane.etcd_connection, certificate=tmp_path / "crt", key=tmp_path / "key")

    def install(connection):
        shutil.copy(connection.key, ours.key)
        shutil.copy(connection.certificate, ours.certificate)

    async def revision():
        with contextlib.suppress(Unavailable):
            return await etcd.revision()

    # etcd refuses the administrator's certificate, as it would one that has expired.
    install(plane.connection)
    async with contextlib.aclosing(Etcd(ours)) as etcd:
        with pytest.raises(Unavailable):
            await etcd.revision()
        install(plane.etcd_connection)
        await eventually_async(revision)
