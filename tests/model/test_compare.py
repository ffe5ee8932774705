from batchwright.model.compare import Difference, differences


def test_a_number_and_a_boolean_differ_inside_a_block_that_python_takes_for_equal():
    before, after = {"block": {"x": 1}, "y": "a"}, {"block": {"x": True}, "y": "b"}
    assert differences(before, after) == [Difference("block.x", 1, True), Difference("y", "a", "b")]
