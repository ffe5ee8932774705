"""A stack that is edited at random, and is always a valid file."""

import copy

from tests import world
from tests.simulation import triggers

ENVIRONMENTS = ("e1", "e2", "e3", "e4")
QUEUES = ("q1", "q2", "q3")
DEFINITIONS = ("a", "b")
HEAD = "head"  # a definition whose jobs are told what to submit, and where
MACHINES = ("m1", "m2", "x1")
EXPRESS = "x1"
TASK_FORMS = ("pinned", "pinned", "nested", "jsonata", "sdk", "bare", *["computed", "any queue"] * 2)
SMOKE = "smoke"  # the canary
AMIS = (None, "ami-1", "ami-2", "ami-dead1", "ami-dead2")
LICENCES = (None, "l1", "l2")
PROBE, CANARY, NO_PROOF = "probe", "canary", "no proof"
SMALL = "m6i.large"
LOCK = "s3://locks/sim"


class Author:
    """Holds the choices behind the file, and every earlier set of them to go back to."""

    def __init__(
        self,
        random,
        *,
        batch_only=False,
        is_cramped=False,
        has_lock=False,
        proof=PROBE,
        has_new_amis=False,
        has_full_queues=False,
        has_triggers=False,
        form=None,
    ):
        """`batch_only` is for the providers. In a cramped stack, a few jobs fill an environment."""
        self.random = random
        self.history = []
        self.image_type = None
        self._batch_only, self._is_cramped, self._has_lock = batch_only, is_cramped, has_lock
        self.proof, self._has_new_amis, self._form = proof, has_new_amis, form
        self._has_full_queues = has_full_queues
        count = 3 if has_full_queues else random.choice((1, 2, 2, 3, 3))
        self.choices = {
            "retention": {"keep": random.choice((1, 1, 2)), "grace": random.choice(("0s", "0s", "2m", "1d"))},
            "tags": {},
            "user_data": 0,
            "template_ami": None,
            "environments": {name: self._environment() for name in ENVIRONMENTS[:count]},
            "definitions": {"a": 0},
            "machines": {},
        }
        self.choices["queues"] = {"q1": {"priority": 1, "environments": list(ENVIRONMENTS[:count])}}
        if random.random() < 0.4:
            self.choices["queues"]["q2"] = {"priority": 1, "environments": self._some_environments()}
        self.choices["machines"][random.choice(("m1", "m1", EXPRESS))] = self._machine()
        self.choices["head"] = self._head() if random.random() < 0.5 else None
        self._has_triggers = has_triggers and not batch_only
        self.choices["triggers"], self.choices["licence"] = {}, None
        if self._has_triggers:
            self.ignores_state, self._works = random.random() < 0.4, 0
            self.choices["triggers"] = {key: self.new_trigger(key) for key in ("s1", "r1")}
            self.choices["licence"] = random.choice(LICENCES)

    def remember(self):
        """Before a change, so that the changed file is a new one."""
        self.history.append(copy.deepcopy(self.choices))

    def edit(self, only=None):
        if self.history and self.random.random() < 0.2:
            earlier = self.random.choice(self.history[-2:])
            self.history.append(self.choices)
            self.choices = copy.deepcopy(earlier)
            return ["revert"]
        self.remember()
        edits = [*[self.new_image] * 5, *[self.new_user_data] * 3, self.change_environment, self.retag]
        edits += [*[self.relist_queue] * (4 if self._is_cramped else 1), self.scale, self.change_head]
        edits += [self.toggle_queue, self.toggle_environment, self.toggle_definition, self.toggle_machine]
        edits += [self.rename_queue, self.rename_environment, self.rename_definition, self.rename_machine]
        edits += [self.rename_capacity, self.change_machine]
        edits += [self.new_ami, self.new_ami, self.new_template_ami] * (4 if self._has_new_amis else 0)
        of_triggers = [
            self.toggle_trigger,
            *[self.rename_trigger] * 2,
            self.retime_trigger,
            self.switch_trigger,
        ]
        edits += [*of_triggers, self.change_licence] * (4 if self._has_triggers else 0)
        chosen = [self.random.choice(edits) for _ in range(self.random.randint(1, 3))]
        chosen = [getattr(self, only)] if only else chosen
        for edit in chosen:
            edit()
        return [edit.__name__ for edit in chosen]

    def new_image(self):
        self.choices["definitions"][self._pick("definitions")] += 1

    def new_user_data(self):
        self.choices["user_data"] += 1

    def toggle_trigger(self):
        key = self.random.choice(triggers.KEYS)
        self._toggle("triggers", [key], lambda: self.new_trigger(key))

    def rename_trigger(self):
        present, old = self.choices["triggers"], self._pick("triggers")
        free = [key for key in triggers.KEYS if key[0] == old[0] and key not in present]
        present[self.random.choice(free or [old])] = present.pop(old)

    def retime_trigger(self):
        key = self._pick("triggers")
        self.choices["triggers"][key]["times"] = triggers.some_times(self.random, key)

    def switch_trigger(self):
        chosen = self.choices["triggers"][self._pick("triggers")]
        if not self.ignores_state:
            chosen["state"] = "DISABLED" if chosen["state"] == "ENABLED" else "ENABLED"

    def change_licence(self):
        self.choices["licence"] = self.random.choice(LICENCES)

    def new_trigger(self, key):
        """Its `work` tells it from the others, whatever it is called."""
        self._works += 1
        place = {"definition": self._pick("definitions"), "queue": self._pick("queues")}
        settings = {"state": "ENABLED", "ignore": ["state"] if self.ignores_state else []}
        return {"work": self._works, "times": triggers.some_times(self.random, key), **place, **settings}

    def new_ami(self):
        self.choices["environments"][self._pick("environments")]["ami"] = self.random.choice(AMIS)

    def new_template_ami(self):
        self.choices["template_ami"] = self.random.choice(AMIS)

    def new_release(self):
        self.new_image()
        self.random.choice((self.new_ami, self.new_template_ami))()

    def rename_with_a_new_ami(self):
        self.choices["environments"][self.rename_environment()]["ami"] = self.random.choice(AMIS)

    def mend_amis(self):
        self.remember()
        self.choices["template_ami"] = (self.choices["template_ami"] or "").replace("dead", "") or None
        for chosen in self.choices["environments"].values():
            chosen["ami"] = chosen.get("ami") and chosen["ami"].replace("dead", "")

    def retag(self):
        self.choices["tags"] = self.random.choice(({}, {"team": "x"}, {"team": "y", "cost": "z"}))

    def scale(self):
        self.choices["environments"][self._pick("environments")]["vcpus"] += 0 if self._is_cramped else 64
        self.choices["queues"][self._pick("queues")]["priority"] += 1

    def change_environment(self):
        name = self._pick("environments")
        vcpus = self.choices["environments"][name]["vcpus"]
        self.choices["environments"][name] = {**self._environment(), "vcpus": vcpus}

    def change_machine(self):
        self.choices["machines"][self.random.choice(MACHINES)] = self._machine()

    def change_head(self):
        self.choices["head"] = self._head() if self.random.random() < 0.7 else None

    def relist_queue(self):
        self.choices["queues"][self._pick("queues")]["environments"] = self._some_environments()

    def toggle_environment(self):
        self._toggle("environments", ENVIRONMENTS, self._environment)
        for queue in self.choices["queues"].values():
            kept = [name for name in queue["environments"] if name in self.choices["environments"]]
            queue["environments"] = kept or self._some_environments()

    def toggle_queue(self):
        self._toggle("queues", QUEUES, lambda: {"priority": 1, "environments": self._some_environments()})
        self._repoint("queue", "queues")

    def toggle_definition(self):
        self._toggle("definitions", DEFINITIONS, lambda: 0)
        self._repoint("definition", "definitions")

    def toggle_machine(self):
        self._toggle("machines", MACHINES, self._machine)

    def rename_queue(self):
        self._repoint("queue", "queues", self._rename("queues", QUEUES)[1])

    def rename_definition(self):
        self._repoint("definition", "definitions", self._rename("definitions", DEFINITIONS)[1])

    def rename_machine(self):
        self._rename("machines", MACHINES)

    def rename_environment(self):
        old, new = self._rename("environments", ENVIRONMENTS)
        for queue in self.choices["queues"].values():
            queue["environments"] = [new if name == old else name for name in queue["environments"]]
        return new

    def rename_capacity(self):
        self.rename_environment()
        self.rename_queue()

    def _rename(self, section, names):
        present, old = self.choices[section], self._pick(section)
        new = self.random.choice([name for name in names if name not in present] or [old])
        present[new] = present.pop(old)
        return old, new

    def _toggle(self, section, names, make):
        present, name = self.choices[section], self.random.choice(names)
        if name not in present:
            present[name] = make()
        elif len(present) > 1:
            del present[name]

    def _repoint(self, field, section, name=None):
        users = [*self.choices["machines"].values(), self.choices["head"], *self.choices["triggers"].values()]
        for user in filter(None, users):
            if user[field] not in self.choices[section]:
                user[field] = name or self._pick(section)

    def _pick(self, section):
        return self.random.choice(sorted(self.choices[section]))

    def _some_environments(self):
        names = sorted(self.choices["environments"])
        most = min(3, len(names))
        return self.random.sample(names, most if self._has_full_queues else self.random.randint(1, most))

    def _environment(self):
        choice = self.random.choice
        versions = ("no template",) if self._batch_only else (None, "$Latest", "$Default", "no template")
        return {
            "strategy": choice(("BEST_FIT", "BEST_FIT_PROGRESSIVE", "BEST_FIT_PROGRESSIVE")),
            "custom_role": self.random.random() < 0.15,
            "version": choice(versions),
            "instances": choice(("m6i", SMALL, SMALL) if self._has_full_queues else ("m6i", "c6i")),
            "vcpus": 2 if self._is_cramped else 256,
            "moves_foreign_queues": self._batch_only or self.random.random() < 0.5,
        }

    def _machine(self):
        return {
            "form": self._form or self.random.choice(TASK_FORMS),
            "definition": self._pick("definitions"),
            "queue": self._pick("queues"),
            "publish": self.random.random() < 0.35,
        }

    def _head(self):
        return {
            "definition": self._pick("definitions"),
            "queue": self._pick("queues"),
            "by": self.random.choice(("arn", "name")),
            "through": self.random.choice(("environment", "parameters")),
        }

    def file(self):
        choices = self.choices
        stack = {
            **self.truncated_file(),
            "tags": choices["tags"],
            "computeEnvironments": {
                k: _environment(v, self.proof, self.image_type) for k, v in choices["environments"].items()
            },
            "jobQueues": {
                name: world.queue(*queue["environments"], priority=queue["priority"])
                for name, queue in choices["queues"].items()
            },
            "jobDefinitions": {name: job_definition(image) for name, image in choices["definitions"].items()},
        }
        if choices["head"]:
            stack["jobDefinitions"][HEAD] = _head(choices["head"])
        for key, chosen in choices["triggers"].items():
            stack.setdefault("schedules" if key[0] == "s" else "rules", {})[key] = triggers.entry(key, chosen)
        if licence := choices["licence"]:
            stack["consumableResources"] = {licence: {"totalQuantity": 100 + len(choices["queues"])}}
            stack["jobDefinitions"]["licensed"] = world.needing(licence)
        if self.proof == CANARY:
            stack["jobDefinitions"][SMOKE] = world.definition(container={"command": ["sleep", "20"]})
        if not self._batch_only:
            stack["stateMachines"] = {name: _machine(name, one) for name, one in choices["machines"].items()}
        if any(chosen["version"] != "no template" for chosen in choices["environments"].values()):
            stack["launchTemplates"] = {"worker": world.template(choices["user_data"])}
            stack["launchTemplates"]["worker"]["launchTemplateData"]["imageId"] = choices["template_ami"]
        return stack

    def truncated_file(self):
        lock = {"lock": LOCK} if self._has_lock else {}
        return {"stack": "sim", "retention": self.choices["retention"], **lock}


