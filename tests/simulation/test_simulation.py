import pytest

from tests.simulation.episode import Episode, failure_of
from tests.simulation.guards import GUARDS

# The seed to try first for each missing guard; a change to the engine's calls moves them.
# `python -m tests.simulation --guards --seeds 1500` finds them anew.
CAUGHT_BY = {
    "rules hold a revision": 153,
    "schedules hold a revision": 270,
    "pipes hold a revision": 12,
    "stateMachines hold a revision": 70,
    "versions hold a revision": 37,
    "executions hold a revision": 5,
    "jobs hold a revision": 34,
    "definitions hold a revision": 19,
    "redrivable executions hold a revision": 5,
    "an incomplete scan retires nothing": 9,
    "what a job was submitted with holds": 131,
    "a name holds as an ARN does": 70,
    "a computed name delays the sweep": 173,
    "a computed name keeps a queue": 367,
    "a mark has the time of its write": 1,
    "Express executions are waited out": 7,
    "holders keep a revision from a sweep": 5,
    "a sweep leaves a stack's names alone": 0,
    "callers keep a queue": 69,
    "executions keep a machine": 142,
    "callers keep a version": 34,
    "only our versions are retired": 1,
    "our versions are retired": 4,
    "a second look": 365,
    "a second scan": 9,
    "register is not retried blindly": 47,
    "only our revisions are retired": 19,
    "foreign queues are not moved": 24,
    "in place only when idle, with the longest timeout": 22,
    "an environment drains before it goes": 2,
    "a queue's jobs end before an environment leaves it": 2,
    "array children count": 39,
    "the successor is attached first": 6,
    "a queue empties before it goes": 21,
    "template versions in use stay": 0,
    "creations come before removals": 0,
    "what is removed has a grace period": 10,
    "the lease is renewed": 6,
    "a rollback looks for dead pins": 16,
    "a mark makes room for itself": 1,
    "an environment that takes overflow is rolled": 54,
    "a new environment is proved": 39,
    "a new AMI is never tried in place": 0,
    "a renamed schedule takes over at one moment": 0,
    "revisions keep a consumable resource": 2,
    "echoes are recorded": 20,
}


@pytest.mark.parametrize("first", range(0, 100, 25))
def test_a_batch_of_seeds_loses_no_work_and_converges(first):
    failures = {seed: failure for seed in range(first, first + 25) if (failure := failure_of(seed)[1])}
    assert failures == {}


@pytest.mark.parametrize("seed", [4153, 4858, 8763])
def test_rare_stories(seed):
    """A schedule takes another's times, or comes back. A canary's queue is deleted twice in one run."""
    assert failure_of(seed)[1] is None


def test_episodes_also_pass_through_botocore_s_clients():
    assert [failure_of(seed, real_clients=True)[1] for seed in range(6)] == [None] * 6


def test_a_seed_replays_exactly():
    def story(seed):
        lines = []
        counts = Episode(seed, log=lines.append).run()
        return counts, lines

    stories = {seed: story(seed) for seed in range(10)}
    assert any(counts["races"] for counts, _ in stories.values())
    assert {seed: story(seed) for seed in stories} == stories


@pytest.mark.parametrize("guard", GUARDS)
def test_the_simulation_notices_a_missing_guard(guard, monkeypatch):
    invariant, take_out, stress = GUARDS[guard]
    take_out(monkeypatch)
    seeds = [CAUGHT_BY[guard], *range(1500)]
    seed = next(
        (seed for seed in seeds if (failure_of(seed, stress=stress)[1] or "").startswith(f"[{invariant}]")),
        None,
    )
    assert seed is not None
    monkeypatch.undo()
    assert failure_of(seed, stress=stress)[1] is None
