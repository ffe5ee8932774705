"""What the account must hold once the work has ended and everything has been pruned."""

from batchwright.sandbox.model.triggers.firing import deliveries
from batchwright.sandbox.model.triggers.ticking import first_due
from tests.simulation import stacks
from tests.simulation.account import CANARY, STACK, UNPROVED
from tests.simulation.invariants import Broken, Invariant
from tests.simulation.triggers import OUR_GROUP, is_spent


def check_end_state(box, author, most_revisions):
    """`most_revisions` is how many each plain definition may have had."""
    file, choices = author.file(), author.choices
    keep = choices["retention"]["keep"]
    logical = {name: one.tags.get("batchwright:name", name) for name, one in box.environments.items()}
    _tidy(sorted(logical.values()) == sorted(choices["environments"]), f"the environments are {logical}")
    for section, found in (
        ("launchTemplates", box.templates),
        ("jobQueues", box.queues),
        ("stateMachines", box.machines),
    ):
        _tidy(found.keys() == file.get(section, {}).keys(), f"{section} are {list(found)}")
    # A schedule that has no firing left need not exist.
    in_file = {
        entry.get("name", key) for kind in ("schedules", "rules") for key, entry in file.get(kind, {}).items()
    }
    _tidy({one.name for one in _our_triggers(box)} <= in_file, f"the triggers are {list(box.triggers)}")
    named = str([one.body for one in box.revisions.values() if one.status == "ACTIVE"])
    licences = {name for name in stacks.LICENCES if f"'{name}'" in named}
    _tidy(box.state().consumables.keys() <= licences, f"the licences are {list(box.state().consumables)}")
    # The versions of a machine that has stopped publishing are looked for only if they hold something.
    publishing = [one for name, one in box.machines.items() if choices["machines"][name]["publish"]]
    for one in (*box.templates.values(), *publishing):
        _tidy(len(one.versions.keys() - _in_use(box, one)) <= keep, f"old versions of {one.name} remain")

    for name, queue in box.queues.items():
        listed, chosen = [logical[member] for member in queue.environment_names], choices["queues"][name]
        held = listed, queue.state, queue.priority
        _arrived(held == (chosen["environments"], "ENABLED", chosen["priority"]), f"{name} has {held}")
    for one in box.environments.values():
        chosen = choices["environments"][logical[one.name]]
        held = one.usable, one.resources["maxvCpus"], one.resources["instanceTypes"]
        _arrived(held == (True, chosen["vcpus"], [chosen["instances"]]), f"{one.name} has {held}")
        if one.template_id:
            versions = box.templates["worker"].versions
            _arrived(
                versions[one.template_version].data == versions[max(versions)].data, "a template is stale"
            )
        _arrived(not one.is_dead and UNPROVED not in one.tags, f"{one.name} is dead or unproved")
    probes = [one.name for one in box.revisions.values() if CANARY in one.tags and one.status == "ACTIVE"]
    _tidy(not probes, f"probes remain: {probes}")

    for name in (*stacks.DEFINITIONS, stacks.HEAD):
        ours = [one for one in box.revisions.values() if one.name == name and STACK in one.tags]
        active = [revision for revision in ours if revision.status == "ACTIVE"]
        stay = active[-keep:] if name in file["jobDefinitions"] else []
        if any(f'"JobDefinition": "{name}"' in text for text in _machine_versions(box)):
            stay += active[-1:]  # a version that `keep` keeps asks for it by name
        _tidy(all(one in stay or _is_named(box, one) for one in active), f"old revisions of {name} remain")
        if name in choices["definitions"]:
            most = most_revisions[name]
            _tidy(len(ours) <= most, f"{name} has had {len(ours)} revisions, and {most} were called for")
            _check_current(box, file, choices, active[-1])


def _our_triggers(box):
    return [one for one in box.triggers.values() if one.group == OUR_GROUP or one.targets]


def _in_use(box, template):
    """The older versions that environments have stayed on, because the file came back to their content."""
    users = (one for one in box.environments.values() if one.template_id == getattr(template, "id", ""))
    return {one.template_version for one in users} - {max(template.versions, default=0)}


def _is_named(box, revision):
    """By an older head revision or machine version, which `keep` keeps, or a disabled one-time schedule."""
    texts = [str(one.body) for one in box.revisions.values() if one.status == "ACTIVE"]
    texts += _machine_versions(box)
    texts += [
        str(one.body)
        for one in box.triggers.values()
        if one.body.get("State") == "DISABLED" and not is_spent(box, one)
    ]
    return any(f"{revision.arn}{quote}" in text for text in texts for quote in "'\"")


def _machine_versions(box):
    return [v.revision.definition for machine in box.machines.values() for v in machine.versions.values()]


def _check_current(box, file, choices, current):
    image = current.body["containerProperties"]["image"]
    _arrived(image == f"image:v{choices['definitions'][current.name]}", f"{current.name} runs {image}")
    now, works = (
        box.clock.now().timestamp(),
        {f"work{one['work']}": one for one in choices["triggers"].values()},
    )
    for trigger in _our_triggers(box):
        (job,) = deliveries(trigger)
        is_to_fire = first_due(trigger.body, now, trigger.counted_from) and trigger.body["State"] == "ENABLED"
        if is_to_fire and works[job["JobName"]]["definition"] == current.name:
            _arrived(job["JobDefinition"] == current.arn, f"{trigger.name} is stale")
    for machine in file.get("stateMachines", ()):
        chosen = choices["machines"][machine]
        if chosen["definition"] == current.name and chosen["form"] not in (
            "bare",
            "computed",
            "JobDefinition",
        ):
            _arrived(f'{current.arn}"' in box.machines[machine].current.definition, f"{machine} is stale")


def _tidy(condition, what):
    if not condition:
        raise Broken(Invariant.TIDY, what)


def _arrived(condition, what):
    if not condition:
        raise Broken(Invariant.CONVERGES, f"at the end, {what}")
