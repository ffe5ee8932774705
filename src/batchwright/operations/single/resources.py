"""One resource at a time: the interface that the Terraform and Pulumi providers share."""

import threading
from datetime import timedelta

from batchwright.aws.client import Aws
from batchwright.model.desired import Retention, Stack
from batchwright.model.problems import BatchwrightError
from batchwright.model.timing import DEFAULT_WAIT
from batchwright.model.values import Kind
from batchwright.operations.single import deleting, previews, putting
from batchwright.operations.single.claims import Claims
from batchwright.operations.single.records import Deletion, Outcome, Preview, ResourceSpec, ResourceState
from batchwright.operations.single.shared_reads import Listing, ReadBacks
from batchwright.operations.single.when_busy import WhenBusy
from batchwright.operations.single.workbench import Workbench, state_of
from batchwright.runner.lookout import SharedLookout

_PLAIN = Deletion()


class SingleResources:
    """Safe to call from many threads. Setting `aws.stop` ends every call soon.

    A call that fails before its first write raises BatchwrightError, or Stopped.
    """

    def __init__(
        self,
        aws: Aws,
        stack: str,
        retention: Retention,
        ignored_tags: frozenset[str] = frozenset(),
        *,
        when_busy: WhenBusy = WhenBusy.FAIL,
        allowed_accounts: tuple[str, ...] = (),
        wait: timedelta = DEFAULT_WAIT,
    ) -> None:
        """`wait` is for running work, in a step that has no `timeout` of its own."""
        self._wait = wait
        self.claims = Claims()
        self._bench = Workbench(
            aws,
            Stack(stack, retention=retention, ignored_tags=ignored_tags, allowed_accounts=allowed_accounts),
            when_busy is WhenBusy.FAIL,
            SharedLookout(aws),
            self.claims,
            threading.Lock(),
            Listing(aws, stack),
            ReadBacks(aws),
        )

    @property
    def place(self) -> str:
        """Names the account, the region and the stack, within which a name stands for one resource."""
        aws = self._bench.aws
        return f"{aws.account}/{aws.region}/{self._bench.stack.name}"

    def require_account_of(self, arn: object) -> None:
        """Refuses another account, where the resource would seem gone or a namesake would pass for it."""
        fields = arn.split(":") if isinstance(arn, str) else []
        aws = self._bench.aws
        if len(fields) < 6 or fields[0] != "arn" or (fields[1], fields[4]) == (aws.partition, aws.account):
            return
        stored, ours = fields[4], aws.account
        if fields[1] != aws.partition:
            stored, ours = f"{stored} of {fields[1]}", f"{ours} of {aws.partition}"
        cause = f"This resource is in account {stored}, but the credentials are for account {ours}"
        remedy = f"Use credentials for account {stored}. To deploy to another account, use another state."
        raise BatchwrightError(cause, remedy)

    def read(self, kind: Kind, name: str) -> ResourceState | None:
        return state_of(self._bench.look(kind, name))

    def preview(self, spec: ResourceSpec, *, exists: bool, drift_only: bool = False) -> Preview:
        """`exists` says that the provider's state has it. `drift_only` skips the scan for holders."""
        bench = self._bench
        return previews.of_update(bench, spec, drift_only) if exists else previews.of_create(bench, spec)

    def put(self, spec: ResourceSpec, *, exists: bool, timeout: timedelta | None = None) -> Outcome:
        """Creates or updates. A drain that outlasts `timeout` is a warning, unless it would be stranded."""
        self._bench.listing.forget(spec.name)
        with self._bench.read_backs.writing():
            self._bench.lookout.turn_to(spec.address, writes=True)
            put = putting.update if exists else putting.create
            return put(self._bench, spec, self._wait if timeout is None else timeout)

    def preview_delete(self, spec: ResourceSpec, removal: Deletion = _PLAIN) -> Preview:
        return deleting.preview(self._bench, spec, removal)

    def delete(
        self, spec: ResourceSpec, removal: Deletion = _PLAIN, *, timeout: timedelta | None = None
    ) -> Outcome:
        """A resource that work still needs is marked and kept. It is an error if that strands the work."""
        self._bench.listing.forget(spec.name)
        return deleting.delete(self._bench, spec, removal, self._wait if timeout is None else timeout)
