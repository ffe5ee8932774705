"""One call about one resource: validate, plan, apply, refresh or import."""

import uuid
from dataclasses import dataclass, replace
from datetime import timedelta

from batchwright.foreign.dialects.arguments import TERRAFORM
from batchwright.kinds.registry import KINDS
from batchwright.model.problems import BatchwrightError, Problem
from batchwright.model.values import UNKNOWN, Address, Json, Kind, Unknown, is_known, map_leaves
from batchwright.operations.single.claims import NameClaim
from batchwright.operations.single.instances import InstanceTag
from batchwright.operations.single.namesakes import NameTaken
from batchwright.operations.single.records import (
    Deletion,
    Outcome,
    Preview,
    ResourceSpec,
    ResourceState,
    findings,
)
from batchwright.operations.single.resources import SingleResources
from batchwright.operations.stranded import Stranded
from batchwright.plugins import adapter
from batchwright.plugins.connections import Connections
from batchwright.plugins.terraform import moves, notes, plans
from batchwright.plugins.terraform.diagnostics import INTERRUPTED, Diagnostics
from batchwright.plugins.terraform.settings import read_duration
from batchwright.plugins.terraform.values import Private


@dataclass(frozen=True)
class PlanReply:
    state: Json | None
    private: Private
    replaced_by: str | None = None  # the argument that makes it another resource


