"""A stack that is edited at random, and is always a valid file."""

import copy

from tests import world

ENVIRONMENTS = ("e1", "e2", "e3", "e4")
QUEUES = ("q1", "q2")
DEFINITIONS = ("a", "b")
MACHINES = ("m1", "m2")
TASK_FORMS = ("pinned", "pinned", "nested", "jsonata", "sdk", "bare", "computed")


class Author:
    """Holds the choices behind the file, and every earlier set of them to go back to."""

    def __init__(self, random):
        self.random = random
        self.history = []
        count = random.choice((1, 2, 2, 3, 3))
        self.choices = {
            "retention": {"keep": random.choice((1, 1, 2)), "grace": random.choice(("0s", "0s", "2m", "1d"))},
            "tags": {},
            "user_data": 0,
            "environments": {name: self._environment() for name in ENVIRONMENTS[:count]},
            "definitions": {"a": 0},
            "machines": {},
        }
        self.choices["queues"] = {"q1": {"priority": 1, "environments": list(ENVIRONMENTS[:count])}}
        self.choices["machines"]["m1"] = self._machine()

    def edit(self):
        if self.history and self.random.random() < 0.25:
            earlier = self.random.choice(self.history[-2:])
            self.history.append(self.choices)
            self.choices = copy.deepcopy(earlier)
            return ["revert"]
        self.history.append(copy.deepcopy(self.choices))
        edits = [*[self.new_image] * 4, *[self.new_user_data] * 3, self.change_environment, self.retag]
        edits += [self.relist_queue, self.toggle_queue, self.toggle_environment, self.toggle_definition]
        edits += [self.toggle_machine, self.scale, self.change_machine]
        chosen = [self.random.choice(edits) for _ in range(self.random.randint(1, 3))]
        for edit in chosen:
            edit()
        return [edit.__name__ for edit in chosen]

    def new_image(self):
        self.choices["definitions"][self._pick("definitions")] += 1

    def new_user_data(self):
        self.choices["user_data"] += 1

    def retag(self):
        self.choices["tags"] = self.random.choice(({}, {"team": "x"}, {"team": "y", "cost": "z"}))

    def scale(self):
        self.choices["environments"][self._pick("environments")]["vcpus"] += 64
        self.choices["queues"][self._pick("queues")]["priority"] += 1

    def change_environment(self):
        self.choices["environments"][self._pick("environments")] = self._environment()

    def change_machine(self):
        self.choices["machines"][self.random.choice(MACHINES)] = self._machine()

    def relist_queue(self):
        self.choices["queues"][self._pick("queues")]["environments"] = self._some_environments()

    def toggle_environment(self):
        self._toggle("environments", ENVIRONMENTS, self._environment)
        for queue in self.choices["queues"].values():
            kept = [name for name in queue["environments"] if name in self.choices["environments"]]
            queue["environments"] = kept or self._some_environments()

    def toggle_queue(self):
        self._toggle("queues", QUEUES, lambda: {"priority": 1, "environments": self._some_environments()})
        self._repoint_machines("queue", "queues")

    def toggle_definition(self):
        self._toggle("definitions", DEFINITIONS, lambda: 0)
        self._repoint_machines("definition", "definitions")

    def toggle_machine(self):
        self._toggle("machines", MACHINES, self._machine)

    def _toggle(self, section, names, make):
        present, name = self.choices[section], self.random.choice(names)
        if name not in present:
            present[name] = make()
        elif len(present) > 1:
            del present[name]

    def _repoint_machines(self, field, section):
        for machine in self.choices["machines"].values():
            if machine[field] not in self.choices[section]:
                machine[field] = self._pick(section)

    def _pick(self, section):
        return self.random.choice(sorted(self.choices[section]))

    def _some_environments(self):
        names = sorted(self.choices["environments"])
        return self.random.sample(names, self.random.randint(1, min(3, len(names))))

    def _environment(self):
        choice = self.random.choice
        return {
            "strategy": choice(("BEST_FIT", "BEST_FIT_PROGRESSIVE", "BEST_FIT_PROGRESSIVE")),
            "custom_role": self.random.random() < 0.15,
            "version": choice((None, "$Latest", "$Default", "no template")),
            "instances": choice(("m6i", "c6i")),
            "vcpus": 256,
            "moves_foreign_queues": self.random.random() < 0.5,
        }

    def _machine(self):
        return {
            "form": self.random.choice(TASK_FORMS),
            "definition": self._pick("definitions"),
            "queue": self._pick("queues"),
            "publish": self.random.random() < 0.15,
        }

    def file(self):
        choices = self.choices
        stack = {
            "stack": "sim",
            "retention": choices["retention"],
            "tags": choices["tags"],
            "computeEnvironments": {k: _environment(v) for k, v in choices["environments"].items()},
            "jobQueues": {
                name: world.queue(*queue["environments"], priority=queue["priority"])
                for name, queue in choices["queues"].items()
            },
            "jobDefinitions": {name: job_definition(image) for name, image in choices["definitions"].items()},
            "stateMachines": {name: _machine(machine) for name, machine in choices["machines"].items()},
        }
        if any(chosen["version"] != "no template" for chosen in choices["environments"].values()):
            stack["launchTemplates"] = {"worker": world.template(choices["user_data"])}
        return stack


def job_definition(image):
    return world.definition(
        f"image:v{image}", container={"command": ["sleep", "40"]}, retryStrategy={"attempts": 2}
    )


def _environment(chosen):
    template = (
        None
        if chosen["version"] == "no template"
        else {"launchTemplateName": "worker", "version": chosen["version"]}
    )
    return world.environment(
        template,
        chosen["strategy"],
        {"instanceTypes": [chosen["instances"]], "maxvCpus": chosen["vcpus"]},
        serviceRole=world.CUSTOM_SERVICE_ROLE if chosen["custom_role"] else None,
        lifecycle={"moveForeignQueues": chosen["moves_foreign_queues"]},
    )


def _machine(chosen):
    pin = "${{ jobDefinitions." + chosen["definition"] + ".arn }}"
    queue = "${{ jobQueues." + chosen["queue"] + ".arn }}"
    document = program(chosen["form"], chosen["definition"] if chosen["form"] == "bare" else pin, queue)
    return {"roleArn": world.ROLE, "definition": document, "publish": chosen["publish"]}


def program(form, pin, queue):
    task = world.submit_task(pin, queue)
    if form == "computed":
        del task["Parameters"]["JobDefinition"]
        task["Parameters"]["JobDefinition.$"] = "$.definition"
    elif form == "sdk":
        task["Resource"] = "arn:aws:states:::aws-sdk:batch:submitJob"
    elif form == "jsonata":
        task.update(QueryLanguage="JSONata", Arguments=task.pop("Parameters"))
    elif form == "nested":
        task = {
            "Type": "Parallel",
            "Branches": [{"StartAt": "Inner", "States": {"Inner": {**task, "End": True}}}],
        }
    return world.wait_then(task, seconds=90)
