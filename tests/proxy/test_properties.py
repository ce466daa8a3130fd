"""Seeded messages in odd spellings, sent in random pieces. h11, a parser that is not ours, reads
what the proxy emits. tests/fuzz has the splits that a socket cannot be made to keep."""

import select
import string
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from operator import methodcaller
from random import Random

import h11
import pytest

from harness.upstream import PLAIN
from harness.waiting import PATIENCE

ROUNDS = 150
NAME_BYTES = (string.ascii_letters + string.digits + "!#$%&'*+-.^_`|~").encode()
TARGET_BYTES = bytes(range(0x21, 0x7F)).replace(b"#", b"")
VALUE_BYTES = bytes([9, *range(0x20, 0x7F), *range(0x80, 0x100)])
STRAY_BYTES = b"\0\t\n\v\f\r :,;\x1f\x7f\x85\xa0"
LOOKALIKES = [b"\r\n", b"0\r\n\r\n", b"GET / HTTP/1.1\r\nHost: a\r\n\r\n", b"\0\xff", b"text"]
OF_ONE_HOP = {b"content-length", b"transfer-encoding", b"connection"}
ORIGIN = f"http://{PLAIN}".encode()
NO_CONTENT = b"HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n"


@dataclass
class Meaning:
    start: tuple = ()
    fields: list = field(default_factory=list)
    body: bytes = b""
    trailers: list = field(default_factory=list)


def pick(dice: Random, alphabet: bytes, least: int, most: int) -> bytes:
    return bytes(dice.choices(alphabet, k=dice.randint(least, most)))


def some_fields(dice: Random) -> list:
    return [
        (b"x" + pick(dice, NAME_BYTES, 0, 8), pick(dice, VALUE_BYTES, 0, 20).strip(b" \t"))
        for _ in range(dice.randint(0, 4))
    ]


def spell_fields(dice: Random, fields: list) -> bytes:
    return b"".join(
        b"%b:%b%b%b\r\n" % (name, pick(dice, b" \t", 0, 2), value, pick(dice, b" \t", 0, 2))
        for name, value in fields
    )


def spell_body(dice: Random, meaning: Meaning) -> bytes:
    """Gives the message a body, and returns all from its framing field on."""
    pieces = dice.choices(LOOKALIKES, k=dice.randint(0, 5))
    meaning.body = b"".join(pieces)
    if dice.random() < 0.5:
        length = b"%0*d" % (dice.randint(1, 5), len(meaning.body))
        return spell_fields(dice, [(b"content-LENGTH", length)]) + b"\r\n" + meaning.body

    meaning.trailers = some_fields(dice)
    text = spell_fields(dice, [(b"Transfer-encoding", dice.choice([b"chunked", b"CHUNKED"]))])
    text += b"\r\n"
    for piece in pieces:
        size = dice.choice([b"%x", b"%X", b"%04x", b"%x;a=b", b'%x;a="0"']) % len(piece)
        text += b"%b\r\n%b\r\n" % (size, piece)
    return text + b"0\r\n" + spell_fields(dice, meaning.trailers) + b"\r\n"


def some_request(dice: Random) -> tuple[Meaning, bytes, bytes]:
    """What it means, its head up to the framing, and the rest."""
    method = dice.choice([b"POST", b"PUT", b"GET", b"M-SEARCH"])
    target = b"/" + pick(dice, TARGET_BYTES, 0, 20)
    meaning = Meaning((method, target), some_fields(dice))
    meaning.fields.insert(dice.randint(0, len(meaning.fields)), (b"hOst", PLAIN.encode()))
    line = b"%b %b%b HTTP/1.1\r\n" % (method, ORIGIN, target)
    return meaning, line + spell_fields(dice, meaning.fields), spell_body(dice, meaning)


def some_response(dice: Random) -> tuple[Meaning, bytes, bytes]:
    meaning = Meaning((dice.choice([200, 201, 404, 599]), pick(dice, VALUE_BYTES, 0, 9)))
    meaning.fields = some_fields(dice)
    head = b"HTTP/1.1 %d %b\r\n" % meaning.start + spell_fields(dice, meaning.fields)
    return meaning, head, b"Connection: close\r\n" + spell_body(dice, meaning)


def with_a_stray_byte(dice: Random, head: bytes) -> bytes:
    at = dice.randrange(len(head))
    return head[:at] + pick(dice, STRAY_BYTES, 1, 1) + head[at:]


