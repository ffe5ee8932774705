"""Each of Pulumi's operations on one resource, as calls to the engine."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from pulumi.runtime.proto import provider_pb2 as pb

from batchwright.foreign.dialects.argument_table import ARGUMENTS
from batchwright.foreign.dialects.arguments import PULUMI
from batchwright.model.problems import BatchwrightError, Problem
from batchwright.model.values import UNKNOWN, Address, Json, Kind, Path, Unknown
from batchwright.operations.single.instances import InstanceTag, configuration_id
from batchwright.operations.single.records import Outcome, Preview, ResourceState
from batchwright.operations.single.resources import SingleResources
from batchwright.plugins import adapter
from batchwright.plugins.connections import Connections
from batchwright.plugins.pulumi import diffs, paths, wire
from batchwright.plugins.pulumi.inputs import Inputs, canonical
from batchwright.plugins.pulumi.log import Log, inert
from batchwright.plugins.pulumi.naming import automatic_name

# Stored in users' state. Pulumi shows no output that begins with two underscores.
INSTANCE = "__instance"
CANCELLED = Problem("Cancelled before it finished", "The next `pulumi up` carries on from here.")


class PartialFailure(BatchwrightError):
    """The resource exists, so Pulumi must remember it and try again with an update."""

    def __init__(self, problems: Iterable[Problem], name: str, inputs: Json, outputs: Json) -> None:
        super().__init__(problems)
        self.name, self.inputs, self.outputs = name, inputs, outputs


class Operations:
    """Serves one request."""

    def __init__(self, kind: Kind, urn: str, connections: Connections, default_tags: Any, log: Log) -> None:
        self._kind = kind
        self._urn = urn
        self._connections = connections
        self._default_tags = default_tags
        self._log = log
        self._seen: list[Inputs] = []

    def masked(self, text: str) -> str:
        """Masks the secrets of all the properties in the request, old and new."""
        for inputs in self._seen:
            text = inputs.masked(text)
        return text

    def check(self, request: pb.CheckRequest) -> pb.CheckResponse:
        new = self._inputs(wire.load(request.news))
        try:
            if errors := new.shape_problems():
                raise BatchwrightError(errors)
            olds = wire.plain(wire.load(request.olds))
            name = new.given.name or automatic_name(request, olds, new.given.name_prefix)
            region = new.given.region or self._connections.region()
            if isinstance(region, str):  # Pulumi calls no Check in a destroy, so this run is not a destroy
                self._declare(name, region)
        except BatchwrightError as error:
            return pb.CheckResponse(inputs=request.news, failures=failures(error.problems, self.masked))
        new = self._inputs({**new.properties, "name": name, "region": region})
        errors, warnings = new.findings()
        self._warn(warnings)
        return pb.CheckResponse(inputs=wire.dump(new.checked), failures=failures(errors, self.masked))

    def diff(self, request: pb.DiffRequest) -> pb.DiffResponse:
        """Asks AWS, so that a new template version or a deletion by hand needs no refresh."""
        olds = wire.load(request.olds)
        old, new = self._inputs(olds), self._inputs(wire.load(request.news))
        claims, stored = self._engine(old).claims, old.spec(request.id, olds.get(INSTANCE), olds)
        replaces = ["name"] if (new.given.name or request.id) != request.id else []
        if self._region(old) != self._region(new):
            replaces.append("region")
        if replaces:
            claims.let_go(stored.address, stored.entry, is_replaced=True)
            return diffs.response(diffs.in_program(olds, old, new), olds, new.checked, replaces)
        ignored = [paths.parse(path) for path in request.ignoreChanges]
        new = self._ignoring(ignored, request.id, new)
        also = [("tagsAll", *path[1:]) for path in ignored if path[:1] == ("tags",)]
        olds = _overlaid(self._kind, olds, wire.plain(new.checked), [*ignored, *also])
        old = self._inputs(olds)
        spec = new.spec(request.id, olds.get(INSTANCE), olds)
        preview = self._engine(new).preview(spec, exists=True, drift_only=True)
        wanted = diffs.in_program(olds, old, new)
        drifted = diffs.in_aws(preview, old, new)
        changed = wanted | drifted or diffs.without_arguments(preview, olds, old, new)
        self._explain(preview, diffs.outermost(drifted - wanted, olds, new.checked))
        if not changed:
            self._warn(preview.warnings)
        return diffs.response(changed, olds, new.checked)

    def create(self, request: pb.CreateRequest) -> pb.CreateResponse:
        new = self._inputs(wire.load(request.properties))
        name = new.given.name
        if name is None:
            raise BatchwrightError("The resource has no name", "Check gives it one.", "name")
        if request.preview or isinstance(name, Unknown):
            if isinstance(name, str) and not isinstance(new.given.region, Unknown):
                self._preview_create(name, new)
            return pb.CreateResponse(properties=wire.dump(self._expected(new, None)))
        instance = InstanceTag.new(self._configuration).identity
        timeout = new.timeout("create", request.timeout)
        outcome = self._engine(new).put(new.spec(name, instance), exists=False, timeout=timeout)
        return pb.CreateResponse(id=name, properties=wire.dump(self._reached(outcome, new, {}, instance)))

    def update(self, request: pb.UpdateRequest) -> pb.UpdateResponse:
        olds = wire.load(request.olds)
        self._engine(self._inputs(olds))  # raises if the resource is in another account
        ignored = [paths.parse(path) for path in request.ignoreChanges]
        new = self._ignoring(ignored, request.id, self._inputs(wire.load(request.news)))
        # What an earlier release or another stack created is recorded as this stack's with its next change.
        instance = replace(InstanceTag.read(olds.get(INSTANCE)), configuration=self._configuration)
        spec, engine = new.spec(request.id, instance.identity, olds), self._engine(new)
        if request.preview:
            preview = self._accepted(engine.preview(spec, exists=True))
            return pb.UpdateResponse(properties=wire.dump(self._expected(new, preview)))
        outcome = engine.put(spec, exists=True, timeout=new.timeout("update", request.timeout))
        return pb.UpdateResponse(properties=wire.dump(self._reached(outcome, new, olds, spec.instance)))

    def read(self, request: pb.ReadRequest) -> pb.ReadResponse:
        """A refresh; or with no inputs, an import or a `get`. An empty id says that it is gone."""
        olds, inputs = wire.load(request.properties), wire.load(request.inputs)
        old, stored = self._inputs(olds), self._inputs(inputs)
        name, region = adapter.read_import_id(request.id)
        region = region or self._region(stored if inputs else old)
        engine = self._connections.resources(region, old.plain.get("arn") or request.id)
        if "name" in inputs:
            before = {**stored.plain, "tagsAll": wire.plain({**olds, **inputs}.get("tagsAll"))}
            spec = stored.spec(name, olds.get(INSTANCE), olds)
            found = adapter.refresh(engine, PULUMI, spec, before, wire.plain(self._default_tags))
        else:
            state = engine.read(self._kind, name) if name else None
            found = (self._arguments_of(state), state) if state else None
        if not found:
            return pb.ReadResponse()
        arguments, state = found
        held = self._inputs({**_rewrapped(arguments, state, inputs, olds), "region": region})
        outputs = self._outputs(
            held, state, olds.get(INSTANCE) if "arn" in olds else state.instance.identity, olds
        )
        checked = (
            {**held.properties, "tagsAll": outputs["tagsAll"]} if "tagsAll" in inputs else held.properties
        )
        return pb.ReadResponse(id=name, inputs=wire.dump(checked), properties=wire.dump(outputs))

    def delete(self, request: pb.DeleteRequest) -> None:
        olds = wire.load(request.properties)
        old = self._inputs(olds)
        latest = self._inputs(wire.load(request.old_inputs) or olds)  # `timeouts` changes with no update
        spec = old.spec(request.id, olds.get(INSTANCE), olds)
        outcome = self._engine(old).delete(spec, timeout=latest.timeout("delete", request.timeout))
        self._warn(outcome.warnings)
        if outcome.errors or outcome.interrupted:
            raise BatchwrightError(outcome.errors or CANCELLED)

    def _declare(self, name: object, region: str) -> None:
        """Pulumi checks a resource before it deletes anything of it, even with `deleteBeforeReplace`."""
        claims = self._connections.resources(region).claims
        claims.is_building = True
        first = claims.declare(Address(self._kind, name), self._urn) if isinstance(name, str) else self._urn
        if first != self._urn:
            cause = f"The resource {first.rpartition('::')[2]} has this name too"
            raise BatchwrightError(cause, "Give one of them another name.", "name")

    def _inputs(self, properties: Json) -> Inputs:
        self._seen.append(Inputs(self._kind, canonical(self._kind, properties), self._default_tags))
        return self._seen[-1]

    def _region(self, inputs: Inputs) -> Any:
        return inputs.given.region or self._connections.region()

    def _engine(self, inputs: Inputs) -> SingleResources:
        return self._connections.resources(self._region(inputs), inputs.plain.get("arn"))

    @property
    def _configuration(self) -> str:
        """A URN begins with the stack and the project."""
        return configuration_id("::".join(self._urn.split("::")[:2]))

    def _ignoring(self, ignored: Sequence[Path], name: str, new: Inputs) -> Inputs:
        """Pulumi fills ignored paths from its state. AWS's values replace those, so that nothing changes."""
        state = self._engine(new).read(self._kind, name) if ignored else None
        if state is None:
            return new
        return self._inputs(_overlaid(self._kind, new.properties, self._arguments_of(state), ignored))

    def _arguments_of(self, state: ResourceState) -> Json:
        return adapter.arguments_of(PULUMI, state, wire.plain(self._default_tags))

    def _preview_create(self, name: str, new: Inputs) -> None:
        spec = new.spec(name, InstanceTag(configuration=self._configuration).identity)
        if self._accepted(self._engine(new).preview(spec, exists=False)).state:
            self._warn([Problem(f"{name} exists from an earlier `pulumi up`, and is taken over")])

    def _accepted(self, preview: Preview) -> Preview:
        self._warn(preview.warnings)
        if preview.errors:
            raise BatchwrightError(preview.errors)
        return preview

    def _expected(self, new: Inputs, preview: Preview | None) -> Json:
        """The outputs of a preview."""
        known = dict(preview.state.attributes) if preview and preview.state else {}
        unknown = preview.unknown if preview else frozenset()
        computed = {
            item.pulumi: UNKNOWN if item.attribute in unknown else known.get(item.attribute, UNKNOWN)
            for item in ARGUMENTS[self._kind]
            if item.attribute
        }
        return {**computed, **new.checked}

    def _reached(self, outcome: Outcome, new: Inputs, olds: Json, instance: str | None) -> Json:
        """The outputs after a write. Raises if it did not succeed."""
        self._warn(outcome.warnings)
        problems = outcome.errors or ((CANCELLED,) if outcome.interrupted else ())
        if outcome.state is None:
            raise BatchwrightError(problems or Problem("AWS does not show it", "Run `pulumi up` again."))
        if not problems:
            return self._outputs(new, outcome.state, instance)
        held = self._inputs(
            _rewrapped(self._arguments_of(outcome.state), outcome.state, new.properties, olds)
        )
        outputs = {**self._outputs(held, outcome.state, instance, olds), "region": self._region(new)}
        raise PartialFailure(problems, outcome.state.name, new.checked, outputs)

    def _outputs(
        self, inputs: Inputs, state: ResourceState, instance: str | None, olds: Json | None = None
    ) -> Json:
        computed = adapter.outputs_of(PULUMI, state)
        computed["tagsAll"] = wire.as_secret_as(
            computed["tagsAll"], inputs.tags_all, (olds or {}).get("tagsAll")
        )
        if isinstance(reason := computed.get("statusReason"), str) and self.masked(reason) != reason:
            computed["statusReason"] = wire.secret(reason)  # AWS may quote an argument
        outputs = {**computed, **inputs.properties, "name": state.name, "region": self._region(inputs)}
        return {key: value for key, value in {**outputs, INSTANCE: instance}.items() if value is not None}

    def _explain(self, preview: Preview, drifted: Sequence[Path]) -> None:
        """Pulumi's display compares the state with the program, so it cannot show what only AWS knows."""
        if preview.state is None:
            self._log.inform(self._urn, "What this stack had is gone from AWS, so it must be created again.")
        elif preview.action == "finish":
            self._log.inform(self._urn, "The environment that it replaced has drained, and can be deleted.")
        elif preview.action == "drain":
            self._log.inform(self._urn, "Work may still run on what it replaced.")
        elif drifted:
            self._log.inform(
                self._urn, f"AWS differs from the program in {', '.join(map(paths.spell, drifted))}."
            )

    def _warn(self, problems: Iterable[Problem]) -> None:
        self._log.warn(self._urn, (self.masked(str(problem)) for problem in problems))


