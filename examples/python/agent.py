"""An agent loop of your own on ToolService, with a tool of its own.

Usage: run.sh PROMPT. It reads TOOLYARD_SERVER, MODEL, and OpenAI's own variables.
"""

import json
import os
import sys
import time
import uuid
from collections.abc import Iterator
from datetime import datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import grpc
from openai import OpenAI, OpenAIError
from openai.types.chat import ChatCompletionMessageParam, ChatCompletionToolParam

from toolyard.v1 import request_pb2 as requests
from toolyard.v1 import tool_service_pb2 as service
from toolyard.v1.session_pb2 import ClientTool, ToolLimits
from toolyard.v1.tool_pb2 import Content, ResultStatus, ToolCall
from toolyard.v1.tool_service_pb2_grpc import ToolServiceStub

MAX_STEPS = 50
MAX_RECONNECTS = 60

CLOCK = ClientTool(
    name="local_time",
    description="Tell the current time in a time zone.",
    input_schema_json='{"type":"object","properties":{"zone":{"type":"string"}},"required":["zone"]}',
    read_only=True,
)


def run_clock(input_json: str) -> requests.ClientToolAnswer:
    zone = json.loads(input_json)["zone"]
    try:
        return requests.ClientToolAnswer(content=[Content(text=datetime.now(ZoneInfo(zone)).isoformat())])
    except (ZoneInfoNotFoundError, ValueError):
        return requests.ClientToolAnswer(content=[Content(text=f"Unknown zone {zone}")], is_error=True)


def answer(request: requests.Request) -> service.RespondRequest:
    reply = service.RespondRequest(session_id=request.session_id, request_id=request.request_id)
    if request.HasField("client_tool"):
        reply.client_tool.CopyFrom(run_clock(request.client_tool.input_json))
    else:
        print(f"Allow {request.approval.name} {request.approval.input_json}? [y/N]", flush=True)
        reply.approval.allow = sys.stdin.readline().strip().lower() == "y"
    return reply


def stream(tools: ToolServiceStub, turn: service.TurnRequest) -> Iterator[service.TurnResponse]:
    """Yields each item of a turn once, and answers its requests, however often the connection drops."""
    turn.turn_id = str(uuid.uuid4())
    turn.can_answer.extend([requests.REQUEST_KIND_APPROVAL, requests.REQUEST_KIND_CLIENT_TOOL])
    replies: dict[str, service.RespondRequest] = {}
    for _ in range(MAX_RECONNECTS):
        try:
            for item in tools.Turn(turn):
                if item.event.HasField("request"):
                    request = item.event.request
                    # If Respond fails the request comes again, and must not be put to the person twice.
                    if request.request_id not in replies:
                        replies[request.request_id] = answer(request)
                    tools.Respond(replies[request.request_id])
                turn.after_sequence = max(turn.after_sequence, item.sequence)
                yield item
            return
        except grpc.RpcError as error:
            if error.code() != grpc.StatusCode.UNAVAILABLE:
                raise
            print("(reconnecting)", flush=True)
            time.sleep(0.5)
    sys.exit("The tool server cannot be reached.")


def play(tools: ToolServiceStub, turn: service.TurnRequest) -> tuple[dict[str, str], list[str]]:
    """Shows a turn's events, and returns what the model must be told: results by call, and context."""
    results: dict[str, str] = {}
    context: list[str] = []
    for item in stream(tools, turn):
        event, told = item.event, item.model_input
        if event.HasField("tool_call"):
            print(f"> {event.tool_call.label} {event.tool_call.summary}", flush=True)
        elif event.HasField("tool_result"):
            print(f"  {ResultStatus.Name(event.tool_result.status)}", flush=True)
        elif event.turn_completed.stop_reason:
            sys.exit(event.turn_completed.stop_reason)
        elif told.HasField("result"):
            results[told.result.call_id] = "\n".join(part.text for part in told.result.content)
        elif told.context:
            context.append(told.context)
    return results, context


def main(prompt: str) -> None:
    model = OpenAI()
    tools = ToolServiceStub(grpc.insecure_channel(os.environ.get("TOOLYARD_SERVER", "127.0.0.1:50051")))
    # This loop answers no questions and runs no sub-agents, so the model is not offered them.
    limits = ToolLimits(deny=["AskUser", "Agent"])
    session = tools.CreateSession(service.CreateSessionRequest(client_tools=[CLOCK], limits=limits)).session
    definitions: list[ChatCompletionToolParam] = [
        {
            "type": "function",
            "function": {"name": t.name, "description": t.description, "parameters": json.loads(t.input_schema_json)},
        }
        for t in session.tools
    ]
    _, context = play(tools, service.TurnRequest(session_id=session.session_id, user_input=prompt))
    messages: list[ChatCompletionMessageParam] = [
        {"role": "system", "content": session.system_prompt},
        {"role": "user", "content": "\n\n".join([prompt, *context])},
    ]
    for step in range(MAX_STEPS):
        with model.chat.completions.stream(model=os.environ["MODEL"], messages=messages, tools=definitions) as chunks:
            reply = chunks.get_final_completion().choices[0].message
        print(reply.content or "", flush=True)
        if not reply.tool_calls:
            return
        # Some providers repeat their ids, and a repeated call_id would get the earlier call's result.
        calls = [
            ToolCall(call_id=f"call_{step}_{i}", name=call.function.name, input_json=call.function.arguments)
            for i, call in enumerate(reply.tool_calls)
        ]
        results, context = play(
            tools, service.TurnRequest(session_id=session.session_id, assistant_text=reply.content or "", calls=calls)
        )
        messages.append(
            {
                "role": "assistant",
                "content": reply.content or None,
                "tool_calls": [
                    {"id": c.call_id, "type": "function", "function": {"name": c.name, "arguments": c.input_json}}
                    for c in calls
                ],
            }
        )
        for call in calls:
            messages.append({"role": "tool", "tool_call_id": call.call_id, "content": results[call.call_id]})
        if context:
            messages.append({"role": "user", "content": "\n\n".join(context)})
    sys.exit(f"Stopped after {MAX_STEPS} steps.")


if __name__ == "__main__":
    if len(sys.argv) < 2 or "MODEL" not in os.environ:
        sys.exit("Usage: MODEL=name OPENAI_API_KEY=key run.sh PROMPT")
    try:
        main(" ".join(sys.argv[1:]))
    except OpenAIError as error:
        sys.exit(f"The model: {error}")
    except grpc.RpcError as error:
        sys.exit(f"Toolyard: {error.details()}")
