"""The client of mcp 2: both eras."""

import asyncio
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import Any

import remote
from mcp import Client, StdioServerParameters, types
from pydantic import BaseModel


@dataclass
class Session(remote.Session):
    client: Client
    subscriptions: AsyncExitStack

    async def call(self, params: Any, on_progress: remote.OnProgress | None = None) -> BaseModel:
        return await self.client.call_tool(**params, progress_callback=on_progress)

    async def cancel(self, call: asyncio.Task[BaseModel]) -> None:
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
                return await self.client.read_resource(params["uri"])
            case "get":
                return await self.client.get_prompt(**params)
            case "watch" if remote.ERA == "legacy":
                return await self.client.subscribe_resource(params["uri"])
            case "watch":
                uris = [params["uri"]]
                await self.subscriptions.enter_async_context(
                    self.client.listen(resources_list_changed=True, resource_subscriptions=uris)
                )
                return None
        raise ValueError(op)


async def on_message(message: object) -> None:
    if isinstance(
        message, types.ResourceUpdatedNotification | types.ResourceListChangedNotification
    ):
        remote.changes.append(message.method)


async def main() -> None:
    server = StdioServerParameters(command=remote.COMMAND, args=remote.ARGUMENTS)
    async with (
        Client(server, mode=remote.ERA, message_handler=on_message) as client,
        AsyncExitStack() as subscriptions,
    ):
        await Session(client, subscriptions).obey(client.protocol_version)


asyncio.run(main())
