from agents.harness.tools.closing import SUBMIT_PLAN


def problem_with(verify):
    item = {"description": "Add it", "acceptance": "It is there.", "verify": verify}
    return SUBMIT_PLAN.problem_with({"items": [item]})


def test_a_verify_command_is_held_to_the_command_policy():
    assert "sudo is not allowed" in problem_with("sudo make check")
    assert problem_with("grep -r sudo docs") is None
    assert problem_with("") is None
