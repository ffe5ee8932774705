import pytest

from tests.simulation.episode import Episode, failure_of
from tests.simulation.guards import GUARDS

# The seed to try first for each missing guard; a change to the engine's calls moves them.
# `python -m tests.simulation --guards --seeds 1500` finds them anew.
CAUGHT_BY = {
    "rules hold a revision": 147,
    "pipes hold a revision": 278,
    "schedules hold a revision": 457,
    "versions hold a revision": 43,
    "executions hold a revision": 7,
    "jobs hold a revision": 1,
    "redrivable executions hold a revision": 9,
    "a computed name delays the sweep": 85,
    "stateMachines hold a revision": 248,
    "a second look": 22,
    "register is not retried blindly": 1,
    "an incomplete scan retires nothing": 78,
    "only our revisions are retired": 2,
    "in place only when idle, with the longest timeout": 1,
    "an environment drains before it goes": 1,
    "a queue's jobs end before an environment leaves it": 3,
    "array children count": 21,
    "the successor is attached first": 4,
    "a queue empties before it goes": 33,
    "callers keep a queue or a machine": 12,
    "template versions in use stay": 1,
    "foreign queues are not moved": 354,
}


@pytest.mark.parametrize("first", range(0, 200, 50))
def test_a_batch_of_seeds_loses_no_work_and_converges(first):
    failures = {seed: failure for seed in range(first, first + 50) if (failure := failure_of(seed)[1])}
    assert failures == {}


def test_episodes_also_pass_through_botocore_s_clients():
    assert [failure_of(seed, real_clients=True)[1] for seed in range(6)] == [None] * 6


def test_a_seed_replays_exactly():
    def story(seed):
        lines = []
        counts = Episode(seed, log=lines.append).run()
        return counts, lines

    stories = {seed: story(seed) for seed in range(20)}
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
