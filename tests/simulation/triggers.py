"""The schedules and rules of the stories' files, and what people do with triggers by hand."""

import json
from datetime import UTC, datetime, timedelta

from batchwright.sandbox.model.triggers.ticking import first_due
from tests import world
from tests.simulation.account import REMOVED, RETIRE, NothingToChoose, Person

KEYS = ("s1", "s2", "s3", "r1", "r2")  # schedules and rules
OUR_GROUP, TENANT, GUEST = "batchwright-sim", "tenant", "guest"
STAGES = ("dev", "prod")
ELSEWHERE = "elsewhere"  # the queue and definition of the neighbours' schedules, which this account lacks
_BEGINNING = datetime(2027, 1, 1, tzinfo=UTC)
_ZONES = ("UTC", "Europe/Paris", "US/Eastern", "Asia/Kolkata")
_RATES = ("rate(1 day)", "rate(24 hours)", "rate(10 hours)")


def some_times(random, key):
    """In the API's own words. The dates fall within a story, or just before it."""

    def some_time():
        return _BEGINNING + timedelta(minutes=random.randrange(-24 * 60, 4 * 24 * 60))

    cron = f"cron({random.choice((0, 30))} {random.choice((0, 2, 2, 17))} * * ? *)"
    if key.startswith("r"):
        return {"ScheduleExpression": random.choice((cron, cron, *_RATES))}
    once = f"at({some_time():%Y-%m-%dT%H:%M:%S})"
    times = {"ScheduleExpression": random.choice((cron, cron, cron, once, *_RATES))}
    if random.random() < 0.4:
        times["ScheduleExpressionTimezone"] = random.choice(_ZONES)
    start = some_time()
    if random.random() < 0.25:
        times["StartDate"] = start.isoformat()
    if random.random() < 0.25:
        times["EndDate"] = (start + timedelta(hours=random.choice((25, 60)))).isoformat()
    return times


def entry(key, chosen):
    """A rule's name follows its work, since a rule cannot be renamed."""
    job = f"work{chosen['work']}"
    if key.startswith("r"):
        found = world.rule(chosen["definition"], chosen["queue"], name=f"rule{chosen['work']}")
        found["targets"][0]["batchParameters"]["jobName"] = job
    else:
        found = world.schedule(chosen["definition"], chosen["queue"], lifecycle={"ignore": chosen["ignore"]})
        found["target"]["input"]["JobName"] = job
    return found | _in_camel_case(chosen["times"]) | {"state": chosen["state"]}


def _in_camel_case(fields):
    return {key[0].lower() + key[1:]: value for key, value in fields.items()}


def neighbours_file(random):
    """Two more stacks, as the stages of one file, whose groups and schedules are named much like ours."""

    def schedules(stage):
        found = {}
        for key in random.sample(KEYS[:3], random.randint(1, 2)):
            found[key] = world.schedule() | _in_camel_case(some_times(random, key))
            job = {"JobName": f"{stage}-{key}", "JobQueue": ELSEWHERE, "JobDefinition": ELSEWHERE}
            found[key]["target"]["input"] = job
        return found

    return {"stack": "sim", "stages": {stage: {"schedules": schedules(stage)} for stage in STAGES}}


def is_spent(box, trigger):
    """A disabled one-time schedule is not, since enabling it runs it, however late."""
    body = trigger.body
    if trigger.kind != "schedule" or (body["State"] == "DISABLED" and "at(" in body["ScheduleExpression"]):
        return False
    since = box.clock.now().timestamp() - box.switches.delivery_seconds
    return first_due(body, since, trigger.counted_from) is None


class Schedulers(Person):
    def ours(self):
        return {arn: one for arn, one in self.sandbox.triggers.items() if one.group == OUR_GROUP}

    def copy_a_schedule(self):
        """For another tenant: in their own group under the same name, or in ours under another."""
        ours = self.choose(self.ours(), lambda one: one.name != GUEST)
        job = json.loads(ours.body["Target"]["Input"]) | {"Parameters": {TENANT: "b"}}
        self._pins(job["JobDefinition"].rpartition("/")[2], job["JobQueue"].rpartition("/")[2])
        request = _request_of(ours) | {"Target": {**ours.body["Target"], "Input": json.dumps(job)}}
        where = self.random.choice(({"GroupName": "default"}, {"Name": GUEST}))
        self.call("scheduler", "CreateSchedule", **request | where)

    def make_by_hand(self, key, chosen):
        """What a file is about to describe."""
        label = f"{chosen['definition']}:{self.newest_revision([chosen['definition']]).number}"
        job = {"JobName": f"work{chosen['work']}", **self._pins(label, chosen["queue"])}
        target = {"Arn": world.schedule()["target"]["arn"], "RoleArn": world.ROLE, "Input": json.dumps(job)}
        times = {
            k: datetime.fromisoformat(v) if k.endswith("Date") else v for k, v in chosen["times"].items()
        }
        request = {"Name": key, "FlexibleTimeWindow": {"Mode": "OFF"}, "Target": target, **times}
        self.call("scheduler", "CreateSchedule", **request)

    def set_state(self, schedule, state):
        self.call("scheduler", "UpdateSchedule", **_request_of(schedule) | {"State": state})

    def withdraw_copies(self):
        for one in list(self.sandbox.triggers.values()):
            if one.kind == "schedule" and TENANT in one.body["Target"].get("Input", ""):
                self.call("scheduler", "DeleteSchedule", Name=one.name, GroupName=one.group)

    def _pins(self, label, queue_name):
        revision, queue = self.sandbox.revisions[label], self.sandbox.queues.get(queue_name)
        is_open = queue and queue.state == "ENABLED" and queue.status != "DELETING"
        marks = {*revision.tags, *(queue.tags if queue else ())}
        if not is_open or revision.status != "ACTIVE" or marks & {REMOVED, RETIRE}:
            raise NothingToChoose
        return {"JobDefinition": revision.arn, "JobQueue": queue.arn}


def _request_of(schedule):
    read_only = ("Arn", "CreationDate", "LastModificationDate", "StartDate")
    return {key: value for key, value in schedule.body.items() if key not in read_only}
