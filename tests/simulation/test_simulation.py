import pytest

from tests.simulation.episode import Episode, failure_of
from tests.simulation.guards import GUARDS

# A seed that notices each missing guard; a change to the engine's calls moves them.
# `python -m tests.simulation --guards --seeds 1500` finds them anew.
CAUGHT_BY = {
    "rules hold a revision": 1,
    "schedules hold a revision": 0,
    "pipes hold a revision": 1,
    "subscribers hold a revision": 1,
    "functions hold a revision": 1,
    "queueTags hold a revision": 1,
    "stateMachines hold a revision": 0,
    "versions hold a revision": 11,
    "executions hold a revision": 9,
    "jobs hold a revision": 66,
    "definitions hold a revision": 23,
    "redrivable executions hold a revision": 0,
    "a recent job holds its revision": 14,
    "a recent job holds its queue": 30,
    "a recent execution holds its machine": 4,
    "a recent Express execution holds its machine": 31,
    "a redrivable execution holds its machine": 2,
    "old use holds nothing": 3,
    "an incomplete scan retires nothing": 2,
    "what a job was submitted with holds": 118,
    "a name holds as an ARN does": 118,
    "a computed name delays the sweep": 0,
    "a computed name keeps a queue": 10,
    "a mark has the time of its write": 1,
    "Express executions are waited out": 4,
    "holders keep a revision from a sweep": 1,
    "a sweep leaves a stack's names alone": 8,
    "callers keep a queue": 0,
    "executions keep a machine": 0,
    "callers keep a version": 33,
    "only our versions are retired": 4,
    "our versions are retired": 15,
    "a second look": 389,
    "a second scan": 35,
    "register is not retried blindly": 7,
    "only our revisions are retired": 26,
    "foreign queues are not moved": 9,
    "in place only when idle, with the longest timeout": 2,
    "an environment drains before it goes": 2,
    "a queue's jobs end before an environment leaves it": 2,
    "array children count": 0,
    "the successor is attached first": 25,
    "a queue empties before it goes": 5,
    "template versions in use stay": 1,
    "creations come before removals": 5,
    "what is removed has a grace period": 32,
    "the lease is renewed": 5,
    "a rollback looks for dead pins": 99,
    "a mark makes room for itself": 0,
    "an environment that takes overflow is rolled": 21,
    "a new environment is proved": 23,
    "a canary must succeed": 1,
    "a new AMI is tried before an update in place": 83,
    "a full queue keeps its largest environment": 6,
    "proofs gate the deploy": 1,
    "a renamed schedule takes over the work and its beat": 13,
    "a handover waits for a quiet moment": 92,
    "an update keeps a rate's beat": 0,
    "only signed schedules are the stack's": 3,
    "revisions keep a consumable resource": 0,
    "echoes are recorded": 9,
}


@pytest.mark.parametrize("first", [0, 20, *(pytest.param(n, marks=pytest.mark.slow) for n in (40, 60, 80))])
def test_a_batch_of_seeds_loses_no_work_and_converges(first):
    failures = {seed: failure for seed in range(first, first + 20) if (failure := failure_of(seed)[1])}
    assert failures == {}


RARE = [432, 1013, 1169, 3859, 3863, 3963, 5893, 8083, 100952, 202759, 203141, 205028, 206774, 207259, 207736]
RARE += [401671, 401723, 402749, 402830, 402863, 404964, 604173, 800626, 822936]
RARE += [843017, 845219, 846520, 847419, 861360]


@pytest.mark.parametrize("seed", RARE)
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
