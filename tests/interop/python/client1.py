"""The client of mcp 1: the legacy era."""

import asyncio
from typing import Any

import remote
from mcp import ClientSession, StdioServerParameters, stdio_client, types
from pydantic import AnyUrl, BaseModel


class Session(remote.Session):
    client: ClientSession
    # This SDK leaves cancelling to its user, who learns a call's id from its progress token.
    running: types.RequestId

    async def on_message(self, message: object) -> None:
        if isinstance(message, types.ServerNotification):
            if isinstance(message.root, types.ProgressNotification):
                self.running = message.root.params.progressToken
            else:
                remote.changes.append(message.root.method)

    async def call(self, params: Any, on_progress: remote.OnProgress | None = None) -> BaseModel:
        return await self.client.call_tool(**params, progress_callback=on_progress)

    async def cancel(self, call: asyncio.Task[BaseModel]) -> None:
        params = types.CancelledNotificationParams(requestId=self.running, reason="enough")
        notification = types.ClientNotification(types.CancelledNotification(params=params))
        await self.client.send_notification(notification)
        call.cancel()

    async def other(self, op: str, params: Any) -> Any:
        match op:
            case "tools":
                return (await self.client.list_tools()).tools
            case "resources":
                return (await self.client.list_resources()).resources
            case "prompts":
                return (await self.client.list_prompts()).prompts
            case "read":
                return await self.client.read_resource(AnyUrl(params["uri"]))
            case "get":
                return await self.client.get_prompt(**params)
            case "watch":
                return await self.client.subscribe_resource(AnyUrl(params["uri"]))
        raise ValueError(op)


async def main() -> None:
    session = Session()
    server = StdioServerParameters(command=remote.COMMAND, args=remote.ARGUMENTS)
    async with (
        stdio_client(server) as (reader, writer),
        ClientSession(reader, writer, message_handler=session.on_message) as session.client,
    ):
        agreed = await session.client.initialize()
        await session.obey(str(agreed.protocolVersion))


asyncio.run(main())
