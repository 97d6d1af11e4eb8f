"""A few seeds against a live Berth. `make test-differential` runs 200, and against Kubernetes too."""

import asyncio

import pytest

from tests.differential import clusters, comparing

# Preemption by a new workload, a rollout that preempts, an outage, a removal and an added node.
SEEDS = (8, 15, 26, 20, 3)


@pytest.mark.long
async def test_plans_come_true_and_a_wrong_plan_is_caught(tmp_path):
    results = {seed: comparing.prepare(seed, tmp_path / str(seed)) for seed in SEEDS}
    async with clusters.berth() as berth:
        await asyncio.gather(*(comparing.play(results[seed], berth, tmp_path / str(seed)) for seed in SEEDS))
    for seed, result in results.items():
        folder = tmp_path / str(seed)
        planned, verdicts = comparing.judge(result, folder)
        assert verdicts["Berth"] != comparing.DIFFERENT, comparing.explanation(seed, result, planned, folder)

    # The planted fault: a plan that pays no heed to requests. No way of breaking ties may excuse it.
    _, verdicts = comparing.judge(results[SEEDS[0]], tmp_path, disabled=["NodeResourcesFit"])
    assert verdicts == {"Berth": comparing.DIFFERENT}
