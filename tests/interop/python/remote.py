"""Lets the test driver steer a client: see "Clients" in ../README.md."""

import asyncio
import json
import sys
from abc import ABC, abstractmethod
from typing import Any, Protocol

from pydantic import BaseModel

ERA, COMMAND, *ARGUMENTS = sys.argv[1:]

changes: list[str] = []


class OnProgress(Protocol):
    """Both SDKs' progress callback."""

    async def __call__(self, progress: float, total: float | None, message: str | None) -> None: ...


class Session(ABC):
    """A connected client of either SDK."""

    @abstractmethod
    async def call(self, params: Any, on_progress: OnProgress | None = None) -> BaseModel:
        """Calls a tool."""

    @abstractmethod
    async def cancel(self, call: asyncio.Task[BaseModel]) -> None:
        """Cancels the call that last reported progress."""

    @abstractmethod
    async def other(self, op: str, params: Any) -> Any:
        """Performs a step that is no tool call."""

    async def perform(self, op: str, params: Any) -> Any:
        seen: list[float] = []
        started = asyncio.Event()

        async def on_progress(progress: float, total: float | None, message: str | None) -> None:
            seen.append(progress)
            started.set()

        match op:
            case "call":
                return await self.call(params)
            case "calls":
                return await asyncio.gather(*map(self.call, params))
            case "progress":
                await self.call(params, on_progress)
                return seen
            case "cancel":
                call = asyncio.create_task(self.call(params, on_progress))
                await started.wait()
                await self.cancel(call)
                await asyncio.wait([call])
                return call.cancelled()
            case "changes":
                return changes
        return await self.other(op, params)

    async def obey(self, version: str) -> None:
        """Performs steps until stdin ends."""
        say({"ok": version})
        while line := await asyncio.to_thread(sys.stdin.buffer.readline):
            step = json.loads(line)
            try:
                say({"ok": await self.perform(step["op"], step.get("params"))})
            except Exception as error:
                code = getattr(getattr(error, "error", None), "code", None)
                say({"error": repr(error), "code": code})


def say(answer: dict[str, Any]) -> None:
    def as_sent(model: BaseModel) -> Any:
        return model.model_dump(mode="json", by_alias=True, exclude_none=True)

    print(json.dumps(answer, default=as_sent), flush=True)
