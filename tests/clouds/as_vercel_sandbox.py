"""A stand-in for the calls that we make to Vercel Sandbox."""

import io
import json
import tarfile
from base64 import b64decode

from machines import Machine, feed, machines, processes, read
from rest import route, serve

SESSION = "/v2/sandboxes/sessions/([^/]+)"
written: dict[str, int] = {}


def find(name: str) -> Machine | None:
    alive = (machine for machine in machines.values() if machine.state != "gone")
    return next((machine for machine in alive if machine.asked["name"] == name), None)


def describe(machine: Machine | None) -> dict | None:
    if not machine:
        return None
    status = {"status": "running" if machine.state == "running" else "stopped"}
    sandbox = {"name": machine.asked["name"], "currentSessionId": machine.id, **status}
    return {"sandbox": sandbox, "session": {"id": machine.id, "cwd": "/root", **status}}


def command(session: str, name: str) -> dict:
    fields = {"id": name, "name": name, "args": [], "cwd": "/root", "sessionId": session}
    return {"command": {**fields, "exitCode": processes[name].poll(), "startedAt": 1}}


@route("POST", "/v3/sandboxes")
def create(request):
    asked = request.json
    return describe(
        Machine(
            name=asked["name"],
            image=asked.get("image"),
            is_blocked=asked["networkPolicy"] == {"mode": "deny-all"},
            seconds=asked["timeout"] // 1000,
            cores=asked["resources"]["vcpus"],
            memory_mb=asked["resources"]["memory"],
            is_kept=asked["persistent"],
        )
    )


@route("GET", "/v2/sandboxes/([^/]+)")
def get(request, name):
    if find(name) and request.query.get("resume") == "true":
        find(name).become("running")
    return describe(find(name))


@route("PATCH", "/v2/sandboxes/([^/]+)")
def update(request, name):
    find(name).asked["seconds"] = request.json["timeout"] // 1000
    return describe(find(name))


@route("DELETE", "/v2/sandboxes/([^/]+)")
def destroy(_, name):
    machine = find(name)
    machine.become("gone")
    return describe(machine)


@route("POST", f"{SESSION}/stop")
def stop(_, session):
    machines[session].become("stopped" if machines[session].asked["is_kept"] else "gone")
    return describe(machines[session])


@route("POST", f"{SESSION}/fs/write")
def upload(request, session):
    with tarfile.open(fileobj=io.BytesIO(request.body)) as archive:
        for member in archive:
            path = machines[session].path(f"/{member.name}")
            path.write_bytes(archive.extractfile(member).read())
            path.chmod(member.mode)
    return {}


@route("POST", f"{SESSION}/cmd")
def start(request, session):
    argv = [request.json["command"], *request.json["args"]]
    return command(session, machines[session].start(argv))


@route("GET", f"{SESSION}/cmd/([^/]+)")
def look(_, session, name):
    return command(session, name)


@route("POST", f"{SESSION}/cmd/([^/]+)/stdin")
def write(request, session, name):
    data = b64decode(request.json.get("data", ""))
    feed(name, data, request.json.get("close", False))
    written[name] = written.get(name, 0) + len(data)
    return {**command(session, name), "bytesWritten": written[name]}


@route("GET", f"{SESSION}/cmd/([^/]+)/logs")
def logs(_, session, name):
    while data := read(name):
        yield json.dumps({"stream": "stdout", "data": data.decode(errors="replace")}) + "\n"


serve()
