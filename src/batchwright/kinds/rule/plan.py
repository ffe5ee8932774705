"""A rule changes in place, and each of its targets in one write, so that no event is lost or sent twice."""

from dataclasses import replace

from batchwright.kinds import moves, triggers
from batchwright.kinds.rule import request as rule
from batchwright.kinds.rule.request import BUS, bus_of, targets_of
from batchwright.lifecycle import changes, ownership, read_back
from batchwright.lifecycle.context import Context
from batchwright.model.desired import Resource
from batchwright.model.live import Live
from batchwright.model.tasks import Comparison, Next, Planned, Refused, Step
from batchwright.model.values import Json, Kind
from batchwright.model.waits import On, Wait

_MOST_TARGETS = 5  # (EB2)


def _on_its_bus(context: Context, resource: Resource) -> Live | None:
    namesakes = context.observed.named(Kind.RULE, resource.name)
    return next((live for live in namesakes if bus_of(live.data) == bus_of(resource.request)), None)


def deployed(context: Context, resource: Resource) -> Live | None:
    """On whichever bus, if the file names another."""
    namesakes = [_on_its_bus(context, resource), *context.observed.named(Kind.RULE, resource.name)]
    return next((live for live in namesakes if live and context.owns(live)), None)


def plan(context: Context, resource: Resource) -> Planned:
    if problem := context.observed.unread.get(Kind.RULE, {}).get(bus_of(resource.request)):
        raise Refused(problem.cause, problem.remedy)
    live = _on_its_bus(context, resource)
    _require_no_handover(context, resource)
    if live is None:
        return _create(context, resource)
    ownership.require_ours(context, live)
    held = rule.request_of(live)
    resource = replace(resource, request=rule.with_their_ids(held, resource.request))
    compared = changes.compare(rule, held, resource.request)
    compared = read_back.without_echoes(context, resource, live, compared, lambda _: False)
    steps = [] if compared.wait else _updates(live, resource.request, compared)
    steps = [read_back.aimed(context, live, step, compared.found) for step in steps]
    steps[:-1] = [step._replace(aims=frozenset()) for step in steps[:-1]]  # together they are one try
    elsewhere = [one for one in context.observed.named(Kind.RULE, live.name) if one is not live]
    moved = [one for one in elsewhere if one.owner == context.stack.name]
    steps += [step for one in moved for step in _deletion(one)]
    reasons = [f"it leaves the bus {bus_of(one.data)}" for one in moved]
    planned = changes.in_place(
        context, resource, live, compared.found, steps, compared.wait, reasons, echoes=compared.echoes
    )
    return planned._replace(is_ready=not (steps or compared.wait))


def _create(context: Context, resource: Resource) -> Planned:
    request, bus = rule.to_send(resource.request), bus_of(resource.request)
    steps = [changes.create_step(context, resource)._replace(params=_without_targets(request))]
    steps += _put_targets(resource.name, bus, request.get("Targets", []))
    steps = [step._replace(variant="new") for step in steps]  # an update may have to send the same again
    arn = context.arn(Kind.RULE, resource.name if bus == "default" else f"{bus}/{resource.name}")
    return changes.creation(context, resource, steps)._replace(attributes={"name": resource.name, "arn": arn})


def _require_no_handover(context: Context, resource: Resource) -> None:
    """An event may come at any moment, so no pair of writes moves work to a rule."""
    for old, is_one_to_one in moves.moves(context).get(resource.address, ()):
        held = context.kinds[old.kind].request.request_of(old)
        if rule.may_share_an_event(held, triggers.as_wanted(context, resource)):
            remedy = moves.ONE_AT_A_TIME
            if is_one_to_one and old.kind is Kind.RULE and not context.in_file(old):
                remedy = f"Give it `name: {old.name}`, which changes only its key."
            what = f"It takes over work from {context.address_of(old)}"
            raise Refused(f"{what}, so an event could reach both, or neither", remedy)


def _updates(live: Live, wanted: Json, compared: Comparison) -> list[Step]:
    """The rule itself is put only if it differs: that may start a rate anew."""
    request, bus = rule.to_send(wanted), bus_of(live.data)
    is_hidden = read_back.HIDDEN in compared.found
    put_rule = Step(f"update {live.name}", "PutRule", _without_targets(request))
    own = [put_rule] if compared.fields - {"Targets"} else []
    changed = [
        target
        for target in targets_of(request)
        if is_hidden or any(item.path.startswith(f"Targets[{target['Id']}]") for item in compared.found)
    ]
    ids = {target["Id"] for target in targets_of(request)}
    held = [target["Id"] for target in targets_of(live.data)]
    gone = [one for one in held if one not in ids] if "Targets" in compared.fields else []
    put, remove = _put_targets(live.name, bus, changed), _remove_targets(live, gone)
    targets = [*remove, *put] if len(ids) + len(gone) > _MOST_TARGETS else [*put, *remove]
    # A disabled rule gets its new targets first, so that enabling it sends nothing to the old ones.
    return [*targets, *own] if live.data.get("State") == "DISABLED" else [*own, *targets]


def _without_targets(request: Json) -> Json:
    return {key: value for key, value in request.items() if key != "Targets"}


def _put_targets(name: str, bus: str, targets: list[Json]) -> list[Step]:
    params = {"Rule": name, BUS: bus, "Targets": targets}
    return [Step(f"set the targets of {name}", "PutTargets", params)] if targets else []


def _remove_targets(live: Live, ids: list[str]) -> list[Step]:
    params = {"Rule": live.name, BUS: bus_of(live.data), "Ids": ids}
    return [Step(f"remove targets of {live.name}", "RemoveTargets", params)] if ids else []


def _deletion(live: Live) -> list[Step]:
    delete = Step(f"delete {live.name}", "DeleteRule", {"Name": live.name, BUS: bus_of(live.data)})
    return [*_remove_targets(live, [target["Id"] for target in targets_of(live.data)]), delete]


def finish(context: Context, live: Live) -> Next:
    heirs = (context.stack.resources[heir] for heir in moves.heirs_of(context, live))
    if any(rule.may_share_an_event(rule.request_of(live), triggers.as_wanted(context, x)) for x in heirs):
        return Wait(On.OTHER_TASK, "another trigger is to take over its work")
    return moves.until_new_ones_are_ready(context) or _deletion(live)
