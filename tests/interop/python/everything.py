"""Uses each feature of examples/everything with the official Python client, over stdio."""

import asyncio
import sys
import warnings
from contextlib import AsyncExitStack
from typing import Any

from mcp import Client, StdioServerParameters, types

COMMAND, REVISION = sys.argv[1:]
IS_LEGACY = REVISION < "2026"
WATCHED = "test://watched-resource"
ANSWERS = {"name": "Ada", "color": "red", "context": "tides", "ok": True}

logs: list[object] = []
changes: asyncio.Queue[str] = asyncio.Queue()


def expect(found: object, wanted: object) -> None:
    if found != wanted:
        raise AssertionError(f"found {found!r}, wanted {wanted!r}")


async def on_elicitation(context: object, params: Any) -> types.ElicitResult:
    if params.message == "Say no.":
        return types.ElicitResult(action="decline")
    if isinstance(params, types.ElicitRequestURLParams):
        return types.ElicitResult(action="accept")
    fields = params.requested_schema["properties"]
    content: dict[str, Any] = {name: ANSWERS[name] for name in fields if name in ANSWERS}
    return types.ElicitResult(action="accept", content=content)


async def on_sampling(context: object, params: object) -> types.CreateMessageResult:
    content = types.TextContent(text="Paris")
    return types.CreateMessageResult(role="assistant", model="none", content=content)


async def on_roots(context: object) -> types.ListRootsResult:
    return types.ListRootsResult.model_validate({"roots": [{"uri": "file:///project"}]})


async def on_log(params: types.LoggingMessageNotificationParams) -> None:
    logs.append(params.data)


async def on_message(message: object) -> None:
    if isinstance(message, types.ResourceUpdatedNotification | types.ToolListChangedNotification):
        changes.put_nowait(message.method)


async def text(client: Client, tool: str, arguments: dict[str, Any] | None = None) -> str:
    block = (await client.call_tool(tool, arguments)).content[0]
    return block.text if isinstance(block, types.TextContent) else block.type


async def middleware_and_context(client: Client) -> None:
    expect(await text(client, "forbidden"), "middleware refused this call")
    expect(await text(client, "secret"), "[redacted]")

    started = asyncio.Event()

    async def on_progress(progress: float, total: float | None, message: str | None) -> None:
        started.set()

    waiting = asyncio.create_task(client.call_tool("wait", progress_callback=on_progress))
    await started.wait()
    waiting.cancel()
    await asyncio.wait([waiting])

    first, second = [(await client.call_tool("whoami")).structured_content for _ in range(2)]
    expect((second["client"], second["arrival"]), ("python", "stdio"))
    expect(first["request_id"] != second["request_id"], True)
    expect((second["calls_on_connection"], second["calls_in_all"]), (2, 2))
    expect(second["cancellations"], 1)


async def questions(client: Client) -> None:
    for tool, wanted in [
        ("multi_round", "Ada likes red."),
        ("sampling", "LLM response: Paris"),
        ("list_roots", 'Roots: [{"uri":"file:///project"}]'),
        ("request_state", 'state-ok: {"ok":true}'),
        ("multiple_inputs", "Answered: user_name, greeting, client_roots"),
    ]:
        expect(await text(client, f"test_input_required_result_{tool}"), wanted)
    declined = await text(client, "test_elicitation", {"message": "Say no."})
    expect(declined, "User response: Declined")
    expect(await text(client, "sign_in"), "User response: Accepted(())")
    prompt = await client.get_prompt("test_input_required_result_prompt")
    expect(prompt.messages[0].content, types.TextContent(text="Tell me about tides."))


async def async_handlers(client: Client) -> None:
    for uri, words in [(WATCHED, "Watch this."), ("test://template/7/data", "Data for ID: 7")]:
        contents = (await client.read_resource(uri)).contents[0]
        expect(isinstance(contents, types.TextResourceContents) and words in contents.text, True)

    name = "test_prompt_with_arguments"
    prompt = await client.get_prompt(name, {"arg1": "a", "arg2": "b"})
    wanted = types.TextContent(text="Prompt with arguments: arg1='a', arg2='b'")
    expect(prompt.messages[0].content, wanted)
    typed = {"name": "arg1", "value": "par"}
    completed = await client.complete(types.PromptReference(name=name), typed)
    expect(completed.completion.values, ["paris", "park", "party"])

    class Echo(types.Result):
        text: str

    echo = types.Request[dict[str, str], str](method="everything/echo", params={"text": "hi"})
    expect((await client.session.send_request(echo, Echo)).text, "hi")


async def content_logs_and_changes(client: Client, stack: AsyncExitStack) -> None:
    expect(await text(client, "test_image_content"), "image")
    expect(await text(client, "test_audio_content"), "audio")
    expect(await text(client, "test_embedded_resource"), "resource")
    if IS_LEGACY:
        await client.set_logging_level("info")
        await client.subscribe_resource(WATCHED)
    else:
        listening = client.listen(tools_list_changed=True, resource_subscriptions=[WATCHED])
        await stack.enter_async_context(listening)
    await text(client, "test_tool_with_logging")
    await text(client, "touch")
    expect(await changes.get(), "notifications/resources/updated")
    await text(client, "test_trigger_tool_change")
    expect(await changes.get(), "notifications/tools/list_changed")
    expect(len(logs), 3)


async def main() -> None:
    # The SDK warns of each deprecated feature, and those are among the ones to try.
    warnings.filterwarnings("ignore", message=".*(deprecated|removed)")
    client = Client(
        StdioServerParameters(command=COMMAND),
        mode="legacy" if IS_LEGACY else "auto",
        client_info=types.Implementation(name="python", version="1.0.0"),
        elicitation_callback=on_elicitation,
        sampling_callback=on_sampling,
        list_roots_callback=on_roots,
        logging_callback=on_log,
        log_level="info",
        message_handler=on_message,
    )
    async with asyncio.timeout(120), client, AsyncExitStack() as stack:
        expect(client.protocol_version, REVISION)
        await middleware_and_context(client)
        await questions(client)
        await async_handlers(client)
        await content_logs_and_changes(client, stack)
    print(f"the Python client has used every feature in {REVISION}")


asyncio.run(main())
