"""`userDataFile`, and user data as people really write it."""

import base64

import pytest

from batchwright import BatchwrightError

SCRIPT = "#!/bin/bash\necho ${HOME} ${{ vars.disk }}\n"
INSIDE = {"launchTemplateData": {"userDataFile": "boot.sh", "keyName": "k"}}
BESIDE = {"userDataFile": "boot.sh", "launchTemplateData": {"keyName": "k"}}


def stack(entry, **top):
    return {"stack": "s", "vars": {"disk": "xvdb"}, "launchTemplates": {"worker": entry}, **top}


def sent(world):
    query = {"LaunchTemplateName": "worker", "Versions": ["$Latest"]}
    (version,) = world.ec2.describe_launch_template_versions(**query)["LaunchTemplateVersions"]
    return base64.b64decode(version["LaunchTemplateData"]["UserData"]).decode()


@pytest.mark.parametrize("entry", [INSIDE, BESIDE])
def test_it_is_the_same_as_the_text_however_it_is_saved(world, entry):
    world.apply(stack({"launchTemplateData": {"userData": SCRIPT, "keyName": "k"}}))
    assert "#!/bin/bash\necho ${HOME} xvdb\n" in sent(world)
    for saved in (SCRIPT.encode(), SCRIPT.replace("\n", "\r\n").encode("utf-8-sig"), f"\n{SCRIPT}".encode()):
        (world.file.parent / "boot.sh").write_bytes(saved)
        assert world.plan(stack(entry)).changes == ()
    (world.file.parent / "boot.sh").write_text(SCRIPT + "date\n")
    world.apply()
    assert "xvdb\ndate\n" in sent(world)


def test_a_stage_s_file_replaces_the_text_and_the_reverse(world):
    (world.file.parent / "boot.sh").write_text(SCRIPT)
    inline = {"launchTemplateData": {"userData": "#!/bin/sh\ninline"}}
    for under, over, words in ((inline, BESIDE, "xvdb"), (INSIDE, inline, "inline")):
        staged = stack(under, stages={"prod": {"launchTemplates": {"worker": over}}})
        data = world.deployment(staged, stage="prod").render()["launchTemplates"]["worker"][
            "LaunchTemplateData"
        ]
        assert words in base64.b64decode(data["UserData"]).decode() and data["KeyName"] == "k"


@pytest.mark.parametrize(
    ("entry", "text", "words"),
    [
        ({"userDataFile": "other.sh"}, SCRIPT, "other.sh"),
        (INSIDE, " \n", "boot.sh is empty"),
        (INSIDE, "#!/bin/sh\n${{ vars.dsik }}", "boot.sh.*dsik"),
        (INSIDE, "#!/bin/sh\n" + "x" * 17000, "16 KB"),
        ({"userDataFile": "boot.sh", "launchTemplateData": {"userData": "#!/bin/sh"}}, SCRIPT, "given twice"),
        ({"userDataFile": ["boot.sh"]}, SCRIPT, "userDataFile"),
    ],
    ids=["missing", "empty", "typo", "too long", "twice", "a list"],
)
def test_a_mistake_is_named_once(world, entry, text, words):
    (world.file.parent / "boot.sh").write_text(text)
    with pytest.raises(BatchwrightError, match=words) as raised:
        world.deployment(stack(entry)).validate()
    assert len(raised.value.problems) == 1


@pytest.mark.parametrize(
    ("text", "part"),
    [
        ("\n#cloud-config\npackages: [jq]\n", 'text/cloud-config; charset="us-ascii"\n\n#cloud-config'),
        ("---\n#cloud-config\npackages: [jq]\n", "text/cloud-config"),
        ("#include\nhttps://example.com/a\n", "text/x-include-url"),
        ("\n  #!/bin/bash\ndate\n", 'text/x-shellscript; charset="us-ascii"\n\n#!/bin/bash'),
    ],
)
def test_the_first_words_decide_the_type(world, text, part):
    world.apply(stack({"launchTemplateData": {"userData": text}}))
    assert part in sent(world)
    world.assert_converged()
