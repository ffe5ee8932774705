import pytest

from batchwright.operations import stranded
from batchwright.operations.single import leftovers, namesakes
from batchwright.operations.single.claims import NameClaim
from tests.simulation.guards import returning, setting
from tests.simulation.invariants import Invariant
from tests.simulation.refactors import KEPT, ROLE_HELD, USED, Story, failure_of

# Each guard has the invariant that breaks without it, a way to take it out, and a seed that notices.
GUARDS = {
    "a delete spares what a create wants": (
        KEPT,
        setting(NameClaim, "__or__", lambda _, other: NameClaim()),
        13,
    ),
    "a create refuses a namesake": (Invariant.OWNERSHIP, returning(namesakes, "refusal", None), 0),
    "a create takes what the run lets go": (Invariant.CONVERGES, setting(NameClaim, "is_let_go", False), 0),
    "an update waits for the old role's jobs": (ROLE_HELD, returning(stranded, "after_revising", []), 0),
    "recent use outlives a delete": (
        USED,
        returning(leftovers, "find", leftovers.Leftovers(is_destroy=True)),
        5,
    ),
    "a destroy finishes what was held": (Invariant.TIDY, returning(leftovers, "freed", []), 0),
}


def test_a_batch_of_seeds_loses_nothing_and_converges():
    assert {seed: failure for seed in (*range(6), 69) if (failure := failure_of(seed))} == {}


def test_a_seed_replays_exactly():
    def story():
        lines = []
        Story(3, lines.append).run()
        return [line.partition("{")[0] for line in lines]  # without the requests, which hold random ids

    assert story() == story()


@pytest.mark.parametrize("guard", GUARDS)
def test_the_simulation_notices_a_missing_guard(guard, monkeypatch):
    invariant, take_out, seed = GUARDS[guard]
    take_out(monkeypatch)
    assert (failure_of(seed) or "none").startswith(f"[{invariant}]")
    monkeypatch.undo()
    assert failure_of(seed) is None