def job_definition(image):
    return world.definition(
        f"image:v{image}", container={"command": ["sleep", "40"]}, retryStrategy={"attempts": 2}
    )


def orders_for_a_head_job(child, queue, through):
    """The fields that tell a head job what to submit: (those of its container, the others)."""
    orders = {"CHILD": child, "QUEUE": queue}
    if through == "parameters":
        return {}, {"parameters": orders}
    return {"environment": [{"name": name, "value": value} for name, value in orders.items()]}, {}


def _head(chosen):
    child = "${{ jobDefinitions." + f"{chosen['definition']}.{chosen['by']}" + " }}"
    queue = "${{ jobQueues." + f"{chosen['queue']}.{chosen['by']}" + " }}"
    container, others = orders_for_a_head_job(child, queue, chosen["through"])
    return world.definition("image:head", container={"command": ["sleep", "400"], **container}, **others)


def _environment(chosen, proof, image_type):
    canaries = {CANARY: {"jobDefinition": SMOKE, "timeout": "30m"}, NO_PROOF: False}
    canary = {"canary": canaries[proof]} if proof in canaries else {}
    template = (
        None
        if chosen["version"] == "no template"
        else {"launchTemplateName": "worker", "version": chosen["version"]}
    )
    resources = {
        "instanceTypes": [chosen["instances"]],
        "maxvCpus": chosen["vcpus"],
        "imageId": chosen.get("ami"),
    }
    return world.environment(
        template,
        chosen["strategy"],
        resources | ({"ec2Configuration": [{"imageType": image_type}]} if image_type else {}),
        serviceRole=world.CUSTOM_SERVICE_ROLE if chosen["custom_role"] else None,
        lifecycle={"moveForeignQueues": chosen["moves_foreign_queues"], **canary},
    )


