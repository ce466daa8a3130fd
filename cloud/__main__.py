"""Speaks to a cloud for sandbox-glue/backends/cloud.c: `python cloud VENDOR VERB SETTINGS`.

SETTINGS is a vendor.Settings in JSON. `state` prints a vendor.State. `keep` and `destroy` print
nothing. For `run`, standard input and output are one socket: it gets the line "hermes-egress says
start" and then is the stream link, or it gets such a line with the reason for a failure."""

from __future__ import annotations

import importlib
import json
import os
import socket
import sys

import session
from vendor import AdapterError, Sandbox, Settings

# Each one's adapter, and the releases of the SDK that it is written for.
VENDORS = {
    "modal": ("on_modal", "'modal>=1.7,<2'"),
    "daytona": ("on_daytona", "'daytona>=2.17,<3'"),
    "vercel_sandbox": ("on_vercel", "'vercel>=0.12' 'vercel-sandbox>=0.10'"),
}


def log_in(vendor: str, settings: Settings) -> Sandbox:
    module, packages = VENDORS[vendor]
    try:
        adapter = importlib.import_module(module)
    except ImportError as missing:
        raise AdapterError(
            f"its SDK is missing or too old ({missing}); run `{sys.executable} -m pip install "
            f"{packages}`, or name another Python in sandbox.python"
        ) from missing
    sandbox: Sandbox = adapter.Sandbox(settings)
    return sandbox


def main(vendor: str, verb: str, text: str) -> int:
    settings = Settings(**json.loads(text))
    output = os.dup(1)
    os.dup2(2, 1)  # an SDK may print
    link = socket.socket(fileno=output) if verb == "run" else None
    try:
        if link:
            session.name_uniquely(settings)
            session.run(log_in(vendor, settings), settings, link)
        elif verb == "state":
            os.write(output, log_in(vendor, settings).state().encode())
        else:
            getattr(log_in(vendor, settings), verb)()
    except Exception as failure:
        reason = f"{vendor}: {str(failure) or type(failure).__name__}"
        if not (link and session.announce(link, reason)):
            print(reason, file=sys.stderr, flush=True)
        return 1
    return 0


# A thread that is still inside an SDK would hold up the interpreter's own exit.
os._exit(main(*sys.argv[1:]))