def failures(problems: Iterable[Problem], masked: Callable[[str], str] = str) -> list[pb.CheckFailure]:
    return [
        pb.CheckFailure(property=inert(item.place), reason=inert(masked(str(replace(item, place="")))))
        for item in problems
    ]


def _overlaid(kind: Kind, properties: Json, source: Json, ignored: Sequence[Path]) -> Json:
    """`properties` with the values of `source` at the ignored paths, where AWS holds such a thing."""
    held = {"tags", "tagsAll", *(item.pulumi for item in ARGUMENTS[kind] if item.api)}
    result = dict(properties)
    for path in ignored:
        for key in held if path[:1] == ("*",) else held.intersection(path[:1]):
            result = paths.overlay(result, source, (key, *path[1:]))
    return result


def _rewrapped(arguments: Json, state: ResourceState, inputs: Json, olds: Json) -> Json:
    """What AWS holds, secret wherever the inputs or the state had a secret, or AWS shows that it is one."""
    secret = adapter.secret_arguments(PULUMI, state, by_name_too=True)

    def wrapped(key: str, value: Any) -> Any:
        given = inputs.get(key)
        if wire.plain(given) == value:
            return given if wire.has_secret(given) else wire.as_secret_as(value, olds.get(key))
        if key in secret:
            return wire.secret(value)
        return wire.as_secret_as(value, given, olds.get("tagsAll" if key == "tags" else key))

    return {key: wrapped(key, value) for key, value in arguments.items() if value is not None}
