"""The one path that every call takes, with its log and its faults."""

from collections.abc import Callable
from functools import partial
from random import Random

from batchwright.sandbox.account import AccountState
from batchwright.sandbox.admission import Admission, KeyFault, TokenBucket
from batchwright.sandbox.calls import Call, Callback, is_write
from batchwright.sandbox.clock import RealClock, TimeSource
from batchwright.sandbox.errors import AwsError
from batchwright.sandbox.model.documents import Doc, T, clone
from batchwright.sandbox.model.functions import hide_locked_environments
from batchwright.sandbox.model.operations import Operation
from batchwright.sandbox.model.read_back import alter_reply
from batchwright.sandbox.model.region import RegionState
from batchwright.sandbox.model.stepfunctions.encryption import key_use
from batchwright.sandbox.model.switches import Switches
from batchwright.sandbox.model.triggers.rules import key_to_read
from batchwright.sandbox.moto_bridge import MotoBridge


class Dispatcher(AccountState):
    """Answers the calls that the two front ends, `in_process` and `wire`, hand to it."""

    def __init__(
        self,
        clock: TimeSource | None = None,
        switches: Switches | None = None,
        seed: int = 0,
        region: str = "us-east-1",
        account: str = "123456789012",
    ) -> None:
        super().__init__(region, account)
        self.reset(clock=clock or RealClock(), switches=switches or Switches(), seed=seed)

    def reset(
        self, clock: TimeSource | None = None, switches: Switches | None = None, seed: int | None = None
    ) -> None:
        """Wipes all state, calls and faults. Sessions and clients stay usable; omitted arguments stay."""
        with self._lock:
            self._start_afresh(
                clock or self.clock, switches or self.switches, self.seed if seed is None else seed
            )
            self.calls: list[Call] = []
            self.before_call: list[Callback] = []
            self.after_call: list[Callback] = []
            self.moto = MotoBridge(self.account)
            self._admission = Admission(self.account)
            self._stale_chance = 0.0
            self._stale_random = Random(self.seed + 1)  # separate, so that stale reads change no id

    def writes(self, caller: str | None = None) -> list[Call]:
        """The calls that asked for a change, refused ones included."""
        return [call for call in self.calls if call.is_write and caller in (None, call.caller)]

    def deny(self, *actions: str, caller: str | None = None) -> None:
        """Refuses IAM actions such as "states:ListExecutions" or "pipes:*", to one caller or to all."""
        self._admission.denials += [(action, caller) for action in actions]

    def deny_key(self, key_id: str, caller: str | None = None) -> None:
        """Refuses a KMS key, spelled as what it encrypts spells it, to one caller or to all."""
        self._admission.key_faults.append(KeyFault(key_id, "KmsAccessDeniedException", caller))

    def disable_key(self, key_id: str) -> None:
        self._admission.key_faults.append(KeyFault(key_id, "KmsInvalidStateException"))

    def throttle_key(self, key_id: str, calls: int = 1) -> None:
        """KMS throttles the next `calls` calls that need this key."""
        self._admission.key_faults.append(KeyFault(key_id, "KmsThrottlingException", calls_left=calls))

    def allow_all(self) -> None:
        """Lifts every denial, and every fault of a key."""
        self._admission.denials = []
        self._admission.key_faults = []

    def limit_rate(self, calls_per_second: float | None, burst: float | None = None) -> None:
        """One token bucket for all calls. None lifts the limit."""
        self._admission.rate_limit = (
            TokenBucket(burst or max(1.0, calls_per_second), calls_per_second) if calls_per_second else None
        )

    def stale_reads(self, chance: float, seconds: float = 3.0) -> None:
        """From now on, this share of reads shows the state of up to `seconds` ago. 0 turns it off."""
        with self._home():
            self._stale_chance = chance
            self._journal.memory_seconds = seconds if chance else 0.0
            if not self._journal.memory_seconds:
                self._journal.forget()

    def dispatch(
        self,
        service: str,
        operation: str,
        params: Doc,
        caller: str,
        region: str,
        perform: Callable[[Call], T],
    ) -> T:
        """Logs a call and takes it through the callbacks and the gate."""
        call = Call(service, operation, params, caller, is_write(operation), None, self.clock.now(), region)
        self.calls.append(call)
        try:
            for callback in tuple(self.before_call):
                callback(call)
            try:
                with self._lock:
                    self._admission.admit(call, self.clock.now().timestamp(), self.switches)
                reply = perform(call)
                call.performed = call.error is None
            except AwsError as refusal:
                call.error = refusal.code
                self._tell_after(call)
                raise
            self._tell_after(call)
        except BaseException as error:
            call.error = error.code if isinstance(error, AwsError) else type(error).__name__
            raise
        return reply

    def answer(self, operation: Operation, call: Call) -> Doc:
        """The model's reply to a call."""
        with self._lock:
            region = self.state(call.region)
            if call.service == "stepfunctions" and (use := key_use(region, call.operation, call.params)):
                self._admission.admit_key_use(call.caller, *use)
            if call.service == "events" and (key := key_to_read(region, call.operation, call.params)):
                self._admission.admit_to_bus(call, key, names_kms=self.switches.bus_denial_names_kms)
            if call.is_write:
                return operation.reply(region, clone(call.params))
            reply = self._read(operation, region, call.params)
            if call.operation == "ListFunctions":
                hide_locked_environments(reply, partial(self._admission.admit_key_use, call.caller))
            return alter_reply(self.switches.read_back, call.service, call.operation, reply)

    def _read(self, operation: Operation, region: RegionState, params: Doc) -> Doc:
        if operation.may_be_stale and self._stale_chance and self._stale_random.random() < self._stale_chance:
            with self._journal.rewound(self._stale_random.uniform(0, self._journal.memory_seconds)):
                return operation.reply(region, params)
        return operation.reply(region, params)

    def new_client_token(self) -> str:
        """An idempotency token that follows from the seed."""
        with self._home() as home:
            return home.new_uuid()

    def _tell_after(self, call: Call) -> None:
        for callback in tuple(self.after_call):
            callback(call)