def send_in_pieces(dice: Random, stream, text: bytes) -> None:
    while text:
        size = dice.choice([1, 2, 7, 40, len(text)])
        stream.send(text[:size])
        text = text[size:]


def read_with_h11(role, receive) -> Meaning:
    parser, meaning = h11.Connection(role), Meaning()
    while not isinstance(event := parser.next_event(), h11.EndOfMessage):
        if event is h11.NEED_DATA:
            parser.receive_data(receive(65536))
        elif isinstance(event, h11.Data):
            meaning.body += event.data
        else:
            meaning.start = (
                (event.method, event.target.removeprefix(ORIGIN))
                if role is h11.SERVER
                else (event.status_code, event.reason)
            )
            fields = event.headers.raw_items()
            meaning.fields = [item for item in fields if item[0].lower() not in OF_ONE_HOP]
    meaning.trailers = event.headers.raw_items()
    assert parser.trailing_data[0] == b"", "something follows the message"
    return meaning


def as_h11_reads(role, text: bytes) -> Meaning | None:
    pieces = iter([text, b""])
    try:
        return read_with_h11(role, lambda _: next(pieces))
    except h11.RemoteProtocolError:
        return None


@pytest.fixture
def proxy(egress, port):
    egress.pins[PLAIN] = port.address
    return egress.serve(allow=[PLAIN])


def relay_request(proxy, port, dice: Random, text: bytes) -> Meaning | None:
    """What h11 makes of it upstream; None if it was refused."""
    with closing(proxy.connect()) as client:
        send_in_pieces(dice, client, text)
        if port.listener not in select.select([port.listener, client.socket], [], [], PATIENCE)[0]:
            assert client.response().refusal[0] in {400, 403, 421}
            return None
        with closing(port.accept()) as server:
            meaning = read_with_h11(h11.SERVER, server.socket.recv)
            server.send(NO_CONTENT)
            assert client.response().status == 204
            return meaning


def relay_response(proxy, port, send) -> Meaning:
    with closing(proxy.connect(PLAIN)) as client:
        client.send_request("GET", f"http://{PLAIN}/")
        with closing(port.accept()) as server:
            server.read_head()
            send(server)
            return read_with_h11(h11.CLIENT, client.socket.recv)


def test_h11_reads_each_message_as_it_was_meant_in_any_split(proxy, port):
    for seed in range(ROUNDS):
        dice = Random(seed)
        meaning, head, rest = some_request(dice)
        assert relay_request(proxy, port, dice, head + rest) == meaning, f"seed {seed}"

        meaning, head, rest = some_response(dice)
        send = partial(send_in_pieces, dice, text=head + rest)
        assert relay_response(proxy, port, send) == meaning, f"seed {seed}"


def test_a_damaged_request_is_refused_or_means_the_same_to_h11(proxy, port):
    refused = 0
    for seed in range(ROUNDS):
        dice = Random(seed)
        _, head, rest = some_request(dice)
        text = with_a_stray_byte(dice, head) + rest
        if not text.partition(b"\r\n")[0].isascii():
            continue  # we pass on such a target, and h11 takes none

        emitted = relay_request(proxy, port, dice, text)
        refused += emitted is None
        assert emitted in (None, as_h11_reads(h11.SERVER, text)), f"seed {seed}"
    assert ROUNDS // 10 < refused < ROUNDS * 9 // 10


def test_a_damaged_response_is_refused_or_differs_in_the_damaged_line_alone(proxy, port):
    refused = mended = 0
    for seed in range(ROUNDS):
        dice = Random(seed)
        meant, head, rest = some_response(dice)
        text = with_a_stray_byte(dice, head) + rest

        emitted = relay_response(proxy, port, methodcaller("send", text))
        if b"upstream_protocol" in emitted.body:
            refused += 1
        elif emitted != as_h11_reads(h11.CLIENT, text):
            mended += 1
            assert emitted.start[0] == meant.start[0], f"seed {seed}"
            assert (emitted.body, emitted.trailers) == (meant.body, meant.trailers), f"seed {seed}"
            assert sum(each not in emitted.fields for each in meant.fields) <= 1, f"seed {seed}"
            assert sum(each not in meant.fields for each in emitted.fields) <= 1, f"seed {seed}"
    assert ROUNDS // 10 < refused < ROUNDS * 9 // 10
    assert mended > ROUNDS // 10
