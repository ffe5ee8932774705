"""What goes wrong between the engine and AWS, chosen anew for each deploy."""

from typing import NamedTuple

from batchwright.sandbox import AwsError, LostReply, ReadBack, Switches, throttled

_DENIABLE = (
    *("ListExecutions", "ListJobs", "DescribeJobs", "ListRules", "ListPipes", "GetSchedule"),
    *("ListFunctions", "DescribeSubscriber"),
    *("ListStateMachineAliases", "CreateJobQueue", "CreateJobQueue", "CreateComputeEnvironment"),
    *("CreateStateMachine", "UpdateStateMachine", "RegisterJobDefinition"),
)
_OF_TRIGGERS = ("CreateSchedule", "UpdateSchedule", "DeleteSchedule", "PutTargets")
_SLOW_IN_A_BUSY_ACCOUNT = ("ListEventBuses", "ListSchedules", "ListPipes", "ListExecutions")

# Fields that no table of the engine's knows.
_SURPRISES = (
    ReadBack("launchTemplates", "EbsOptimized", False),
    ReadBack("computeEnvironments", "context", "chosen by AWS"),
    ReadBack("computeEnvironments", "computeResources.bidPercentage", 100),
    ReadBack("computeEnvironments", "computeResources.instanceTypes", lambda names: [f"{names[0]}.*"]),
    ReadBack("jobQueues", "priority", lambda priority: priority * 10),
    ReadBack("jobDefinitions", "containerProperties.user", "root"),
    ReadBack("stateMachines", "tracingConfiguration", lambda _: {"enabled": True}),
)


class Crash(BaseException):
    """The process dies: no handler of the engine's may run on."""


class Stress(NamedTuple):
    """What happens in every deploy of an episode, where chance alone seldom brings it."""

    denied: str | None = None
    slowest_read: int = 0
    stale_reads: bool = False
    is_bare: bool = False  # keep 1, no grace period, and no other work that would hold things anyway
    has_canaries: bool = False
    has_new_amis: bool = False
    has_full_queues: bool = False
    has_no_proof: bool = False
    has_triggers: bool = False
    has_sweeps: bool = False
    has_unseen_callers: bool = False
    form: str | None = None  # of every machine's task
    edit: str | None = None  # a method of `Author`
    way: str | None = None  # a method of `Episode` that deploys
    meddling: str | None = None  # a method of `Meddlers`
    work_after: tuple[str, str] = ("", "")  # an operation of the engine's, and a method of `Workers`


NO_STRESS = Stress()


_MET_BY_NO_STORY = ("spending_lowers_total", "commands_show_parameters", "jobs_gain_a_tag")


def random_switches(random):
    """Each yes-or-no switch that a story can meet, both ways, and lags up to what the engine allows for."""
    flips = {
        name: random.random() < 0.5
        for name, value in vars(Switches()).items()
        if isinstance(value, bool) and name not in _MET_BY_NO_STORY
    }
    return Switches(
        **flips,
        settle_seconds=random.choice((0.2, 0.5, 0.5, 4)),
        deleted_lingers_seconds=random.choice((0, 2)),
        relationship_lingers_seconds=random.choice((0, 1, 8)),
        old_definition_seconds=random.choice((0, 1, 3)),
        old_definition_chance=random.choice((0.5, 1)),
        finished_job_seconds=random.choice((7, 7, 30)) * 86400,
        page_size_cap=random.choice((None, None, None, 2)),
        read_back=tuple(random.sample(_SURPRISES, 2)) if random.random() < 0.12 else (),
    )


class Faults:
    def __init__(self, sandbox, random, counts):
        self._sandbox, self._random, self._counts = sandbox, random, counts
        self.reshapes_reads = bool(sandbox.switches.read_back)
        self.stop()

    def stop(self):
        self._error_rate = self._crash_rate = self._slowest_read = 0.0
        self._denied = None
        self.hides_writes = False
        self._sandbox.stale_reads(0)

    def choose(self, stress, *, has_triggers):
        """Returns what was chosen, for the seed's story."""
        random = self._random
        self._error_rate = random.choice((0, 0.01, 0.06))
        self._crash_rate = random.choice((0, 0, 0.05, 0.15))
        self._denied = random.choice(_DENIABLE) if random.random() < 0.2 else None
        if has_triggers and random.random() < 0.2:
            self._denied = random.choice(_OF_TRIGGERS)
        self._slowest_read = random.choice((0, 0, 0, 0, 10, 100))
        self._denied = stress.denied or self._denied
        self._slowest_read = stress.slowest_read or self._slowest_read
        self._counts["deploys with slow scans"] += bool(self._slowest_read)
        if random.random() < 0.3 or stress.stale_reads:
            self._sandbox.stale_reads(random.choice((0.2, 0.6)), 3)
            self.hides_writes = True
        if random.random() < 0.06:
            self._sandbox.invalidate_next_environment()
        return f"denied {self._denied}, reads of up to {self._slowest_read} s, stale {self.hides_writes}"

    def latency(self, call):
        slowest = self._slowest_read if call.operation in _SLOW_IN_A_BUSY_ACCOUNT else 0
        return self._random.random() * (slowest or 0.03)

    def before(self, call, operation):
        self._maybe_crash(call, operation)
        if call.operation == self._denied:
            raise AwsError("AccessDeniedException", "not allowed", 403)
        if self._random.random() < self._error_rate:
            self._counts["throttles and 5xx"] += 1
            raise self._random.choice((throttled(call.service), AwsError("ServerException", "oops", 500)))

    def after(self, call, operation):
        self._maybe_crash(call, operation)
        if self._random.random() < self._error_rate * (3 if call.is_write else 0.3):
            self._counts["lost replies"] += 1
            raise self._random.choice((LostReply(), AwsError("ServerException", "oops", 500)))

    def _maybe_crash(self, call, operation):
        if call.is_write and self._random.random() < self._crash_rate / 2:
            operation.has_crashed = True
            raise Crash
