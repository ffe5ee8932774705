"""SIGKILL after each write of a replacement: no work is lost, and the next apply converges."""

import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from batchwright.sandbox import serve
from tests.cli.support import PATIENCE, Wire
from tests.skipping import SkippingClock
from tests.world import ENGINE, World, pipeline

SCRIPT = Path(sys.executable).with_name("batchwright")
REPLACING = pipeline(user_data="two")


def busy_world(directory):
    """With one running job, which ends once a run has seen it on the disabled environment."""
    directory.mkdir()
    world = World(directory)
    world.clock = SkippingClock(directory / "clock")
    world.sandbox.reset(clock=world.clock)
    world.apply(pipeline())
    job = world.submit(seconds=86_400)
    world.clock.sleep(3600)
    world.deployment(REPLACING)
    unfinished = [job]
    disabled = threading.Event()

    def end_the_job(call):
        if call.params.get("state") == "DISABLED":
            disabled.set()
        if disabled.is_set() and call.operation == "DescribeJobs" and unfinished:
            world.sandbox.finish_job(unfinished.pop())

    world.sandbox.after_call.append(end_the_job)
    return world, job


def kill_after(operation, occurrence, world):
    """Before the process gets the reply. Concurrent writes come in any order, so each is found by name."""
    writes = []

    def count(call):
        if call.operation == operation and call.performed:
            writes.append(call.operation)
            if len(writes) == occurrence:
                process.kill()

    world.sandbox.after_call.append(count)
    with serve(world.sandbox) as server:
        wire = Wire(world.sandbox, server.environment, world.file.parent)
        try:
            process = wire.start("apply", "--yes", program=world.clock.running(SCRIPT))
            _, err = process.communicate(timeout=PATIENCE)
        finally:
            wire.end_processes()
    world.sandbox.after_call.remove(count)
    assert process.returncode == -signal.SIGKILL, err


def test_sigkill_after_each_write_of_a_replacement(tmp_path):
    calm, _ = busy_world(tmp_path / "calm")
    before = len(calm.sandbox.writes(ENGINE))
    calm.apply(wait=600)
    writes = [call.operation for call in calm.sandbox.writes(ENGINE)[before:] if call.performed]
    assert {"CreateComputeEnvironment", "UpdateJobQueue", "DeleteComputeEnvironment"} <= set(writes)

    def kill_and_recover(number):
        world, job = busy_world(tmp_path / str(number))
        operation = writes[number - 1]
        kill_after(operation, writes[:number].count(operation), world)
        newcomer = world.submit(seconds=1)
        world.apply(wait=600)
        world.assert_converged()
        assert world.sandbox.casualties == []
        assert (world.job_status(job), world.job_status(newcomer)) == ("SUCCEEDED", "SUCCEEDED")
        assert world.members() == list(world.environments()) == calm.members()
        assert world.sandbox.environments[calm.members()[0]].template_version == 2
        assert (
            len(
                world.ec2.describe_launch_template_versions(LaunchTemplateName="worker")[
                    "LaunchTemplateVersions"
                ]
            )
            == 2
        )

    # The last writes take longest to reach, so they start first.
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(kill_and_recover, range(len(writes), 0, -1)))
