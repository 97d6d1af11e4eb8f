"""A pod's token, from a real API server."""

import asyncio

import jwt
import pytest

from berth import AsyncClient, api
from berth_agent.volumes import tokens
from berth_agent.volumes.object_cache import NotReady


async def test_a_token_is_bound_to_its_pod_and_replaced_until_the_pod_is_forgotten(
    plane, client, monkeypatch
):
    monkeypatch.setattr(tokens, "_RENEW_WITHIN_SECONDS", 1.1)
    pod = client.create(api.Pod(metadata={"name": "p"}, spec={"containers": [{"name": "a", "image": "a"}]}))
    changes, seen = asyncio.Queue(), []
    async with AsyncClient(plane.connection) as api_client, asyncio.TaskGroup() as tasks:
        held = tokens.Tokens(api_client, tasks, changes.put_nowait)
        with pytest.raises(NotReady):
            held.get(pod, "vault", 600)
        for _ in range(2):
            await changes.get()
            seen.append(jwt.decode(held.get(pod, "vault", 600), options={"verify_signature": False}))
        held.forget(pod.metadata.uid)
    assert seen[0]["exp"] < seen[1]["exp"] == seen[1]["iat"] + 600
    assert (seen[1]["aud"], seen[1]["kubernetes.io"]["pod"]["uid"]) == (["vault"], pod.metadata.uid)
