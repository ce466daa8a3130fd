from contextlib import closing

import pytest

from harness.billing import Biller
from harness.redis_server import Redis


@pytest.fixture
def biller(upstream):
    return Biller(upstream)


@pytest.fixture
def redis(tmp_path):
    """Not started yet. Name it before `egress`, so that it outlives the daemon."""
    with closing(Redis(tmp_path)) as server:
        yield server


@pytest.fixture(params=["sqlite", "redis"])
def ledger(request, redis):
    """The value of `ledger` in the config."""
    if request.param == "sqlite":
        return "sqlite"
    redis.start()
    return redis.url
