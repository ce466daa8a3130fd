"""A stand-in for the calls that we make to Modal, which are gRPC."""

import asyncio
import json
import shutil
import socket
from base64 import urlsafe_b64encode
from concurrent.futures import ThreadPoolExecutor

from grpclib import GRPCError, Status
from grpclib.const import Cardinality, Handler
from grpclib.server import Server
from modal_proto import api_grpc, task_command_router_grpc
from modal_proto import api_pb2 as api

from machines import FOLDER, LOGIN, Machine, feed, machines, processes, read

listener = socket.create_server(("127.0.0.1", 0))
listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
JWT = "e30." + urlsafe_b64encode(b'{"exp": 4000000000}').decode().rstrip("=") + ".none"
ACCESS = {"jwt": JWT, "url": f"http://127.0.0.1:{listener.getsockname()[1]}"}
images: dict[str, str] = {}


class Calls:
    """Each takes a request, and returns the reply's fields."""

    def AppGetOrCreate(_):
        return {"app_id": "ap-1"}

    def EnvironmentGetOrCreate(_):
        settings = {"image_builder_version": "2025.06"}
        return {"environment_id": "en-1", "metadata": {"name": "main", "settings": settings}}

    def AuthTokenGet(_):
        return {"token": JWT}

    def ImageGetOrCreate(request):
        images[name := f"im-{len(images)}"] = request.image.dockerfile_commands[0]
        return {"image_id": name, "result": {"status": api.GenericResult.GENERIC_STATUS_SUCCESS}}

    def ImageFromId(request):
        return {"image_id": request.image_id}

    def ImageDelete(request):
        shutil.rmtree(FOLDER / "snapshots" / request.image_id)

    def SandboxCreateV2(request):
        asked, snapshot = request.definition, FOLDER / "snapshots" / request.definition.image_id
        machine = Machine(
            None if asked.image_id in images else snapshot,
            name=request.tags[0].tag_value,
            image=images.get(asked.image_id),
            is_blocked=asked.network_access.network_access_type == api.NetworkAccess.BLOCKED,
            seconds=asked.timeout_secs,
            cores=asked.resources.milli_cpu_max / 1000,
            memory_mb=asked.resources.memory_mb_max,
        )
        return {"sandbox_id": machine.id, "task_id": machine.id, "command_router_access": ACCESS}

    def SandboxListPage(request):
        running = [
            {"sandbox": {"id": machine.id}}
            for machine in machines.values()
            if machine.state == "running" and machine.asked["name"] == request.tags[0].tag_value
        ]
        return {"sandboxes": running}

    def SandboxGetTaskId(request):
        return {"task_id": request.sandbox_id}

    def TaskGetCommandRouterAccess(_):
        return ACCESS

    def SandboxTerminateV2(request):
        machines[request.sandbox_id].become("gone")

    SandboxTerminate = SandboxTerminateV2

    def TaskSnapshotFilesystem(request):
        name = f"im-{request.task_id}"
        shutil.copytree(machines[request.task_id].folder, FOLDER / "snapshots" / name, True)
        return {"image_id": name}

    def TaskExecStart(request):
        argv = list(request.command_args)
        if argv[0].endswith("modal-sandbox-fs-tools"):
            argv = ["sh", "-c", 'cat >"$0"', json.loads(argv[1])["WriteFile"]["path"]]
        machines[request.task_id].start(argv, request.exec_id)

    def TaskExecStdinWrite(request):
        feed(request.exec_id, request.data, request.eof)

    def TaskExecStdinWriteStream(requests):
        feed(requests[0].start.exec_id, b"".join(request.data for request in requests), True)

    def TaskExecStdioRead(request):
        """It streams, so this is called until it has no data."""
        return {"data": b"" if request.file_descriptor else read(request.exec_id)}

    def TaskExecWait(request):
        return {"code": processes[request.exec_id].wait()}


def handler(name: str, method) -> Handler:
    async def serve(stream):
        if stream.metadata.get("x-modal-token-secret", LOGIN) != LOGIN:
            raise GRPCError(Status.UNAUTHENTICATED, "wrong login")
        if not hasattr(Calls, name):
            raise GRPCError(Status.FAILED_PRECONDITION, f"no stand-in for {name}")
        requests = [request async for request in stream]
        asked = requests if method._cardinality.client_streaming else requests[0]
        is_stream = method._cardinality == Cardinality.UNARY_STREAM
        await stream.send_initial_metadata()
        while True:
            fields = await asyncio.to_thread(getattr(Calls, name), asked) or {}
            if is_stream and not fields["data"]:
                return
            await stream.send_message(method.reply_type(**fields))
            if not is_stream:
                return

    return Handler(serve, method._cardinality, method.request_type, method.reply_type)


class Service:
    def __mapping__(self):
        stubs = api_grpc.ModalClientStub, task_command_router_grpc.TaskCommandRouterStub
        methods = (item for stub in stubs for item in vars(stub(None)).items())
        return {method.name: handler(name, method) for name, method in methods}


async def main():
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(32))
    server = Server([Service()])
    await server.start(sock=listener)
    print(listener.getsockname()[1], flush=True)
    await server.wait_closed()


asyncio.run(main())
