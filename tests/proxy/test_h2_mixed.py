"""Many streams at once, ended at random moments in every way. Mostly for the sanitizers."""

import random

import pytest
from h2.errors import ErrorCodes

from harness.http2 import dial

ROUNDS = 60


def body_for(path: str) -> bytes:
    return path.encode() * 3000


def disturb(chance: random.Random, call, stream) -> bool:
    """Answers a call, or ends it in some other way. Says whether it was answered."""
    body = body_for(call.head[":path"])
    steps = [
        lambda: call.begin(103),
        call.begin,
        lambda: call.write(body[:100]),
        lambda: call.write(body[100:]),
        lambda: call.send_head([("x", "y")], end=True),
    ]
    count = chance.randrange(2 * len(steps))
    for step in steps[:count]:
        step()
    if count >= len(steps):
        return True
    chance.choice([stream.reset, lambda: call.reset(ErrorCodes.INTERNAL_ERROR)])()
    return False


@pytest.mark.parametrize("seed", range(2))
def test_streams_that_end_badly_never_harm_or_mix_with_the_others(origin, egress, proxy, seed):
    chance, clients, server = random.Random(seed), [dial(proxy) for _ in range(3)], None

    for turn in range(ROUNDS):
        paths = [f"/{turn}/{number}" for number in range(12)]
        streams = {
            path: chance.choice(clients).request("POST", path, end=chance.random() < 0.7)
            for path in paths
        }
        server = server or origin.accept()
        calls = [server.take() for _ in paths]
        chance.shuffle(calls)
        if leaves := chance.random() < 0.2:
            server.go_away(last=max(call.id for call in calls))

        answered = [c.head[":path"] for c in calls if disturb(chance, c, streams[c.head[":path"]])]
        for path in answered:
            assert streams[path].whole() == body_for(path)

        for stream in streams.values():
            stream.reset()
        clients.pop(0).close()
        clients.append(dial(proxy))
        for client in clients:
            client.sync()
        if leaves:
            server.wait_for_close()
            server = None
        else:
            server.sync()

    assert len(egress.audit(ROUNDS * 12)) == ROUNDS * 12