class ResourceType:
    """`connections` is None while the provider's settings are not known."""

    def __init__(
        self, kind: Kind, connections: Connections | None, diagnostics: Diagnostics, notebook: notes.Notes
    ) -> None:
        self._notes = notebook
        self._kind = kind
        self._connections = connections
        self._diagnostics = diagnostics
        self._default_tags = connections.settings.default_tags if connections else UNKNOWN

    def validate(self, config: Json) -> None:
        given = TERRAFORM.read(self._kind, config)
        name = given.name if isinstance(given.name, str) else "name"
        if isinstance(given.name_prefix, str):
            name = adapter.generated_name(given.name_prefix)
        errors, warnings = findings(adapter.spec_of(self._kind, name, given, {}))
        if config["name"] == "":
            errors.append(Problem("The name is empty", "Fill it in.", "name"))
        if isinstance(given.name, str) and isinstance(given.name_prefix, str):
            errors.append(Problem("Both name and name_prefix are set", "Keep one of them.", "name_prefix"))
        self._diagnostics.warn([*given.warnings, *warnings])
        self._diagnostics.fail([*given.errors, *errors])
        for step in ("create", "update", "delete"):
            _timeout(config, step)

    def plan(self, prior: Json | None, config: Json | None, private: Private | None) -> PlanReply:
        # A replacement is planned as an update and then as a creation, which gets the first plan's private.
        replaces_namesake = private is not None and not private.creating
        private = (private or Private()).stored
        if config is None:
            if prior is None or self._connections is None:
                return PlanReply(None, private)
            return PlanReply(None, self._plan_delete(prior, private))
        follows = config["region"] is None
        if prior is None:
            private = replace(private, follows_provider_region=follows, creating=True)
            return self._plan_creation(self._completed(config, None), private, replaces_namesake)
        if self._connections:
            self._engine(prior)  # whatever the plan is, it is refused in another account
        # A resource that was given its region, moved or imported stays where it is when `region` is silent.
        region = None if private.follows_provider_region else prior["region"]
        wanted = self._completed(plans.wanted_arguments(self._kind, config, prior), region)
        if wanted["region"] is UNKNOWN and follows:
            wanted["region"] = prior["region"]
        # For a replacement Terraform goes on to plan the creation but never the delete, so that is done here.
        argument = "region" if wanted["region"] != prior["region"] else plans.renaming_argument(config, prior)
        if argument:
            successor = plans.planned_creation(self._kind, {**wanted, "name": config["name"]})
            if self._connections:
                spec = self._spec(prior, private)
                self._engine(prior).claims.let_go(spec.address, spec.entry, is_replaced=True)
                self._report(self._engine(prior).preview_delete(spec))
                self._noted(prior, private)
            return PlanReply(successor, replace(private, creating=True), argument)
        preview = None
        if self._connections:
            engine, spec = self._engine(prior), self._spec(wanted, private, prior)
            engine.claims.keep(spec.address, spec.entry)
            self._notes.refreshed.discard(self._key(prior))
            self._noted(prior, private)
            preview = self._report(engine.preview(spec, exists=True))
        follows = follows and private.follows_provider_region
        state = plans.planned_update(self._kind, wanted, prior, preview)
        # If the unknown values turn out unchanged, the second plan needs `tags_all` to show any other work.
        if preview and not is_known(wanted) and self._has_work(prior, private):
            state["tags_all"] = UNKNOWN
        return PlanReply(state, replace(private, follows_provider_region=follows))

    def create(self, planned: Json, private: Private) -> tuple[Json | None, Private]:
        engine, name = self._engine(planned), planned["name"]
        if isinstance(name, Unknown):
            name = adapter.generated_name(planned["name_prefix"] or plans.GENERATED_PREFIX)
        values = {**_known(planned), "name": name}
        key = self._key(values)
        instance = self._notes.begin_create(key, InstanceTag.new().id)
        private = Private(instance, private.follows_provider_region)
        spec = self._spec(values, private)
        engine.claims.learn(spec.address, self._notes.of_plan(self._notes.plan_id, key).get(key, NameClaim()))
        outcome = engine.put(spec, exists=False, timeout=_timeout(planned, "create"))
        # An error would taint the resource, though only the wait for it was cut short.
        if outcome.interrupted and outcome.state:
            outcome = replace(outcome, interrupted=False, warnings=(*outcome.warnings, INTERRUPTED))
        self._conclude(outcome)
        return plans.filled(self._kind, planned, outcome.state) if outcome.state else None, private

    def confirm(self, state: Json) -> None:
        """Terraform has the resource in its state, so no later create may pass for this one."""
        self._notes.confirm_create(self._key(state))

    def update(self, prior: Json, planned: Json, private: Private) -> Json:
        spec = self._spec(_known(planned), private, prior)
        outcome = self._engine(prior).put(spec, exists=True, timeout=_timeout(planned, "update"))
        if self._conclude(outcome) and outcome.state:
            return plans.filled(self._kind, planned, outcome.state)
        return prior  # the next refresh finds how far it got

    def delete(self, prior: Json, private: Private) -> Json | None:
        engine = self._engine(prior)
        address, key = Address(self._kind, prior["name"]), self._key(prior)
        planned = self._notes.of_plan(private.plan_id, key)
        if private.plan_id != self._notes.plan_id and key in (private.claims or {}):
            engine.claims.learn(address, notes.from_json((private.claims or {})[key]))
        engine.claims.learn(address, planned.get(key, NameClaim()))
        # For a tainted resource, Terraform passes only the creation's private state, with no instance.
        if private.creating and not private.instance and (held := engine.read(self._kind, prior["name"])):
            private = replace(private, instance=held.instance.id)
        spec = self._spec(prior, private)
        is_building = private.creating or private.is_building or any(c.is_wanted for c in planned.values())
        engine.claims.let_go(address, spec.entry, is_replaced=is_building)
        removal = Deletion(
            is_destroy=private.is_destroy and not is_building,
            may_be_awaited=self._any_name in planned,
            successor=lambda: self._notes.begin_create(key, InstanceTag.new().id),
        )
        outcome = engine.delete(spec, removal, timeout=_timeout(prior, "delete"))
        return None if self._conclude(outcome, expects_state=False) else prior

    def refresh(self, stored: Json, private: Private) -> Json | None:
        if self._connections is None:
            return stored
        spec = self._spec(stored, private)
        found = adapter.refresh(self._engine(stored), TERRAFORM, spec, stored, self._default_tags)
        # A plan tells a provider of a tainted resource only through this refresh, so it is noted here.
        self._engine(stored).claims.learn(spec.address, NameClaim(is_in_state=found is not None))
        self._noted(stored, private)
        self._notes.refreshed.add(self._key(stored))
        self.confirm(stored)
        if found is None:
            return None
        arguments, state = found
        outputs = adapter.outputs_of(TERRAFORM, state)
        if arguments.get("service_role"):  # it may be a name, where AWS has the ARN
            del outputs["service_role"]
        return _without_new_secrets({**arguments, **outputs}, state, stored)

    def import_(self, identifier: str) -> tuple[Json, Private]:
        name, region = adapter.read_import_id(identifier)
        region = self._connected().region(region)
        engine = self._connected().resources(region, identifier.strip())
        state = engine.read(self._kind, name) if name else None
        if state is None:
            cause = f"There is no {KINDS[self._kind].noun} {name} in {region}, or it belongs to another stack"
            raise BatchwrightError(cause, "The id is a name or an ARN, with an optional @REGION.")
        values = adapter.arguments_of(TERRAFORM, state, self._default_tags)
        values |= {**adapter.outputs_of(TERRAFORM, state), "region": region}
        values = _without_new_secrets(values, state, {})
        private = Private(state.instance.identity, import_id=uuid.uuid4().hex[:12])
        return {**values, "id": plans.identifier(self._kind, values)}, private

    def _plan_delete(self, prior: Json, private: Private) -> Private:
        """Only the plan of an `apply` refreshes what it deletes. A `destroy` has done that beforehand."""
        engine, key = self._engine(prior), self._key(prior)
        is_apply = key in self._notes.refreshed
        is_destroy = not is_apply and self._notes.was_seen_by_this_command(key)
        engine.claims.is_building |= is_apply
        removal = Deletion(is_destroy=is_destroy and not engine.claims.is_building)
        self._report(engine.preview_delete(self._spec(prior, private), removal))
        return replace(self._noted(prior, private), is_destroy=removal.is_destroy)

    def _plan_creation(self, wanted: Json, private: Private, replaces: bool) -> PlanReply:
        state = plans.planned_creation(self._kind, wanted)
        is_placed = self._connections is not None and is_known(wanted["region"])
        if isinstance(wanted["name"], Unknown) or not is_placed:
            self._notes.write(self._any_name, lambda: NameClaim(is_awaited=True))
        if not (is_placed and isinstance(wanted["name"], str)):
            return PlanReply(state, private)
        engine, spec = self._engine(wanted), self._spec(wanted, Private())
        # A forced replacement has just been planned as an update, which kept it.
        if replaces and (entry := self._spec(wanted, private).entry) in engine.claims[spec.address].keepers:
            engine.claims.let_go(spec.address, entry, is_replaced=True)
        preview = engine.preview(spec, exists=False)
        # Terraform may plan the old address's delete only after this, so the refusal is left to the apply.
        if taken := next((error for error in preview.errors if isinstance(error, NameTaken)), None):
            unless = "Unless this plan also destroys the resource that has that name, the apply refuses it."
            self._diagnostics.warn([replace(taken, remedy=f"{unless} {taken.remedy}")], is_about_values=False)
        self._report(replace(preview, errors=tuple(error for error in preview.errors if error != taken)))
        return PlanReply(state, self._noted(wanted, private))

    def _noted(self, values: Json, private: Private) -> Private:
        """Writes this name's claim in the plan's note. Returns a private state that points to the note."""
        claims, key = self._engine(values).claims, self._key(values)
        claim = self._notes.write(key, lambda: claims[Address(self._kind, values["name"])])
        so_far = {key: notes.as_json(claim)}
        return replace(private, plan_id=self._notes.plan_id, claims=so_far, is_building=claims.is_building)

    @property
    def _any_name(self) -> str:
        """Stands for a create whose name, or whose place, is not known until the apply."""
        return f"{self._kind}/?"

    def _key(self, values: Json) -> str:
        return f"{self._engine(values).place}/{Address(self._kind, values['name'])}"

    def _has_work(self, values: Json, private: Private) -> bool:
        spec = self._spec(values, private)
        return self._engine(values).preview(spec, exists=True, drift_only=True).action is not None

    def _completed(self, arguments: Json, region: str | None) -> Json:
        """Adds the region, and `tags_all` with the provider's default tags."""
        region = arguments["region"] or region
        tags = TERRAFORM.read(self._kind, {"tags": arguments["tags"]}).tags
        tags_all = adapter.all_tags(self._default_tags, tags)
        return {
            **arguments,
            "region": region or (self._connections.region() if self._connections else UNKNOWN),
            "tags_all": tags_all if is_known(tags_all) else UNKNOWN,
        }

    def _spec(self, values: Json, private: Private, prior: Json | None = None) -> ResourceSpec:
        """`prior` is the state, where `values` are what is wanted."""
        given, arn = TERRAFORM.read(self._kind, values), (prior or values).get("arn")
        spec = adapter.spec_of(
            self._kind, values["name"], given, self._default_tags, instance=private.instance, arn=arn
        )
        spec = replace(spec, import_id=private.import_id)
        pod = spec.request.get("eksProperties")
        if private.moved and pod and (held := self._engine(values).read(self._kind, spec.name)):
            pod = moves.with_stored_zeros(pod, held.request.get("eksProperties"))
            return replace(spec, request={**spec.request, "eksProperties": pod})
        return spec

    def _connected(self) -> Connections:
        if self._connections is None:
            cause = "The provider's settings are not known yet"
            raise BatchwrightError(cause, "Apply what they depend on first, with -target.")
        return self._connections

    def _engine(self, values: Json) -> SingleResources:
        return self._connected().resources(values["region"], values.get("arn"))

    def _report(self, preview: Preview) -> Preview:
        self._diagnostics.warn(preview.warnings, is_about_values=False)
        self._diagnostics.fail(preview.errors)
        return preview

    def _conclude(self, outcome: Outcome, expects_state: bool = True) -> bool:
        """Reports the outcome, and says whether it is a success."""
        errors = [*outcome.errors, *([INTERRUPTED] if outcome.interrupted else [])]
        if expects_state and outcome.state is None and not errors:
            errors.append(Problem(f"The {KINDS[self._kind].noun} is not there yet", "Apply again."))
        self._diagnostics.warn(outcome.warnings, is_about_values=False)
        for error in dict.fromkeys(errors):
            self._diagnostics.fail([error], is_about_values=not isinstance(error, Stranded))
        return not errors


def _without_new_secrets(values: Json, state: ResourceState, stored: Json) -> Json:
    """A provider cannot mark a value sensitive, so such an argument is left for the configuration to give."""
    if state.kind is not Kind.JOB_DEFINITION:
        return values
    withheld = adapter.secret_arguments(TERRAFORM, state, by_name_too=False)
    return {**values, **{name: stored.get(name) for name in withheld if not stored.get(name)}}


def _known(planned: Json) -> Json:
    """What is still unknown at apply is ours to fill in, so the user left it unset.

    The planned state is the one to apply, because the configuration comes without `ignore_changes`.
    """
    values: Json = map_leaves(planned, lambda leaf: None if isinstance(leaf, Unknown) else leaf)
    return values


def _timeout(values: Json, step: str) -> timedelta | None:
    timeouts = values.get("timeouts")
    return read_duration(timeouts[step], "timeouts") if isinstance(timeouts, dict) else None
