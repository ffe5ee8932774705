import pytest

from tests.simulation.episode import Episode, failure_of
from tests.simulation.guards import GUARDS

# A seed that notices each missing guard; a change to the engine's calls moves them.
# `python -m tests.simulation --guards --seeds 1500` finds them anew.
CAUGHT_BY = {
    "rules hold a revision": 2,
    "schedules hold a revision": 4,
    "pipes hold a revision": 2,
    "subscribers hold a revision": 1,
    "functions hold a revision": 6,
    "queueTags hold a revision": 2,
    "stateMachines hold a revision": 12,
    "versions hold a revision": 19,
    "executions hold a revision": 27,
    "jobs hold a revision": 16,
    "definitions hold a revision": 18,
    "redrivable executions hold a revision": 17,
    "a recent job holds its revision": 7,
    "a recent job holds its queue": 0,
    "a recent execution holds its machine": 29,
    "a recent Express execution holds its machine": 151,
    "a redrivable execution holds its machine": 3,
    "old use holds nothing": 6,
    "an incomplete scan retires nothing": 17,
    "what a job was submitted with holds": 261,
    "a name holds as an ARN does": 261,
    "a computed name delays the sweep": 2,
    "a computed name keeps a queue": 4,
    "a mark has the time of its write": 0,
    "Express executions are waited out": 6,
    "holders keep a revision from a sweep": 1,
    "a sweep leaves a stack's names alone": 6,
    "callers keep a queue": 3,
    "executions keep a machine": 12,
    "callers keep a version": 22,
    "only our versions are retired": 26,
    "our versions are retired": 9,
    "a second look": 79,
    "a second scan": 34,
    "register is not retried blindly": 10,
    "only our revisions are retired": 17,
    "foreign queues are not moved": 3,
    "in place only when idle, with the longest timeout": 14,
    "an environment drains before it goes": 1,
    "a queue's jobs end before an environment leaves it": 1,
    "array children count": 11,
    "the successor is attached first": 5,
    "a queue empties before it goes": 20,
    "template versions in use stay": 12,
    "creations come before removals": 6,
    "what is removed has a grace period": 32,
    "the lease is renewed": 28,
    "a rollback looks for dead pins": 24,
    "a mark makes room for itself": 0,
    "an environment that takes overflow is rolled": 16,
    "a new environment is proved": 20,
    "a renamed schedule takes over the work and its beat": 1,
    "a handover waits for a quiet moment": 1,
    "an update keeps a rate's beat": 1,
    "only signed schedules are the stack's": 1,
    "revisions keep a consumable resource": 1,
    "a canary must succeed": 0,
    "a new AMI is tried before an update in place": 25,
    "proofs gate the deploy": 1,
    "a full queue keeps its largest environment": 24,
    "echoes are recorded": 0,
}


@pytest.mark.parametrize("first", [0, 20, *(pytest.param(n, marks=pytest.mark.slow) for n in (40, 60, 80))])
def test_a_batch_of_seeds_loses_no_work_and_converges(first):
    failures = {seed: failure for seed in range(first, first + 20) if (failure := failure_of(seed)[1])}
    assert failures == {}


@pytest.mark.parametrize("seed", [432, 1013, 1169, 3859, 3863, 3963, 5893, 8083])
def test_rare_stories(seed):
    """Seeds that have found faults, most of them in full queues and in the handover of schedules."""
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
    seed = CAUGHT_BY[guard]
    failure = failure_of(seed, stress=stress)[1] or "none"
    assert failure.startswith(f"[{invariant}]"), f"find another seed, as CAUGHT_BY says: {failure}"
    monkeypatch.undo()
    assert failure_of(seed, stress=stress)[1] is None
