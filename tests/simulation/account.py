"""The account as its people see it.

They do nothing that no tool could defend against, such as pinning a revision already marked as unused.
"""

from contextlib import suppress

from botocore.exceptions import ClientError

STACK, REMOVED, RETIRE = "batchwright:stack", "batchwright:removed", "batchwright:retire"
CANARY, UNPROVED = "batchwright:canary", "batchwright:unproved"
THEIRS = "theirs"
HEIR = "heir"  # the stack that things are released to


class NothingToChoose(Exception):
    pass


class Person:
    def __init__(self, sandbox, random, broken_by_hand):
        """`broken_by_hand` is what people deregistered or deleted: work that names it is not our loss."""
        self.sandbox = sandbox
        self.random = random
        self.broken_by_hand = broken_by_hand

    def do_one_of(self, actions):
        """The name of what was done, or None if it could not be."""
        action = self.random.choice(actions)
        with suppress(ClientError, NothingToChoose):
            action()
            return action.__name__
        return None

    def call(self, service, operation, **params):
        return self.sandbox.call(service, operation, params, caller="people")

    def choose(self, things, condition=lambda thing: True):
        candidates = [
            thing
            for thing in things.values()
            if REMOVED not in getattr(thing, "tags", ()) and condition(thing)
        ]
        if not candidates:
            raise NothingToChoose
        return self.random.choice(candidates)

    def open_queue(self):
        return self.choose(
            self.sandbox.queues,
            lambda queue: (
                queue.state == "ENABLED" and queue.status != "DELETING" and CANARY not in queue.tags
            ),
        )

    def newest_revision(self, names=None):
        active = {
            revision.name: revision
            for revision in self.sandbox.state().revisions
            if revision.status == "ACTIVE"
            and CANARY not in revision.tags
            and (names is None or revision.name in names)
        }
        return self.choose(active, lambda revision: RETIRE not in revision.tags)

    def unmarked_versions(self, machine):
        marked = {entry.partition("@")[0] for entry in machine.tags.get(RETIRE, "").split()}
        return [version.arn for number, version in machine.versions.items() if str(number) not in marked]
