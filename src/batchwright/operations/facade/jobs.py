"""The operations on jobs. Only `run` needs a stack file. Without one, the others cover the region."""

from collections.abc import Collection
from dataclasses import replace
from datetime import timedelta
from typing import TYPE_CHECKING

from batchwright.aws.client import Aws
from batchwright.model import masking
from batchwright.model.desired import Stack
from batchwright.model.problems import BatchwrightError
from batchwright.operations.facade.base import Base, stoppable

if TYPE_CHECKING:
    from batchwright.diagnosis.report import Diagnosis
    from batchwright.operations.jobs.cancelling import JobReview
    from batchwright.operations.jobs.following import Follower, Job, OnLog
    from batchwright.operations.jobs.listing import JobList
    from batchwright.operations.jobs.outcomes import Cancellation
    from batchwright.operations.jobs.overrides import Overrides


class JobOperations(Base):
    """A job is given by its id, a unique start of its id, or its name."""

    @stoppable
    def run(
        self,
        name: str,
        overrides: "Overrides | None" = None,
        *,
        queue: str | None = None,
        follow: bool = True,
        on_log: "OnLog | None" = None,
    ) -> "Job":
        """Submits the deployed revision once. `follow` waits for the job, and `stop` leaves it running."""
        from batchwright.operations.jobs.following import Job
        from batchwright.operations.jobs.overrides import Overrides
        from batchwright.operations.jobs.submission import submit

        aws, stack = self._open()
        try:
            job_id = submit(aws, stack, name, queue, overrides or Overrides(), self._tell)
        except BatchwrightError as error:
            raise BatchwrightError(masking.redact_problem(p, stack.secrets) for p in error.problems) from None
        return self._follower(aws, stack, job_id, on_log).follow(is_new=True) if follow else Job(job_id)

    @stoppable
    def logs(self, job_id: str, *, follow: bool = True, on_log: "OnLog | None" = None) -> "Job":
        """Any job's, to its end with `follow`. Of several with one name, the newest."""
        from batchwright.operations.jobs.finding import required, with_retries

        aws, stack = self._open_if_there()
        job_id = with_retries(aws, job_id, required(aws, stack, job_id))[0]["jobId"]
        return self._follower(aws, stack, job_id, on_log).follow(to_the_end=follow)

    @stoppable
    def why(self, job_or_queue: str) -> "Diagnosis":
        """Why a job waits or has failed; for a queue, the job at its head."""
        from batchwright.operations.jobs.why import why

        return why(*self._open_if_there(), job_or_queue)

    @stoppable
    def jobs(
        self,
        *,
        failed: bool = False,
        queue: str | None = None,
        since: timedelta | None = None,
        limit: int = 100,
    ) -> "JobList":
        """Newest first. Without `since`: the last day's, and all that are unfinished."""
        from batchwright.operations.jobs.listing import list_jobs

        return list_jobs(*self._open_if_there(), failed=failed, queue=queue, since=since, limit=limit)

    @stoppable
    def cancel(
        self,
        jobs: Collection[str] = (),
        *,
        blocked_in: str | None = None,
        force: bool = False,
        review: "JobReview | None" = None,
    ) -> "Cancellation":
        """Ends `jobs`, or those that can never start in the queue `blocked_in`. Started ones need `force`.

        `review` sees them first, and calls it off by returning False.
        """
        from batchwright.operations.jobs.cancelling import cancel

        return cancel(*self._open_if_there(), jobs, blocked_in, force, review, self._tell)

    @stoppable
    def retry(
        self,
        job: str,
        overrides: "Overrides | None" = None,
        *,
        queue: str | None = None,
        newest: bool = False,
        everything: bool = False,
        follow: bool = True,
        on_log: "OnLog | None" = None,
    ) -> "Job":
        """Submits what has failed again, or joins a retry that is under way. `overrides` add to the job's.

        `newest` takes its definition's newest revision, and `everything` repeats what has succeeded too.
        """
        from batchwright.operations.jobs.following import Job
        from batchwright.operations.jobs.overrides import Overrides
        from batchwright.operations.jobs.retrying import Asked, retry

        aws, stack = self._open_if_there()
        found = retry(aws, stack, Asked(job, overrides or Overrides(), queue, newest, everything), self._tell)
        if not follow:
            return Job(found.job_id, left_to_retry=found.left)
        ended = self._follower(aws, stack, found.job_id, on_log).follow(is_new=True)
        return replace(ended, left_to_retry=found.left_at_its_end(aws) if ended.ok else found.left)

    def _follower(self, aws: Aws, stack: Stack, job_id: str, on_log: "OnLog | None") -> "Follower":
        from batchwright.operations.jobs.following import Follower

        return Follower(aws, self._in_region, job_id, stack, on_log, self._tell)
