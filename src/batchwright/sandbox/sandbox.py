"""The sandbox as its users see it: the modelled account, with botocore clients that call it."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

from batchwright.sandbox.dispatch import Dispatcher
from batchwright.sandbox.model.documents import Doc

if TYPE_CHECKING:
    from botocore.session import Session

    from batchwright.sandbox.in_process import InProcess


class Sandbox(Dispatcher):
    """A model of one AWS account that refuses what AWS refuses. Deterministic for a seed and a clock."""

    def session(self, caller: str = "session", region: str | None = None) -> Session:
        """A botocore session whose clients this sandbox answers, with no socket."""
        return self._front.session(caller, region or self.region)

    def client(self, service: str, caller: str = "test", region: str | None = None) -> Any:
        return self._front.client(service, caller, region or self.region)

    def call(
        self,
        service: str,
        operation: str,
        params: Doc | None = None,
        caller: str = "test",
        region: str | None = None,
    ) -> Doc:
        """As a client's call, but several times faster, and without botocore's check of `params`."""
        return self._front.call(service, operation, params or {}, caller, region or self.region)

    @cached_property
    def _front(self) -> InProcess:
        from batchwright.sandbox.in_process import InProcess  # botocore is slow to import

        return InProcess(self)