def _machine(name, chosen):
    pin = "${{ jobDefinitions." + chosen["definition"] + ".arn }}"
    queue = "${{ jobQueues." + chosen["queue"] + ".arn }}"
    pin = chosen["definition"] if chosen["form"] == "bare" else pin
    return {
        "roleArn": world.ROLE,
        "type": "EXPRESS" if name == EXPRESS else "STANDARD",
        "definition": program(chosen["form"], pin, queue, is_express=name == EXPRESS),
        "publish": chosen["publish"],
    }


def program(form, pin, queue, is_express=False):
    task = world.submit_task(pin, queue)
    if is_express:
        task["Resource"] = task["Resource"].removesuffix(".sync")
    if form == "computed":
        del task["Parameters"]["JobDefinition"]
        task["Parameters"]["JobDefinition.$"] = "$.definition"
    elif form == "any queue":
        del task["Parameters"]["JobQueue"]
        task["Parameters"]["JobQueue.$"] = "$.queue"
    elif form in ("JobDefinition", "JobQueue"):  # built from parts, so that even its input does not name it
        del task["Parameters"][form]
        task["Parameters"][f"{form}.$"] = f"States.Format('{{}}{{}}', $.{form}.start, $.{form}.end)"
    elif form == "sdk":
        task["Resource"] = "arn:aws:states:::aws-sdk:batch:submitJob"
    elif form == "jsonata":
        task.update(QueryLanguage="JSONata", Arguments=task.pop("Parameters"))
    elif form == "nested":
        task = {
            "Type": "Parallel",
            "Branches": [{"StartAt": "Inner", "States": {"Inner": {**task, "End": True}}}],
        }
    return world.wait_then(task, seconds=280 if is_express or form in ("computed", "any queue") else 90)
