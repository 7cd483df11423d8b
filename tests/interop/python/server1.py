"""A server on mcp 1: the legacy era."""

from typing import Any

import anyio
import tools
from mcp.server.fastmcp import Context, FastMCP
from mcp.server.lowlevel import NotificationOptions
from mcp.server.stdio import stdio_server
from pydantic import AnyUrl

server = FastMCP("python-1", log_level="WARNING")
# FastMCP offers no subscriptions, and no way to announce list changes.
lowlevel = server._mcp_server

for tool in (tools.echo, tools.blob, tools.cancelled):
    server.add_tool(tool, structured_output=False)
server.resource(tools.NOTE_URI, name="note")(tools.read_note)
server.prompt()(tools.greet)


@server.tool(structured_output=False)
async def sleep(ms: int, context: Context[Any, Any, Any]) -> str:
    """Waits that long."""
    return await tools.sleep(ms, context.report_progress)


@server.tool(structured_output=False)
async def note(text: str, context: Context[Any, Any, Any]) -> str:
    """Sets the note."""
    tools.state.note = text
    if tools.state.subscribed:
        await context.session.send_resource_updated(AnyUrl(tools.NOTE_URI))
    await context.session.send_resource_list_changed()
    return "noted"


@lowlevel.subscribe_resource()  # type: ignore[no-untyped-call, untyped-decorator]
async def subscribe(uri: AnyUrl) -> None:
    tools.state.subscribed |= str(uri) == tools.NOTE_URI


async def main() -> None:
    options = lowlevel.create_initialization_options(NotificationOptions(resources_changed=True))
    assert options.capabilities.resources is not None
    options.capabilities.resources.subscribe = True
    async with stdio_server() as (reader, writer):
        await lowlevel.run(reader, writer, options)


anyio.run(main)
