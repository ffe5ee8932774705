"""The parts of an episode that only a story with triggers has."""

import json
from contextlib import suppress

from botocore.exceptions import ClientError

from batchwright.sandbox.model.triggers.ticking import first_due
from tests.simulation import stacks, triggers
from tests.simulation.account import NothingToChoose

_HOUR = 3600


class TriggerStories:
    def __init__(self, episode, people):
        self._episode, self._people = episode, people
        self._box, self._random, self._author = episode.sandbox, episode.random, episode.author
        self._firings = episode.firings[None]
        self._neighbours_files = 0

    def before_a_deploy(self):
        """Others are at work too. Then the clock goes to a bad moment."""
        episode, random, now = self._episode, self._random, self._box.clock.now().timestamp()
        if random.random() < 0.3 and (done := self._people.do_one_of([self._people.copy_a_schedule])):
            episode.log(f"people: {done}")
            episode.counts["look-alikes"] += 1
        if random.random() < 0.3:
            self._deploy_a_neighbour()
        timed = (one for one in self._box.triggers.values() if one.body.get("ScheduleExpression"))
        dues = sorted(filter(None, (first_due(one.body, now + 60, one.counted_from) for one in timed)))
        if dues and random.random() < 0.6:
            due = random.choice(dues) + random.choice((-50, -31, -12, -3, -1, 0, 1, 15, 59))
            self._box.advance(max(0, due - self._box.clock.now().timestamp()))

    def after_a_deploy(self):
        self._box.advance(self._random.choice((0, 0, _HOUR, 26 * _HOUR)))

    def _deploy_a_neighbour(self):
        self._neighbours_files += 1
        file = self._episode.directory / f"neighbours{self._neighbours_files}.json"
        file.write_text(json.dumps(triggers.neighbours_file(self._random)))
        self._episode.counts["deploys of other stacks"] += 1
        self._episode.operate(file, "apply", stage=self._random.choice(triggers.STAGES))

    def adopt_a_schedule(self, earlier, wait):
        """One made by hand, as a rule with a new image. If it is still there later, its maker deletes it."""
        episode, box = self._episode, self._box
        episode.operate(episode.write_file(), "apply", wait=wait)
        box.advance(5)
        taken = {*self._author.choices["triggers"], *(one.name for one in box.triggers.values())}
        key = next((key for key in triggers.KEYS[:3] if key not in taken), None)
        chosen = self._author.new_trigger(key or "s")
        if key is None or "at(" in chosen["times"]["ScheduleExpression"]:
            return
        chosen["times"].pop("StartDate", None)
        try:
            self._people.make_by_hand(key, chosen)
        except (ClientError, NothingToChoose):
            return
        self._firings.people_start({"schedules": {key: triggers.entry(key, chosen)}})
        box.advance(self._random.choice((5, 7 * _HOUR)))
        self.before_a_deploy()
        self._author.remember()
        self._author.choices["triggers"][key] = chosen
        self._author.new_image()
        episode.called_for.update(stacks.DEFINITIONS)  # it adopts their revisions too
        episode.counts["adoptions of a schedule"] += 1
        episode.watcher.adoptable = f"default/{key}"
        episode.operate(episode.write_file(), "apply", wait=wait, adopt=True)
        episode.watcher.adoptable = None
        self.after_a_deploy()
        with suppress(ClientError):
            self._people.call("scheduler", "DeleteSchedule", Name=key)
            self._firings.people_stop(f"work{chosen['work']}", for_certain=False)

    def pause_a_schedule(self, earlier, wait):
        """Where the file ignores `state`, a pause by hand outlasts a deploy."""
        episode, author = self._episode, self._author
        episode.operate(episode.write_file(), "apply", wait=wait)
        self._box.advance(60)
        plain = [
            one
            for one in self._people.ours().values()
            if one.name in author.choices["triggers"] and one.body["State"] == "ENABLED"
            if author.choices["triggers"][one.name]["times"].keys() == {"ScheduleExpression"}
            if one.body["ScheduleExpression"].startswith("cron")
        ]
        if not (plain and author.ignores_state and self._firings.is_certain):
            return
        schedule, whole = self._random.choice(plain), author.file()
        job = f"work{author.choices['triggers'][schedule.name]['work']}"
        episode.log(f"people: pause {schedule.name}")
        episode.counts["pauses by hand"] += 1
        self._people.set_state(schedule, "DISABLED")
        self._firings.people_stop(job, for_certain=True)
        self._box.advance(5)
        author.remember()
        author.new_image()
        episode.operate(episode.write_file(), "apply", wait=wait, paused=schedule.name)
        self._box.advance(26 * _HOUR)
        self._people.set_state(schedule, "ENABLED")
        self._firings.people_start({"schedules": {schedule.name: whole["schedules"][schedule.name]}})
        self._box.advance(5)

    def let_work_keep_its_name(self):
        """The remedy for a chain of handovers."""
        author = self._author
        names = {
            json.loads(one.body["Target"]["Input"])["JobName"]: one.name
            for one in self._people.ours().values()
            if one.name != triggers.GUEST and one.body["State"] == "ENABLED"
        }
        author.remember()
        author.choices["triggers"] = {
            names.get(f"work{one['work']}", f"{key[0]}-{one['work']}"): one
            for key, one in author.choices["triggers"].items()
        }
