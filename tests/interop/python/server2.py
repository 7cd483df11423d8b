"""A server on mcp 2: both eras."""

from typing import Any

import tools
from mcp.server.context import ServerRequestContext
from mcp.server.mcpserver import Context, MCPServer
from mcp.types import EmptyResult, SubscribeRequestParams

server = MCPServer("python-2", log_level="WARNING")

for tool in (tools.echo, tools.blob, tools.cancelled):
    server.add_tool(tool, structured_output=False)
server.resource(tools.NOTE_URI, name="note")(tools.read_note)
server.prompt()(tools.greet)


@server.tool(structured_output=False)
async def sleep(ms: int, context: Context[Any, Any]) -> str:
    """Waits that long."""
    return await tools.sleep(ms, context.report_progress)


@server.tool(structured_output=False)
async def note(text: str, context: Context[Any, Any]) -> str:
    """Sets the note."""
    tools.state.note = text
    if tools.state.subscribed:
        await context.session.send_resource_updated(tools.NOTE_URI)
        await context.session.send_resource_list_changed()
    else:
        await context.notify_resource_updated(tools.NOTE_URI)
        await context.notify_resources_changed()
    return "noted"


async def subscribe(_: ServerRequestContext[Any], params: SubscribeRequestParams) -> EmptyResult:
    tools.state.subscribed |= params.uri == tools.NOTE_URI
    return EmptyResult()


# MCPServer offers subscriptions in the modern era only.
server._lowlevel_server.add_request_handler(
    "resources/subscribe", SubscribeRequestParams, subscribe
)
server.run()
