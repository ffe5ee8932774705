"""Metaflow's own Batch client, over loopback, while Batchwright deploys and sweeps under it."""

from types import SimpleNamespace

import pytest

from batchwright.sandbox import serve
from tests.world import DAY, ROLE, pipeline


@pytest.fixture
def launch(world, monkeypatch, tmp_path):
    """Submits a step as `@batch` does, with the whole script that Metaflow wraps it in."""
    with serve(world.sandbox) as server:
        settings = {**server.environment, "METAFLOW_HOME": str(tmp_path), "METAFLOW_USER": "lab"}
        for name, value in settings.items():
            monkeypatch.setenv(name, value)
        from metaflow.metaflow_environment import MetaflowEnvironment
        from metaflow.plugins.aws.batch.batch import Batch

        batch = Batch(SimpleNamespace(), MetaflowEnvironment(None))

        def launch(image):
            task = {"flow_name": "F", "run_id": "1", "step_name": "start", "task_id": "1", "retry_count": "0"}
            names = {f"metaflow.{key}": value for key, value in (task | {"user": "lab"}).items()}
            job = batch.create_job(
                *("start", "python flow.py step start", task, "{}", "sha", "s3://code/package", "s3"),
                image=image,
                queue="main",
                iam_role=ROLE,
                cpu=1,
                gpu=0,
                memory=512,
                run_time_limit=3600,
                attrs=names,
            )
            return job.execute().id

        yield launch


def its_names(world):
    found = world.sandbox.revisions.values()
    active = (one for one in found if one.name.startswith("metaflow_") and one.status == "ACTIVE")
    return sorted(one.body["containerProperties"]["image"] for one in active)


def test_it_submits_across_a_deploy_a_replacement_and_a_week_of_sweeps(world, launch):
    world.apply(pipeline())
    jobs = [launch(image) for image in ("daily:1", "once:1", "once:2")]

    def submit_meanwhile(call):
        if call.caller == "batchwright" and call.operation.startswith(("Create", "Update", "Delete")):
            jobs.append(launch("daily:1"))

    world.sandbox.after_call.append(submit_meanwhile)
    world.apply(pipeline("busybox:2"))
    world.apply(wait=3600, replace=["computeEnvironments.spot"])
    world.sandbox.after_call.remove(submit_meanwhile)
    assert "spot" not in world.environments() and len(jobs) > 8

    for day in range(11):
        world.advance(DAY)
        assert world.deployment().sweep(["metaflow_*"], keep=0).ok
        assert day > 5 or its_names(world) == ["daily:1", "once:1", "once:2"]
        jobs.append(launch("daily:1"))
    assert its_names(world) == ["daily:1"]

    jobs.append(launch("once:1"))  # it registers the name again by itself
    world.advance(60)
    assert {world.sandbox.jobs[job].status for job in jobs} == {"SUCCEEDED"}
    assert world.sandbox.casualties == []
