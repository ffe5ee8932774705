"""Makes each scan that a plan asks for: as narrow as it can be, and in a deploy only if it is cheap."""

from datetime import datetime, timedelta

from batchwright.aws.meter import Budget, TooCostly
from batchwright.aws.scans import BY_FLAGS, BY_RETENTION, Reach
from batchwright.kinds.compute_environment.fleet import Fleet
from batchwright.lifecycle.context import Context
from batchwright.model.live import Live
from batchwright.model.observed import (
    LEFT_FOR_PRUNE,
    STANDING_CALLERS,
    CanariesIn,
    DiagnosisOf,
    Listing,
    Need,
    ProbesOf,
    Question,
    Scan,
    UseOf,
    UseOfRevisions,
    VersionsOf,
)
from batchwright.model.timing import LAG
from batchwright.model.values import Kind
from batchwright.runner.lookout import Lookout, Wanted

_LEFT = Scan(gaps=[LEFT_FOR_PRUNE])
# What a deploy spends on a scan of the region: enough for 16 machines, or 20 queues, or 100 triggers,
# or 1,000 unfinished jobs.
_HOLDERS = Budget(expected_calls=100, calls=150, time=timedelta(seconds=15))
_LEAST_DEFINITION_PAGES = 5
_USE = Budget(expected_calls=60, calls=70)
_FAR_JOBS = Budget(expected_calls=200, calls=250)
_TEMPLATE_USERS = Budget(expected_calls=0, calls=10)
_OWN_WORK = Budget(expected_calls=1000, calls=400, time=timedelta(seconds=15))


class Scanning:
    """For one survey."""

    def __init__(self, lookout: Lookout, began: datetime) -> None:
        self.lookout = lookout
        self._scanner = lookout.scanner
        self._latest: dict[Need, Scan] = {}
        self._own_work: Scan | None = None
        self._given_up: set[Need] = set()
        self._has_given_up_on_use = False
        self._began = began  # ages count from it, so that each pass says the same

    def make(self, need: Question, fleet: Fleet, fresh_from: datetime | None = None) -> Scan:
        context = fleet.context
        if isinstance(need, VersionsOf):
            return self._scanner.old_versions(
                context.observed.named(Kind.STATE_MACHINE, need.machine)[0], need
            )
        if isinstance(need, CanariesIn):
            return self._scanner.canaries(need.queue)
        if isinstance(need, ProbesOf):
            return self._scanner.probes(need.queue)
        if isinstance(need, DiagnosisOf):
            from batchwright.diagnosis.job import explain_canary  # It is slow to import, and seldom needed.

            return Scan(diagnosis=explain_canary(self.lookout.aws, need.job))
        if isinstance(need, UseOf):
            queue = next(
                (live for live in context.observed.all(Kind.JOB_QUEUE) if live.arn == need.arn), None
            )
            if queue:
                return self._scanner.use_of_queue(queue, self._began)
            return self._scanner.use_of_machine(need, self._began)
        if isinstance(need, UseOfRevisions):
            return self._use_of_revisions(need, context.options.tidying.is_thrifty)
        if need is Need.JOBS:
            return self._scanner.jobs(
                fleet.queues_to_watch(), counts_waiting=context.options.reporting.counts_waiting_jobs
            )
        is_thrifty = context.options.tidying.is_thrifty
        if need not in (Need.FAR_JOBS, Need.TEMPLATE_USERS):
            return self._holders(need, fleet, fresh_from)
        if is_thrifty and need in self._given_up:
            return _LEFT
        try:
            if need is Need.TEMPLATE_USERS:
                return self._scanner.template_users(_TEMPLATE_USERS if is_thrifty else None)
            return self._scanner.places([*fleet.queues.values()], _FAR_JOBS if is_thrifty else None)
        except TooCostly:
            self._given_up.add(need)
            return _LEFT

    def _use_of_revisions(self, need: UseOfRevisions, is_thrifty: bool) -> Scan:
        # A provider's resources share their readings, as far as any read may be stale anyway (QL4).
        read_after = need.read_after or self._began - LAG
        if is_thrifty and self._has_given_up_on_use:
            return _LEFT
        try:
            return self._scanner.use_of_revisions(
                need.arns, read_after, self._began, _USE if is_thrifty else None
            )
        except TooCostly:
            self._has_given_up_on_use = True
            return _LEFT

    def _holders(self, need: Need, fleet: Fleet, fresh_from: datetime | None) -> Scan:
        context, latest = fleet.context, self._latest.get(need)
        in_file = {item.name for item in context.stack.of_kind(Kind.STATE_MACHINE)}
        own = in_file | {machine.name for machine in _own(fleet, Kind.STATE_MACHINE)}
        pages = max(_LEAST_DEFINITION_PAGES, len(context.observed.resources.get(Kind.JOB_DEFINITION, ())))
        narrowing = BY_RETENTION if context.options.tidying.sweeps is None else BY_FLAGS
        wanted = Wanted(
            need,
            Reach.of(need, context.stack.retention, own, narrowing),
            _HOLDERS._replace(definition_pages=pages) if context.options.tidying.is_thrifty else None,
            not_before=fresh_from or (latest.began if latest else None),  # never one older than the last
            is_fresh=fresh_from is not None,
            listing=_listing_at_hand(context) if need is Need.PINS else None,
        )
        if wanted.budget and (need in self._given_up or context.observed.is_crowded):
            return self._what_is_known(need, fleet)
        if (found := self.lookout.holders(wanted)) is None:
            self._given_up.add(need)
            return self._what_is_known(need, fleet)
        self._latest[need] = found
        return found

    def _what_is_known(self, need: Need, fleet: Fleet) -> Scan:
        """Enough to name the work that a deploy protects."""
        if self._own_work is None and need is not Need.PINS and need not in self._latest:
            names = {name for found in fleet.context.observed.resources.values() for name in found}
            machines, queues = _own(fleet, Kind.STATE_MACHINE), _own(fleet, Kind.JOB_QUEUE)
            try:
                self._own_work = self._scanner.own_work(machines, queues, names, _OWN_WORK)
            except TooCostly:
                self._own_work = Scan()
        return (self._latest.get(need) or self._own_work or Scan())._replace(gaps=_LEFT.gaps, is_fresh=False)


def _listing_at_hand(context: Context) -> Listing | None:
    """The one that this pass goes by will do for a scan for pins, as long as nothing is retired on that.

    Where `retention.scan` names only standing callers, it is also the scan for holders.
    """
    listing = context.observed.listing
    only_advises = not context.stack.retention.scan <= STANDING_CALLERS
    return listing if only_advises and listing and listing.began >= context.now else None


def _own(fleet: Fleet, kind: Kind) -> list[Live]:
    return [live for live in fleet.context.observed.all(kind) if live.owner == fleet.context.stack.name]
