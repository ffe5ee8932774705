"""What is said once of many resources, and what is suggested for a mistyped command."""

import pytest

from batchwright import Note
from batchwright.cli.views.alike import notes_once
from tests.operations.test_deploys import stack


def test_a_release_that_is_undone_reads_as_a_sentence(world, cli):
    world.apply(stack())
    assert cli("apply", "--yes", "-m", "[red]v2\x1b[2J", stack=stack(version=2)).status == 0
    text = cli("rollback", "--yes").out
    assert "~ 3 job definitions  new revision: the newest differs" in text
    assert "each is like its previous revision again: this undoes the newest," in text
    assert "it is like a:2 again: this undoes a:3," in cli("plan", "--full").out
    assert "generalReasons" not in cli("plan", "--output", "json").out
    listing = cli("history").out
    assert listing.count("~ 3 job definitions  revised") == 2
    assert '"[red]v2\\x1b[2J"' in listing and "\x1b" not in listing + text


def test_failures_are_counted_by_their_resources_and_not_by_their_file():
    placed = [Note(f"batchwright.yaml:{line}: computeEnvironments.e{line}", "failed") for line in range(5)]
    lines_alone = [Note(f"batchwright.yaml:{line}", "failed") for line in range(3)]
    assert notes_once(placed + lines_alone) == [Note("5 compute environments", "failed"), *lines_alone]


@pytest.mark.parametrize(
    ("word", "suggested"),
    [("deploy", "apply"), ("delpoy", "apply"), ("destory", ""), ("prun", ""), ("histroy", "history")],
)
def test_no_suggestion_is_destructive(cli, word, suggested):
    assert cli(word).err.partition("Did you mean '")[2].partition("'")[0] == suggested
