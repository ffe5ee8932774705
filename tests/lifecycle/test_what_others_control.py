"""`lifecycle.ignore`, `ignoreTags` and `tagInstances`."""

from tests.world import definition, passing, pipeline


def with_ignored(user_data="one", *paths):
    stack = pipeline(user_data=user_data, ignoreTags=["CostCenter", "auto:*"])
    stack["computeEnvironments"]["spot"]["lifecycle"] = {"ignore": list(paths)}
    return stack


def test_their_values_and_tags_are_no_change_and_reach_the_replacement(world):
    world.apply(with_ignored("one", "computeResources.MaxVcpus"))
    world.batch.update_compute_environment(computeEnvironment="spot", computeResources={"maxvCpus": 7})
    theirs = {"CostCenter": "42", "auto:stop": "20"}
    for arn in (
        world.environments()["spot"]["computeEnvironmentArn"],
        world.revisions()[1]["jobDefinitionArn"],
    ):
        world.batch.tag_resource(resourceArn=arn, tags=theirs)
    world.submit(60)
    world.assert_converged()

    changed = with_ignored("two", "computeResources.maxvCpus")
    world.apply({**changed, "jobDefinitions": {"align": definition("busybox:2")}}, wait=300)
    ((name, successor),) = world.environments().items()
    assert (name != "spot", successor["computeResources"]["maxvCpus"]) == (True, 7)
    assert (
        theirs.items() <= successor["tags"].items() and theirs.items() <= world.revisions()[2]["tags"].items()
    )
    world.assert_converged()


def test_a_state_that_they_set_reaches_the_replacement(world):
    world.apply(with_ignored("one", "state"))
    world.submit(60)
    world.batch.update_compute_environment(computeEnvironment="spot", state="DISABLED")
    world.advance(2)
    world.assert_converged()
    world.apply(with_ignored("two", "state"), wait=300)
    assert [(name != "spot", one["state"]) for name, one in world.environments().items()] == [
        (True, "DISABLED")
    ]


def test_a_drain_is_not_taken_for_their_doing(world):
    world.apply(with_ignored("one", "state"))
    world.submit()
    world.apply(with_ignored("two", "state"))
    assert [world.environments()[name]["state"] for name in world.members()] == ["ENABLED", "DISABLED"]
    world.assert_converged()


def test_one_variable_of_a_revision_that_they_registered(world):
    def stack(**values):
        ignoring = {"lifecycle": {"ignore": ["containerProperties.environment[BUILD]"]}}
        return {"stack": "s", "jobDefinitions": {"align": {**passing(**values), **ignoring}}}

    world.apply(stack(BUILD="0", MODE="a"))
    world.batch.register_job_definition(jobDefinitionName="align", **passing(BUILD="7", MODE="theirs"))
    world.apply(stack(BUILD="0", MODE="b"))
    held = world.revisions()[3]["containerProperties"]["environment"]
    assert {one["name"]: one["value"] for one in held} == {"BUILD": "7", "MODE": "b"}
    world.assert_converged()


def test_their_tags_leave_room_for_ours_on_a_new_revision(world):
    world.apply(pipeline(ignoreTags=["x*"]))
    arn = world.revisions()[1]["jobDefinitionArn"]
    world.batch.tag_resource(resourceArn=arn, tags={f"x{number}": "" for number in range(47)})
    world.assert_converged()
    world.apply(pipeline("busybox:2", ignoreTags=["x*"]))
    assert (len(world.revisions()[1]["tags"]), len(world.revisions()[2]["tags"])) == (50, 48)


def test_the_stack_s_tags_reach_the_instances(world):
    world.apply(pipeline(tags={"team": "x"}, tagInstances=True))
    assert world.environments()["spot"]["computeResources"]["tags"] == {"team": "x"}


def test_an_ignored_secret_stays_masked_and_a_rollback_ignores_nothing(world, cli):
    def stack(image):
        entry = passing(TOKEN="${{ ssm./key }}")
        entry["containerProperties"]["image"] = image
        entry["lifecycle"] = {"ignore": ["containerProperties.environment[TOKEN]", "timeout"]}
        return {"stack": "s", "jobDefinitions": {"align": entry}}

    for image, secret in (("a", "hunter2"), ("b", "hunter3")):
        world.ssm.put_parameter(Name="/key", Value=secret, Type="SecureString", Overwrite=True)
        world.apply(stack(image))
    assert "hunter" not in cli("plan", stack={"stack": "s", "jobDefinitions": {"align": definition()}}).out

    timed = {**definition("b"), "timeout": {"attemptDurationSeconds": 60}}
    world.batch.register_job_definition(jobDefinitionName="align", **timed)
    assert world.deployment(stack("b")).rollback("align", to=1).ok
    assert "attemptDurationSeconds" not in world.revisions()[4].get("timeout", {})
