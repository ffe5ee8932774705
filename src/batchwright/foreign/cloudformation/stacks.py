"""A stack's resources with their values worked out, before a deploy or after it.

What a resource's `Ref` gives follows from its fate: a new revision, a new name, or the same as before. So a
change reaches whatever refers to it, and comparing the values finds that too.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from batchwright.aws.cloudformation import NESTED_STACK
from batchwright.foreign.cloudformation import resource_types, sam
from batchwright.foreign.cloudformation.functions import BY_CHANGE_SET, Evaluator
from batchwright.foreign.cloudformation.parameters import Parameters
from batchwright.foreign.cloudformation.resource_types import Fate, Identity
from batchwright.foreign.cloudformation.sources import Announced, CfnSource
from batchwright.foreign.cloudformation.unknowns import Doubt, Unknowns
from batchwright.foreign.dialects.cloudformation_types import TYPES, name_of
from batchwright.foreign.planned import Role
from batchwright.model.problems import BatchwrightError, Problem
from batchwright.model.values import Json, Kind, as_list, map_leaves, mappings_in
from batchwright.region.region import SOME_REVISION

_UNDERSTOOD = (sam.TRANSFORM, "AWS::LanguageExtensions")
_BY_HAND = "Look at that change by hand."
_POLICIES = ("DeletionPolicy", "UpdateReplacePolicy")
_FILE_PROPERTIES = ("TemplateURL", "DefinitionS3Location")
_MOST_STACKS = 1000
_DEEPEST_NESTING = 20
_UNLISTED = resource_types.Type(Role.OTHER, "")
_OF_BATCH = (Role.JOB_DEFINITION, Role.ENVIRONMENT, Role.QUEUE, Role.TEMPLATE)


@dataclass
class App:
    """The stacks that are deployed together, on one side."""

    unknowns: Unknowns
    gaps: list[Problem]
    secrets: set[str]
    stacks: list["CfnStack"] = field(default_factory=list)  # nested ones are added as they are met
    imports: set[tuple[str, str]] = field(default_factory=set)  # each export, with a stack that imports it


@dataclass(frozen=True)
class CfnResource:
    logical_id: str
    declared: Json
    properties: Json
    fate: Fate
    identity: Identity
    edited: frozenset[str]
    condition: bool | str  # text is an unknown

    @property
    def type(self) -> str:
        return str(self.declared["Type"])

    @property
    def role(self) -> Role:
        return resource_types.KNOWN.get(self.type, _UNLISTED).role


class CfnStack:
    """`earlier` is the same stack before the deploy. `path` begins its resources' addresses."""

    def __init__(self, app: App, source: CfnSource, path: str, earlier: "CfnStack | None") -> None:
        self.app, self.source, self.path, self.earlier = app, source, path, earlier
        self.template, self.place, self.unknowns = source.template, source.place, app.unknowns
        self._parameters = Parameters(source, path, app.unknowns, app.secrets)
        self._evaluator = Evaluator(self)
        self._resources: dict[str, CfnResource | None] = {}
        self._children: dict[str, CfnStack | None] = {}
        self._pending: set[str] = set()
        self.declared = {
            key: sam.expanded(one)
            for key, one in self.template["Resources"].items()
            if not key.startswith("Fn::")
        }
        app.stacks.append(self)
        app.gaps += source.gaps
        macros = [name for name in as_list(self.template.get("Transform")) if name not in _UNDERSTOOD]
        for name in (*macros, *(self.template["Resources"].keys() - self.declared.keys())):
            what = name.get("Name") if isinstance(name, dict) else name
            app.gaps.append(Problem(f"{what} is not expanded", BY_CHANGE_SET, self.place))

    def resources(self) -> Iterator[CfnResource]:
        return filter(None, map(self.resource, self.declared))

    def resource(self, logical_id: str) -> CfnResource | None:
        """None if it is not there, or its condition is false."""
        if logical_id in self._pending:
            cause = f"{logical_id} refers to itself, by way of others"
            raise BatchwrightError(cause, "CloudFormation refuses that too.", self.place)
        if logical_id not in self._resources:
            self._pending.add(logical_id)
            self._resources[logical_id] = self._evaluate(logical_id) if logical_id in self.declared else None
            self._pending.remove(logical_id)
        return self._resources[logical_id]

    def child(self, logical_id: str) -> "CfnStack | None":
        """A nested stack. None if it is not there, or cannot be read, which is a gap."""
        found = self.resource(logical_id)
        if found is None or found.type != NESTED_STACK:
            return None
        if logical_id not in self._children:
            self._children[logical_id] = self._open(found)
        return self._children[logical_id]

    def note_unread(self, what: str, error: BatchwrightError) -> None:
        why = error.problems[0]
        cause = f"{what} is not read: {replace(why, remedy='')}"
        self.app.gaps.append(Problem(cause, why.remedy, self.place))

    def require_own_file(self, location: Any) -> None:
        """Notes a gap if the template before the deploy reads this same file, whose old text is then lost."""
        path = self._local_file(location)
        if not path or not self.earlier or self.earlier.source.file == self.source.file:
            return
        earlier = self.earlier
        named = (one.properties.get(key) for one in earlier.resources() for key in _FILE_PROPERTIES)
        if path in map(earlier._local_file, named):
            cause = f"both templates name the one file {path}, so a change to it cannot be seen"
            self.app.gaps.append(Problem(cause, "Check the old version out in a folder of its own."))

    def _local_file(self, location: Any) -> Path | None:
        is_local = isinstance(location, str) and "://" not in location
        return (self.source.file.parent / location).resolve() if is_local and self.source.file else None

    def output(self, name: str) -> Any:
        declared = self.template["Outputs"].get(name)
        if not isinstance(declared, dict) or self._condition_of(declared) is False:
            return None
        return self._evaluator.value(declared.get("Value"))

    @cached_property
    def exports(self) -> dict[str, str]:
        """Its outputs' names, by the names that they are exported under."""
        outputs = self.template["Outputs"].items()
        exported = ((key, one["Export"]) for key, one in outputs if isinstance(one, dict) and "Export" in one)
        return {
            str(self._evaluator.value(how.get("Name"))): key for key, how in exported if isinstance(how, dict)
        }

    # What the functions ask:

    def ref(self, name: str) -> Any:
        if name in self.template["Parameters"]:
            return self._parameters.value(name)
        return self._parameters.pseudo(name) if name.startswith("AWS::") else self.attribute(name, "")

    def attribute(self, resource: str, attribute: str) -> Any:
        if resource.endswith(".Version") and not attribute:  # as SAM spells it
            return self.attribute(resource.removesuffix(".Version"), "Version")
        if resource not in self.declared:  # SAM makes some, such as a function's role
            return self.unknowns.word(self.path, resource, attribute)
        if (found := self.resource(resource)) is None:
            return None
        if attribute.startswith("Outputs.") and (child := self.child(resource)):
            return child.output(attribute.removeprefix("Outputs."))
        if (found.type, attribute) == ("AWS::SSM::Parameter", "Value"):
            return found.properties.get("Value")
        if value := resource_types.value_of(found.type, found.identity, attribute, self.source.location):
            return value
        cause = f"{resource} may give another value to what refers to it"
        remedy = BY_CHANGE_SET if self.source.announced is None else _BY_HAND
        doubt = Doubt(Problem(cause, remedy, self.place)) if _may_change(found, attribute) else None
        return self.unknowns.word(found.identity.id, attribute, doubt=doubt)

    def imported(self, export: str) -> Any:
        """An export of a stack outside the app cannot change while it is imported (CF15)."""
        self.app.imports.add((export, self.source.name))
        others = (one for one in self._other_stacks() if one.source.location.may_be(self.source.location))
        exporter = next((one for one in others if export in one.exports), None)
        return exporter.output(exporter.exports[export]) if exporter else self.unknowns.word("import", export)

    def output_of(self, stack: str, output: str) -> Any:
        """CloudFormation reads the output only when it deploys this stack with a change (CF15)."""
        if self.earlier and self.earlier.template == self.template:
            return self.earlier.output_of(stack, output)
        producer = next((one for one in self._other_stacks() if one.source.name == stack), None)
        return producer.output(output) if producer else self.unknowns.word("output", stack, output)

    def _other_stacks(self) -> Iterator["CfnStack"]:
        return (one for one in self.app.stacks if one is not self)

    def _condition_of(self, declared: Json) -> bool | str:
        return self._evaluator.condition(declared["Condition"]) if "Condition" in declared else True

    def _evaluate(self, logical_id: str) -> CfnResource | None:
        declared = self.declared[logical_id]
        if (condition := self._condition_of(declared)) is False:
            return None
        properties = self._evaluator.value(declared["Properties"])
        properties = properties if isinstance(properties, dict) else {"Properties": properties}
        if declared["Type"] in resource_types.KNOWN:  # SSM is not asked about what no rule looks at
            properties = map_leaves(properties, self._parameters.with_references_read)
        if declared["Type"] == TYPES[Kind.COMPUTE_ENVIRONMENT]:
            properties[resource_types.STACK_TAGS] = dict(self.source.tags or {})
        declared = declared | {key: self._evaluator.value(declared.get(key)) for key in _POLICIES}
        old = self.earlier.resource(logical_id) if self.earlier else None
        if old is None or old.type != declared["Type"]:
            old, fate, edited = None, Fate.CREATED, frozenset[str]()
        else:
            edited = frozenset(resource_types.changed(old.properties, properties))
            fate = resource_types.fate_of(old.type, old.properties, properties, edited)
            if announced := (self.source.announced or {}).get(logical_id):
                fate, edited = self._as_announced(old, properties, edited, announced)
        identity = self._identity(logical_id, properties, old, fate, edited)
        return CfnResource(logical_id, declared, properties, fate, identity, edited, condition)

    def _as_announced(
        self, old: CfnResource, properties: Json, edited: frozenset[str], announced: Announced
    ) -> tuple[Fate, frozenset[str]]:
        """The change set knows best what is replaced, and sees a new value behind a NoEcho parameter."""
        unseen = announced.edited - edited - {"Tags"}
        if (old.role in (Role.ENVIRONMENT, Role.QUEUE) and unseen) or (
            old.role in _OF_BATCH and not (edited or announced.is_explained)
        ):
            cause = f"it changes {old.logical_id} in a way that the templates do not show"
            self.app.gaps.append(Problem(cause, _BY_HAND, self.place))
        edited |= announced.edited
        fate = resource_types.fate_of(old.type, old.properties, properties, edited)
        if announced.replacement == "False" and fate is not Fate.SAME:
            is_custom = old.type.startswith(("Custom::", "AWS::CloudFormation::Custom"))  # it answers anew
            return Fate.PERHAPS_REPLACED if is_custom else Fate.UPDATED, edited
        return Fate.REPLACED if announced.replacement == "True" else fate, edited

    def _identity(
        self, logical_id: str, properties: Json, old: CfnResource | None, fate: Fate, edited: frozenset[str]
    ) -> Identity:
        known = resource_types.KNOWN.get(self.declared[logical_id]["Type"], _UNLISTED)
        if old and fate is not Fate.REPLACED:
            is_revised = bool(resource_types.besides_tags(edited))
            return old.identity._replace(number=old.identity.number + is_revised)
        given = properties.get(known.name_property)
        made_up = f"{self.path}{logical_id}".replace("/", "-") + ("-new" if old else "")
        name = given if isinstance(given, str) and given else made_up
        if physical_id := self.source.physical_ids.get(logical_id):
            revision = physical_id.rpartition(":")[2] if known.role is Role.JOB_DEFINITION else ""
            is_an_id = known.role in (Role.TEMPLATE, Role.SECURITY_GROUP, Role.LOG_GROUP)
            name = (given or physical_id) if is_an_id else name_of(physical_id)
            return Identity(str(name), physical_id, int(revision) if revision.isdecimal() else SOME_REVISION)
        return Identity(name, made_up, SOME_REVISION + (2 if self.earlier else 0))

    def _open(self, found: CfnResource) -> "CfnStack | None":
        earlier = self.earlier.child(found.logical_id) if self.earlier else None
        url, given = found.properties.get("TemplateURL"), found.properties.get("Parameters")
        if len(self.app.stacks) > _MOST_STACKS or self.path.count("/") > _DEEPEST_NESTING:
            cause = f"its stacks nest more than {_DEEPEST_NESTING} deep, or number over {_MOST_STACKS:,}"
            raise BatchwrightError(cause, "Look for a template that includes itself.", self.place)
        is_left_alone = self.source.announced is not None and found.logical_id not in self.source.announced
        try:
            if earlier and is_left_alone:
                source = replace(earlier.source, physical_ids={}, resolved={})
            else:
                source = self.source.nested(found.logical_id, url)
        except BatchwrightError as error:
            self.note_unread(f"the nested stack {found.logical_id}", error)
            return None
        self.require_own_file(url)
        tags: Any = found.properties.get("Tags")
        if not isinstance(tags, dict):  # SAM takes a mapping, and CloudFormation a list
            tags = {one.get("Key"): one.get("Value") for _, one in mappings_in(tags)}
        source = replace(
            source,
            name=earlier.source.name if earlier else source.name,
            location=self.source.location,
            tags={**(self.source.tags or {}), **tags},
            ssm_value=self.source.ssm_value,
            given_ssm=self.source.given_ssm,
            importers=self.source.importers,
            parameters=given if isinstance(given, dict) else {},
        )
        return CfnStack(self.app, source, f"{self.path}{found.logical_id}/", earlier)


def _may_change(resource: CfnResource, attribute: str) -> bool:
    """Even an update in place can change an attribute, such as a table's stream (CF22)."""
    is_edited = bool(resource_types.besides_tags(resource.edited))
    if resource.type == "AWS::Lambda::Function" and attribute == "Version":
        code = resource.properties.get("CodeUri")
        return is_edited or (isinstance(code, str) and "://" not in code)  # a folder, whatever is in it
    is_unlisted = resource.type not in resource_types.KNOWN and attribute not in ("", "Arn")
    return resource.fate is Fate.PERHAPS_REPLACED or (is_edited and is_unlisted)
