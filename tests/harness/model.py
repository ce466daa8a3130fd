"""A scripted model behind the stand-in provider, in three dialects.

Given a prompt with TASK in it, it has the agent run one shell command. Then it says DONE."""

import json
import subprocess
from itertools import count

from harness.upstream import Upstream
from provider import Call

TASK, DONE = "Mend the sum", "FINISHED-NOW"


def send_events(call: Call, events: list[dict], named: bool = True) -> None:
    call.begin()
    for event in events:
        name = f"event: {event['type']}\n" if named else ""
        call.write(f"{name}data: {json.dumps(event)}\n\n".encode())
    call.write(b"" if named else b"data: [DONE]\n\n")
    call.end()


def send_json(call: Call, value: dict, status: int = 200) -> None:
    call.reply(json.dumps(value).encode(), status, [("Content-Type", "application/json")])


class Model:
    def __init__(self, upstream: Upstream, command: str = "true"):
        self.command = command
        self.words = DONE  # for an agent that has no tools
        self.prompts: list[str] = []  # each request's body
        self.input_tokens, self.output_tokens = 100, 10
        self._numbers = count(1)
        upstream.routes |= {
            "/v1/messages/count_tokens": lambda call: self._constant(call, {"input_tokens": 1}),
            "/v1/messages": self._messages,
            "/v1/responses": self._responses,
            "/backend-api/codex/responses": self._responses,
            "/v1/chat/completions": self._chat,
            "/api/v1/chat/completions": self._chat,
            "/": lambda call: self._constant(call, {"data": [], "models": []}),
        }

    @staticmethod
    def _constant(call: Call, value: dict) -> None:
        call.read_body()
        send_json(call, value)

    def _read(self, call: Call) -> dict:
        body = call.read_body()
        if call.request.header("Content-Encoding") == "zstd":
            body = subprocess.check_output(["zstd", "--decompress", "--stdout"], input=body)
        self.prompts.append(body.decode())
        return json.loads(body)

    def _wants_command(self, history: list, tool: str, result_mark: str) -> bool:
        text = json.dumps(history)
        return f'"{tool}"' in self.prompts[-1] and text.rfind(TASK) > text.rfind(result_mark)

    def _messages(self, call: Call) -> None:
        request, number = self._read(call), next(self._numbers)
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": self.words}
        if runs := self._wants_command(request["messages"], "Bash", '"tool_result"'):
            block = {"type": "tool_use", "id": f"toolu_{number}", "name": "Bash", "input": {}}
            arguments = json.dumps({"command": self.command})
            delta = {"type": "input_json_delta", "partial_json": arguments}
        usage = {"input_tokens": self.input_tokens, "output_tokens": 1}
        message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "content": []}
        message |= {"model": request["model"], "usage": usage}
        end = {"delta": {"stop_reason": "tool_use" if runs else "end_turn"}}
        events = [
            {"type": "message_start", "message": message},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "usage": {"output_tokens": self.output_tokens}} | end,
            {"type": "message_stop"},
        ]
        send_events(call, events)

    def _responses(self, call: Call) -> None:
        if call.request.header("Upgrade"):
            call.reply(b"", 426)
            return
        request, number = self._read(call), next(self._numbers)
        text = {"type": "output_text", "text": self.words}
        item = {"type": "message", "role": "assistant", "id": f"msg_{number}", "content": [text]}
        said = [entry for entry in request["input"] if "tools" not in entry]
        if self._wants_command(said, "exec", "_call_output"):
            arguments = json.dumps({"cmd": self.command, "yield_time_ms": 20000})
            item = {"type": "custom_tool_call", "call_id": f"call_{number}", "name": "exec"}
            item["input"] = f"text(await tools.exec_command({arguments}))"
        usage = {"input_tokens": self.input_tokens, "output_tokens": self.output_tokens}
        usage["total_tokens"] = self.input_tokens + self.output_tokens
        response = {"id": f"resp_{number}", "model": request["model"]}
        events = [
            {"type": "response.created", "response": response},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": response | {"usage": usage}},
        ]
        send_events(call, events)

    def _chat(self, call: Call) -> None:
        request, number = self._read(call), next(self._numbers)
        message = {"role": "assistant", "content": self.words}
        if runs := self._wants_command(request["messages"], "terminal", '"tool_call_id"'):
            function = {"name": "terminal", "arguments": json.dumps({"command": self.command})}
            tool_call = {
                "index": 0,
                "id": f"call_{number}",
                "type": "function",
                "function": function,
            }
            message |= {"content": None, "tool_calls": [tool_call]}
        usage = {"prompt_tokens": self.input_tokens, "completion_tokens": self.output_tokens}
        usage["total_tokens"] = self.input_tokens + self.output_tokens
        answer = {"id": f"chat_{number}", "model": request["model"], "created": 1}
        end = {"index": 0, "finish_reason": "tool_calls" if runs else "stop"}
        if not request.get("stream"):
            send_json(call, answer | {"choices": [end | {"message": message}], "usage": usage})
            return
        choices = [[{"index": 0, "delta": message}], [end | {"delta": {}}]]
        events = [answer | {"choices": each} for each in choices]
        if request.get("stream_options", {}).get("include_usage"):
            events.append(answer | {"choices": [], "usage": usage})
        send_events(call, events, named=False)
