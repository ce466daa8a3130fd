"""The tools of the benchmark and the soak work, and would notice a proxy that cheats."""

import subprocess
from collections import Counter
from dataclasses import replace

import pytest

from harness.egress import BINARY
from peers import direct
from soak import Soak, soaked_egress
from stage import Stage

pytestmark = pytest.mark.heavy


@pytest.fixture
def stage():
    with Stage(BINARY.parent, keys=2) as stage:
        yield stage


def test_a_short_soak_has_right_responses_and_one_record_for_each(stage):
    egress = soaked_egress(stage)
    with egress.started() as target:
        soak = Soak(stage, egress, target, pause=0.05)
        soak.run(3000)

    assert (soak.requests, soak.connections) == (3000, 300)
    assert soak.audited() == Counter(range(3000))


def test_the_load_fails_without_the_real_key_or_with_a_key_that_is_not_masked(stage):
    token = stage.folder / "token"
    token.write_text("sk-or-v1-hegress")
    with direct(stage) as target:
        assert stage.load(target, {"requests": 5})["requests"] == 5
        with pytest.raises(subprocess.CalledProcessError):
            stage.load(replace(target, token_file=token), {"requests": 5})
        with pytest.raises(subprocess.CalledProcessError):
            stage.load(target, {"work": "/leak"})
