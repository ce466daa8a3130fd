"""The tools of the benchmark and the soak work, and would notice a proxy that cheats."""

import random
import subprocess
from collections import Counter
from dataclasses import replace

import pytest

from harness.egress import BINARY
from peers import direct
from rows import interval
from soak import Soak, soaked_egress
from stage import Egress, Stage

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


@pytest.mark.parametrize("text", ["json", "gzip"])
def test_each_kind_of_download_comes_whole_with_and_without_the_proxy(stage, text):
    with direct(stage) as bare, Egress(stage).started() as proxied:
        for target in (bare, proxied):
            assert stage.load(target, {"work": f"/{text}/1000000"})["requests"] == 1


@pytest.mark.parametrize("count", [11, 40, 200])
def test_the_interval_holds_the_true_median_95_times_in_100(count):
    chance = random.Random(count)
    intervals = [interval([chance.lognormvariate(0, 1) for _ in range(count)]) for _ in range(2000)]

    assert 0.94 <= sum(low <= 1 <= high for low, high in intervals) / 2000 <= 0.995
