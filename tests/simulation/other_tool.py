"""A tool that registers revisions and never deregisters one, and what `sweep` must leave of them."""

from tests.simulation import stacks
from tests.simulation.account import RETIRE, Person
from tests.simulation.invariants import Broken, Invariant

SWEPT = "nf-*"
NAMES = ("nf-one", "nf-two", "spared")


class OtherTool(Person):
    def deploy(self):
        return self.do_one_of([self.register_a_revision])

    def register_a_revision(self):
        is_full = self.random.random() < 0.05
        tags = {f"theirs{number}": "tag" for number in range(50 if is_full else 1)}
        name = self.random.choice((NAMES[0], *NAMES))
        request = stacks.job_definition(self.random.randint(1, 3))
        self.call("batch", "RegisterJobDefinition", jobDefinitionName=name, tags=tags, **request)

    def check_end_state(self):
        """Once the work has ended, only the newest is left, and those with no room for a mark."""
        for name in NAMES[:2]:
            active = [r for r in self.sandbox.revisions.values() if r.name == name and r.status == "ACTIVE"]
            left = [revision.arn for revision in active[:-1] if len(revision.tags) < 50]
            if left or any(RETIRE in revision.tags for revision in active):
                raise Broken(Invariant.TIDY, f"a sweep has left {left}, or a mark on {name}")
