"""A program for aarch64, under qemu, with sandboxes of both kinds. For `make test-aarch64`."""

import pytest

from harness.backends import Nearby, put_on_path
from harness.egress import BINARY
from harness.keys import ACME_KEY
from harness.launcher import CALL

ELF_MACHINES = {"x86_64": 62, "aarch64": 183}


def machine_of(program) -> int:
    return program.read_bytes()[18]


@pytest.mark.parametrize("machine", ELF_MACHINES)
def test_a_far_side_gets_the_helper_of_its_own_kind(configured, project, upstream, machine):
    project.commit({"README": "one\n"})
    put_on_path(configured, "uname", f"echo Linux {machine}")
    far = Nearby(configured)

    far.run(f"{CALL} && echo two >>README", ["--copy", "."])

    (helper,) = far.home.glob(".cache/hermes-egress/*")
    assert (machine_of(BINARY), machine_of(helper)) == (183, ELF_MACHINES[machine])
    assert upstream.last_key == ACME_KEY
    assert "+two" in configured("diff").stdout
