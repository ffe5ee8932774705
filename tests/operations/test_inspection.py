"""status, revisions and rollback, and secrets in all of them."""

from datetime import timedelta

import pytest

from batchwright import BatchwrightError
from tests.world import AT_ONCE, definition, pipeline, queue, submit_task


def test_status_shows_health_drains_and_drift(world):
    world.apply(pipeline())
    world.submit()
    world.apply(pipeline(user_data="two"))
    world.batch.update_job_queue(jobQueue="main", priority=7)
    world.sandbox.invalidate_environment(world.members()[0], "CLIENT_ERROR - broken")
    status = world.deployment().status()
    sick = {health.address: health.detail for health in status.resources if not health.healthy}
    assert sick.keys() == {"computeEnvironments.spot", "jobQueues.main"}
    assert "CLIENT_ERROR - broken" in sick["computeEnvironments.spot"]
    assert "spot is on its way out" in " ".join(note.message for note in status.draining)
    drift = {change.address: change.differences for change in status.drift}
    assert [(item.path, item.before, item.after) for item in drift["jobQueues.main"]] == [("priority", 7, 1)]


def test_revisions_shows_what_changed_and_what_holds_each(world):
    world.apply(pipeline("a:1", retention=AT_ONCE))
    world.apply(pipeline("a:2", retention=AT_ONCE))
    world.start(input="{}")
    world.apply(pipeline("a:3", retention=AT_ONCE))
    three, two, one = world.deployment().revisions("align").revisions
    assert (three.current, three.holders) == (True, ("state machine nightly",))
    assert [(item.before, item.after) for item in three.differences] == [("a:2", "a:3")]
    assert two.holders[0].startswith("running execution nightly/")
    assert (one.status, one.holders) == ("INACTIVE", ())


@pytest.mark.parametrize(("to", "image"), [(None, "a:2"), (1, "a:1")])
def test_rollback_registers_old_content_repoints_and_never_deregisters(world, to, image):
    for number in (1, 2, 3):
        world.apply(pipeline(f"a:{number}", retention=AT_ONCE, tags={"team": "x"}))
    edited = pipeline("a:9", "unapplied", retention=AT_ONCE)
    edited["stateMachines"]["nightly"]["definition"]["Comment"] = "unapplied"
    deployment = world.deployment(edited)
    assert world.writes_of(lambda: deployment.rollback("align", to=to)) == [
        "RegisterJobDefinition",
        "UpdateStateMachine",
    ]
    assert world.active() == [3, 4]
    assert world.revisions()[4]["containerProperties"]["image"] == image
    assert world.revisions()[4]["tags"]["team"] == "x"
    assert "align:4" in world.machine_text()
    assert "unapplied" not in world.machine_text()


@pytest.mark.parametrize(
    ("name", "to", "cause"),
    [
        ("align", None, "no earlier"),
        ("align", 7, "no revision 7"),
        ("aling", 1, "Did you mean jobDefinitions.align"),
    ],
)
def test_rollback_to_nothing_is_an_error(world, name, to, cause):
    world.apply(pipeline())
    with pytest.raises(BatchwrightError, match=cause):
        world.deployment().rollback(name, to=to)


def test_a_secret_and_the_values_it_had_are_never_shown(world):
    def stack(value):
        variables = [{"name": "TICKET", "value": value}] if value else []
        return pipeline(
            user_data=value or "none",
            jobDefinitions={"align": definition(container={"environment": variables})},
        )

    shown = []
    for secret, value in [
        ("hunter1", "${{ ssm./token }}"),
        ("hunter2", "x${{ ssm./token }}"),
        ("-", "plain"),
        ("-", None),
    ]:
        world.ssm.put_parameter(Name="/token", Value=secret, Type="SecureString", Overwrite=True)
        deployment = world.deployment(stack(value))
        shown += [deployment.render(), deployment.status(), deployment.apply(), deployment.revisions("align")]
    shown += [deployment.rollback("align", to=1), deployment.plan(), world.events]
    assert world.revisions()[5]["containerProperties"]["environment"][0]["value"] == "hunter1"
    assert "hunter" not in repr(shown)
    assert "(sensitive)" in repr(shown)
    assert "after='plain'" in repr(shown)


