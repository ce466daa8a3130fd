"""A relay on loopback that makes a server seem far away: distance.py PORT ROUND-TRIP-SECONDS."""

import asyncio
import sys
from asyncio import StreamReader, StreamWriter
from contextlib import suppress

PORT, ROUND_TRIP = int(sys.argv[1]), float(sys.argv[2])


async def carry(source: StreamReader, sink: StreamWriter) -> None:
    later = asyncio.get_running_loop().call_later
    with suppress(OSError):
        while data := await source.read(65536):
            later(ROUND_TRIP / 2, sink.write, data)
    later(ROUND_TRIP / 2, sink.close)


async def join(reader: StreamReader, writer: StreamWriter) -> None:
    await asyncio.sleep(ROUND_TRIP)  # TCP's own handshake
    far_reader, far_writer = await asyncio.open_connection("127.0.0.1", PORT)
    await asyncio.gather(carry(reader, far_writer), carry(far_reader, writer))


async def main() -> None:
    server = await asyncio.start_server(join, "127.0.0.1", 0)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


asyncio.run(main())
