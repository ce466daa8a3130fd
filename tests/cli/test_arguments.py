"""Help, and what a wrong command line gets."""

import re

import pytest

from harness.manual import actions_of, commands, flags_of

# A command line, and what the complaint must name.
WRONG = [
    ("strat", "start"),
    ("start --nope", "--nope"),
    ("stop now", "now"),
    ("setup --yes --listen", "--listen"),
    ("setup --yes --listen nowhere", "nowhere"),
    ("setup --yes --tunnel-port 70000", "70000"),
    ("setup --yes --only NO_SUCH_KEY", "NO_SUCH_KEY"),
    ("env --format xml", "sh, docker or json"),
    ("allow", "HOST"),
    ("allow good.test https://docs.acme.test/guide", "docs.acme.test"),
    ("protect not-a-name a.test", "variable"),
    ("protect UNKNOWN_KEY", "UNKNOWN_KEY"),
    ("check", "URL"),
    ("check ftp://a.test/", "http"),
]


@pytest.mark.parametrize(("line", "named"), WRONG)
def test_a_wrong_command_line_exits_2_and_changes_nothing(configured, line, named):
    before = configured.snapshot()

    done = configured(*line.split(), code=2)

    assert named in done.stderr
    assert done.stdout == ""
    assert configured.snapshot() == before


def test_help_lists_every_command_and_each_has_its_own(egress):
    overview = egress("help").stdout

    assert {"setup", "run", "rotate-ca", "config"} < set(commands())
    for command in commands():
        assert re.search(rf"^ +{command}\b", overview, re.MULTILINE)
        assert f"hermes-egress {command}" in egress(command, "--help").stdout
    assert not egress.state.exists()


def test_a_mistyped_command_action_or_flag_gets_a_suggestion(egress):
    for command in commands():
        assert f"did you mean `{command}`?" in egress(command[0] + command, code=2).stderr
        for action in actions_of(command):
            done = egress(command, action + action[-1], code=2)
            assert f"did you mean `{action}`?" in done.stderr
        for flag in flags_of(command)[:3]:
            done = egress(command, flag + flag[-1], code=125 if command in {"run", "agent"} else 2)
            assert f"did you mean {flag}?" in done.stderr


def test_version_names_the_program_and_its_release(egress):
    assert re.match(r"hermes-egress \d+\.\d+\.\d+", egress("--version").stdout)


@pytest.mark.parametrize("command", ["start", "env"])
def test_before_setup_a_command_points_to_it(egress, command):
    done = egress(command, code=None)

    assert done.returncode in {1, 2}
    assert "hermes-egress setup" in done.stderr
