"""The list that a queue is given next, with no AWS."""

import pytest

from batchwright.kinds.compute_environment import wiring
from batchwright.kinds.compute_environment.fleet import Fleet
from batchwright.model.waits import On
from tests.runner.snapshot import DRAINING, REPLACED, Snapshot, job_on, listing, member


def wire(members, listed, wanted, jobs=()):
    queue = listing(*listed)
    fleet = Fleet.of(Snapshot(*members, queue, jobs=jobs).context())
    return wiring.wire(fleet, queue, [(order, fleet.group_for(name)) for order, name in enumerate(wanted, 1)])


def names(wired):
    return [one.name for _, one in wired.entries]


def test_a_successor_takes_the_place_and_its_predecessor_goes_last():
    wired = wire([member("a", REPLACED), member("a-2"), member("b")], ["a", "b"], ["a", "b"])
    assert (names(wired), wired.is_writable) == (["a-2", "b", "a"], True)


@pytest.mark.parametrize("status", ["CREATING", "INVALID"])
def test_a_successor_that_is_not_valid_is_not_listed(status):
    wired = wire([member("a", REPLACED), member("a-2", status=status)], ["a"], ["a"])
    assert (names(wired), wired.differs) == (["a"], False)


def test_a_full_queue_keeps_the_old_one_until_it_has_drained():
    others, listed = [member("a-2"), member("b"), member("c")], ["a", "b", "c"]
    old = member("a", DRAINING, state="DISABLED")
    busy = wire([old, *others], listed, listed, [job_on("a")])
    assert (names(busy), [group.name for group in busy.starved], busy.wait.on) == (listed, ["a"], On.WORK)
    assert names(wire([old, *others], listed, listed)) == ["a-2", "b", "c"]


def test_one_that_the_file_drops_stays_last_while_the_queue_s_jobs_run_on_it():
    both = [member("a"), member("b")]
    assert names(wire(both, ["a", "b"], ["b"])) == ["b", "a"]  # until then, jobs may still start on it
    busy = wire(both, ["b", "a"], ["b"], [job_on("a")])
    assert (names(busy), busy.wait.on) == (["b", "a"], On.WORK)
    assert names(wire(both, ["b", "a"], ["b"])) == ["b"]


def test_nothing_is_written_over_a_list_that_names_something_unseen():
    wired = wire([member("a")], ["a", "unseen"], ["a"])
    assert (wired.is_writable, wired.wait.reason) == (False, "unseen is not visible yet")