def test_tags_as_the_first_release_wrote_them_are_understood(world):
    """The stored format: a later release must finish what this one began."""
    world.apply(pipeline("a:1"))
    world.apply(pipeline("a:2"), replace=["computeEnvironments.spot"], prune=False)
    world.submit(60)
    world.apply(pipeline("a:2", "two"))
    box = world.sandbox
    new, old = (box.environments[name] for name in world.members())
    assert new.tags == {
        "batchwright:stack": "pipeline",
        "batchwright:name": "spot",
        "batchwright:generation": "3",
    }
    assert old.tags.keys() == {*new.tags, "batchwright:replaced", "batchwright:retire"}
    assert old.tags["batchwright:replaced"] == "own-queues"
    world.batch.tag_resource(resourceArn=old.arn, tags={"batchwright:retire": "2027-01-01T00:00:30Z"})
    marks = {"batchwright:retire": "2026-01-01T00:00:00Z"}, {"batchwright:retention": "keep=1 grace=172800s"}
    for revision, mark in zip((box.revisions[f"align:{n}"] for n in (1, 2)), marks, strict=True):
        world.batch.tag_resource(resourceArn=revision.arn, tags=mark)
    removed = [{"key": "batchwright:removed", "value": "2026-01-01T00:00:00Z"}]
    world.stepfunctions.tag_resource(resourceArn=world.machine_arn(), tags=removed)
    world.advance(100)
    assert world.deployment()._prune_stack("pipeline", False, timedelta(), None).ok
    assert (list(box.environments), world.active(), box.machines) == ([new.name], [2], {})

    marks = [{"Key": "batchwright:retire", "Value": "1@2026-01-01T00:00:00Z 2@2026-01-01T00:00:00Z"}]
    world.ec2.create_tags(Resources=[box.templates["worker"].id], Tags=marks)
    world.apply(pipeline("a:2", "two", retention={"keep": 1}))
    assert list(box.templates["worker"].versions) == [2]


def test_rollback_repoints_a_machine_that_the_file_has_since_reshaped_and_does_nothing_else(world):
    spare = {"jobQueues": {"main": queue("spot"), "spare": queue("spot")}}
    world.apply(pipeline("a:1", **spare))
    world.submit(60, job_queue="spare")
    world.apply(pipeline("a:2"))
    world.advance(100)
    edited = pipeline("a:2")
    edited["jobDefinitions"]["new"] = definition()
    task = {
        **submit_task("${{ jobDefinitions.align.arn }}"),
        "Comment": "${{ jobDefinitions.new.arn }}",
        "End": True,
    }
    edited["stateMachines"]["nightly"]["definition"] = {"StartAt": "Other", "States": {"Other": task}}
    deployment = world.deployment(edited)
    assert world.writes_of(lambda: deployment.rollback("align")) == [
        "RegisterJobDefinition",
        "UpdateStateMachine",
    ]
    assert '/align:3"' in world.machine_text()


def test_a_secret_stays_masked_when_trimmed_or_when_the_run_stops_after_writing_it(world):
    parts = 'Content-Type: multipart/mixed; boundary="b"\n\n--b\n'
    parts += "Content-Type: text/x-shellscript\n\nhunter2\n--b--\n"
    world.ssm.put_parameter(Name="/data", Value=f"\nMIME-Version: 1.0\n{parts}", Type="SecureString")
    world.apply(pipeline())
    deployment = world.deployment(
        pipeline(launchTemplates={"worker": {"launchTemplateData": {"userData": "${{ ssm./data }}"}}})
    )
    world.sandbox.after_call.append(
        lambda call: call.operation == "CreateLaunchTemplateVersion" and deployment.stop()
    )
    result = deployment.apply()
    assert result.interrupted
    assert "hunter2" not in repr([result, world.plan(pipeline())])


@pytest.mark.parametrize("is_draining", [False, True])
def test_status_says_once_that_jobs_cannot_be_listed(world, is_draining):
    world.apply(pipeline())
    if is_draining:
        world.submit()
        world.apply(pipeline(user_data="two"))
    world.sandbox.deny("batch:ListJobs")
    status = world.deployment().status()
    assert not status.is_complete
    assert sum("ListJobs" in warning.cause for warning in status.warnings) == 1
