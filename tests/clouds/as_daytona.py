"""A stand-in for the calls that we make to Daytona."""

import email
import json
from base64 import b64encode, urlsafe_b64decode

from machines import LOGIN, Machine, feed, is_faulty, machines, read
from rest import route, serve

TOOLBOX = "/toolbox/([^/]+)"
TIME = "2099-01-01T00:00:00Z"
STATUS = {"running": "running", "stopped": "stopped", "gone": "deleted"}
images: dict[str, str] = {}


def describe(request, machine: Machine) -> dict:
    return {
        **dict.fromkeys(["id", "name", "cursor"], machine.id),
        **dict.fromkeys(["cores_max", "cpu", "disk_mib", "memory_mib", "wait_cap_seconds"], 1),
        "class": "linux",
        "port_map": [],
        "region_id": "test",
        "status": STATUS[machine.state],
        "toolbox_proxy_url": f"http://{request.headers['Host']}/toolbox",
    }


@route("GET", "/images/([^/]+)")
def get_image(_, name):
    return describe_image(name) if name in images else None


def describe_image(name: str) -> dict:
    return {
        **dict.fromkeys(["anonymous", "default", "deprecated", "format_outdated"], False),
        **{"id": name, "name": name, "status": "ready", "class": "linux", "origin": "registry"},
        **{"created_at": TIME, "updated_at": TIME, "format_version": 1, "platform": False},
        **{"region_id": "test", "region_ids": ["test"], "retention": "permanent"},
    }


@route("POST", "/images")
def pull(request):
    images[request.json["name"]] = json.dumps(request.json["source"])
    return describe_image(request.json["name"])


@route("POST", "/sandboxes")
def create(request):
    asked = request.json
    (source,) = (source for name, source in images.items() if name in request.body.decode())
    machine = Machine(
        name=asked["labels"]["hermes-egress"],
        image=source,
        is_blocked=asked["network_policy"] == {"block_all": True},
        seconds=asked["lifecycle_policy"]["timeout_seconds"],
        cores=asked["cores_max"],
        memory_mb=asked["memory_max_mib"],
        is_kept=asked["persistent"],
    )
    return describe(request, machine)


@route("GET", "/sandboxes/search")
def search(request):
    found = [
        describe(request, machine)
        for machine in machines.values()
        if any(machine.asked["name"] in value for value in request.query.values())
    ]
    return {"sandboxes": found, "total": len(found), "total_relation": "eq"}


@route("GET", "/sandboxes/batch-wait")
def batch_wait(request):
    return {"sandboxes": [describe(request, machine) for machine in machines.values()]}


@route("GET", "/sandboxes/([^/]+)")
def get(request, name):
    return describe(request, machines[name])


@route("DELETE", "/sandboxes/([^/]+)")
def destroy(request, name):
    machines[name].become("gone")
    return describe(request, machines[name])


@route("POST", "/sandboxes/([^/]+)/(start|stop)")
def change(request, name, verb):
    assert machines[name].asked["is_kept"]
    machines[name].become("running" if verb == "start" else "stopped")
    return describe(request, machines[name])


@route("PATCH", "/sandboxes/([^/]+)/lifecycle-policy")
def set_lifetime(request, name):
    machines[name].asked["seconds"] = request.json["timeout_seconds"]
    machines[name].become("running")
    return {"id": name, "lifecycle_policy": {**request.json, "wake_on_request": False}}


@route("POST", "/sandboxes/([^/]+)/access-token")
def token(*_):
    return {"access_token": LOGIN, "expires_at": TIME, "operations": ["*"], "token_type": "Bearer"}


@route("POST", f"{TOOLBOX}/files/upload")
def upload(request, name):
    head = f"Content-Type: {request.headers['Content-Type']}\r\n\r\n".encode()
    data = email.message_from_bytes(head + request.body).get_payload()[-1].get_payload(decode=True)
    machines[name].path(request.query["path"]).write_bytes(data)
    return {"bytes": len(data), "path": request.query["path"]}


@route("POST", f"{TOOLBOX}/files/permissions")
def chmod(request, name):
    machines[name].path(request.query["path"]).chmod(int(request.query["mode"], 8))
    return {}


@route("POST", f"{TOOLBOX}/processes")
def start(request, name):
    return {
        **{"id": machines[name].start(request.json["argv"]), "createdAt": TIME, "cwd": "/root"},
        **{"keepLogs": "on_exit_ttl", "kind": "exec", "state": "running", "stdin": "open"},
        "truncatedHead": False,
    }


@route("POST", f"{TOOLBOX}/processes/([^/]+)/stdin")
def write(request, _, process):
    asked, text = request.json, request.json.get("data", "")
    is_encoded = asked.get("encoding") == "base64"
    feed(process, urlsafe_b64decode(text + "==") if is_encoded else text.encode(), asked.get("eof"))
    return {}


@route("GET", f"{TOOLBOX}/processes/([^/]+)/logs")
def logs(request, _, process):
    cursor = int(request.query.get("cursor", 0))
    while data := read(process):
        cursor += 1
        frame = {"channel": "stdout", "cursor": str(cursor), "timestamp": 1}
        yield f"event: log\ndata: {json.dumps({**frame, 'data': b64encode(data).decode()})}\n\n"
        if cursor % 5 == 0 and is_faulty("cut streams"):
            return
    yield f"event: eof\ndata: {json.dumps({'cursor': str(cursor)})}\n\n"


serve()
