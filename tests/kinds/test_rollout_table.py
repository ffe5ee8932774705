"""The rollout's phases and its table, and the planner's next step in each, with no AWS."""

import pytest

from batchwright.kinds.compute_environment.fleet import Fleet
from batchwright.kinds.compute_environment.rollout import NEXT, Move, Phase, Seen, phase_of
from tests.runner.snapshot import DRAINING, REPLACED, Snapshot, job_on, listing, member

NEW = member("spot-2")
SUPERSEDED = member(marks=REPLACED)
DISABLED = member(marks=REPLACED, state="DISABLED")
MARKED = member(marks=DRAINING, state="DISABLED")


@pytest.mark.parametrize(
    ("old", "listed", "phases"),
    [
        (member(), ["spot"], (Phase.SERVING, Phase.PROVING)),
        (SUPERSEDED, ["spot"], (Phase.SUPERSEDED, Phase.SERVING)),
        (SUPERSEDED, ["spot-2", "spot"], (Phase.SUPERSEDED, Phase.SERVING)),
        (DISABLED, ["spot-2", "spot"], (Phase.DRAINING, Phase.SERVING)),
        (MARKED, ["spot-2"], (Phase.DETACHED, Phase.SERVING)),
    ],
)
def test_a_phase_follows_from_the_marks_the_state_and_the_queues(old, listed, phases):
    fleet = Fleet.of(Snapshot(old, NEW, listing(*listed)).context())
    assert tuple(phase_of(fleet, fleet.own("spot"), one) for one in (old, NEW)) == phases


def test_a_retired_environment_serves_while_nothing_can_take_over():
    fleet = Fleet.of(Snapshot(MARKED, listing("spot")).context())
    assert phase_of(fleet, fleet.own("spot"), MARKED) is Phase.SERVING


@pytest.mark.parametrize(
    ("move", "only_when"),
    [
        (Move.DELETE, {(Phase.DETACHED, Seen.IDLE)}),
        (Move.DETACH, {(Phase.DRAINING, Seen.IDLE)}),
        (Move.DISABLE, {(Phase.SUPERSEDED, Seen.SPARE)}),
        (Move.DISCARD, {(Phase.PROVING, Seen.FAILED), (Phase.DETACHED, Seen.FAILED)}),
        (Move.PROVE, {(Phase.PROVING, Seen.UNPROVED)}),
        (Move.TAKE_OVER, {(Phase.PROVING, Seen.READY), (Phase.SERVING, Seen.READY)}),
    ],
)
def test_a_move_that_could_hurt_work_has_only_these_rows(move, only_when):
    assert {(phase, seen) for phase, row in NEXT.items() for seen in row if row[seen] is move} == only_when


def test_in_every_phase_an_environment_can_be_wanted_again_and_can_fail():
    assert [NEXT[phase][Seen.UNREADY] for phase in Phase] == [Move.PREPARE] * 5
    assert all(Seen.FAILED in NEXT[phase] for phase in Phase)


@pytest.mark.parametrize(
    ("old", "new", "listed", "is_busy", "steps"),
    [
        (member(), member("spot-2", status="CREATING"), ["spot"], True, []),
        (member(), NEW, ["spot"], True, ["mark spot as replaced", "point main at spot-2, spot"]),
        (SUPERSEDED, NEW, ["spot"], False, ["point main at spot-2, spot"]),
        (SUPERSEDED, NEW, ["spot-2", "spot"], True, ["disable spot"]),
        (member(marks=REPLACED, status="UPDATING"), NEW, ["spot-2", "spot"], False, []),
        (DISABLED, NEW, ["spot-2", "spot"], True, ["mark spot as draining"]),
        (MARKED, NEW, ["spot-2", "spot"], True, []),
        (MARKED, NEW, ["spot-2", "spot"], False, ["point main at spot-2"]),
        (MARKED, NEW, ["spot-2"], True, []),
        (MARKED, NEW, ["spot-2"], False, ["delete spot"]),
    ],
)
def test_the_next_steps_of_a_replacement(old, new, listed, is_busy, steps):
    planned = Snapshot(old, new, listing(*listed), jobs=[job_on("spot")] * is_busy).second_pass()
    tasks = [*planned.changes, *planned.housekeeping]
    assert [step.summary for task in tasks for step in task.steps] == steps


def test_one_look_is_not_enough_to_delete():
    (task,) = Snapshot(MARKED, NEW, listing("spot-2")).first_pass().housekeeping
    assert (list(task.steps), task.wait.reason) == ([], "making sure that no job runs on spot")
