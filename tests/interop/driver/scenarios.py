"""What a client does with each kind of server, and what it must see."""

import base64
from pathlib import Path

from .client import Client, Failed, call, eventually, expect, text_of
from .programs import MODERN

NOTE = "linewire://note"
UPDATED = "notifications/resources/updated"
LIST_CHANGED = "notifications/resources/list_changed"

AWKWARD = 'a/b <&> é 漢字 😀 \u2028\u2029\x85 \x00\x1b\x7f \b\f\t\r\n "id":1} \\ \\" \\\\'
LARGE = AWKWARD * 20_000
FOREVER_MS = 600_000


def offers(client: Client, kind: str, key: str, wanted: set[str]) -> None:
    """Checks that a list holds the wanted items."""
    expect(f"missing {kind}", wanted - {item[key] for item in client.ask(kind)}, set())


def progresses(client: Client, params: object) -> None:
    """Checks that a slow call reports its progress."""
    seen = client.ask("progress", params)
    if len(seen) < 2 or seen != sorted(set(seen)):
        raise Failed(f"progress did not increase: {seen}")


def notices(client: Client, *methods: str) -> None:
    """Waits for notifications."""
    eventually(" and ".join(methods), lambda: set(methods) <= set(client.ask("changes")))


def echoes_many(client: Client, tool: str, argument: str, prefix: str = "") -> None:
    """Checks that calls in flight together each get their own reply."""
    texts = [f"{n} " * n + "end" for n in range(100)]
    results = client.ask("calls", [call(tool, **{argument: text}) for text in texts])
    expect("concurrent echoes", list(map(text_of, results)), [prefix + text for text in texts])


def common(client: Client) -> None:
    """For every server with the tools of `linewire serve`."""
    offers(client, "tools", "name", {"echo", "sleep", "blob", "note"})
    for text in ["", AWKWARD, LARGE]:
        expect("echo", client.text("echo", text=text), text)
    expect("the blob's length", len(client.text("blob", bytes=300_000)), 300_000)
    echoes_many(client, "echo", "text")

    progresses(client, call("sleep", ms=1000))
    expect("cancelled", client.ask("cancel", call("sleep", ms=FOREVER_MS)), True)
    expect("echo after a cancellation", client.text("echo", text="still here"), "still here")

    offers(client, "prompts", "name", {"greet"})
    [message] = client.ask("get", call("greet", name="世界"))["messages"]
    expect("the prompt has its argument", "世界" in message["content"]["text"], True)

    offers(client, "resources", "uri", {NOTE})
    client.ask("watch", {"uri": NOTE})
    expect("changes before the change", UPDATED in client.ask("changes"), False)
    client.text("note", text=AWKWARD)
    notices(client, UPDATED, LIST_CHANGED)
    expect("the note", client.ask("read", {"uri": NOTE})["contents"][0]["text"], AWKWARD)


def linewire_serve(client: Client, _: Path) -> None:
    """Also holds our server to the protocol's error codes."""
    common(client)
    expect("an unknown tool", client.attempt("call", call("absent")).get("code"), -32602)
    wrong = client.ask("call", call("sleep", ms="long"))
    expect("wrong arguments are a tool error", wrong.get("isError"), True)
    expect("the error names the field", "ms" in wrong["content"][0]["text"], True)
    missing = client.attempt("read", {"uri": "linewire://absent"}).get("code")
    # The TypeScript SDK 2 reports the legacy code as the modern one.
    is_modern = client.revision == MODERN or client.name == "typescript-2"
    expect("a missing resource", missing, -32602 if is_modern else -32002)


def readme(client: Client, _: Path) -> None:
    """For the README's server."""
    [tool] = client.ask("tools")
    expect("the required arguments", tool["inputSchema"]["required"], ["name"])
    names = ["Ada", AWKWARD, LARGE, *map(str, range(100))]
    results = client.ask("calls", [call("greet", name=name) for name in names])
    expect("the greetings", list(map(text_of, results)), [f"Hello, {name}!" for name in names])
    wrong = client.ask("call", call("greet", name=7))
    expect("wrong arguments are a tool error", wrong.get("isError"), True)


def sdk_server(client: Client, _: Path) -> None:
    """Also asks the server whether the cancellation reached its tool."""
    common(client)
    eventually("the tool's cancellation", lambda: client.text("cancelled") == "1")
    expect("a missing resource", "error" in client.attempt("read", {"uri": "linewire://x"}), True)


def everything(client: Client, _: Path) -> None:
    """For @modelcontextprotocol/server-everything."""
    slow = "trigger-long-running-operation"
    offers(client, "tools", "name", {"echo", "get-tiny-image", slow})
    expect("echo", client.text("echo", message=LARGE), f"Echo: {LARGE}")
    echoes_many(client, "echo", "message", "Echo: ")
    blocks = client.ask("call", call("get-tiny-image"))["content"]
    [image] = (block for block in blocks if block["type"] == "image")
    expect("the image", base64.b64decode(image["data"])[:4], b"\x89PNG")
    weather = client.ask("call", call("get-structured-content", location="Chicago"))
    expect("structured content", "temperature" in weather["structuredContent"], True)

    progresses(client, call(slow, duration=0.5, steps=5))
    # This tool ignores its cancellation and goes on sending progress.
    expect("cancelled", client.ask("cancel", call(slow, duration=600, steps=6000)), True)

    offers(client, "prompts", "name", {"args-prompt"})
    [message] = client.ask("get", call("args-prompt", city="Kraków"))["messages"]
    expect("the prompt has its argument", "Kraków" in message["content"]["text"], True)

    uri = client.ask("resources")[0]["uri"]
    expect("the resource", client.ask("read", {"uri": uri})["contents"][0]["uri"], uri)
    client.ask("watch", {"uri": uri})
    client.text("toggle-subscriber-updates")
    notices(client, UPDATED)
    client.text("toggle-subscriber-updates")


def filesystem(client: Client, folder: Path) -> None:
    """For @modelcontextprotocol/server-filesystem, which may use `folder`."""
    offers(client, "tools", "name", {"write_file", "read_text_file", "list_directory"})
    file = folder / "größe 1.txt"
    client.text("write_file", path=str(file), content=LARGE)
    expect("the file", file.read_bytes(), LARGE.encode())
    expect("the file as read", client.text("read_text_file", path=str(file)), LARGE)
    expect("it is listed", file.name in client.text("list_directory", path=str(folder)), True)
    missing = client.ask("call", call("read_text_file", path=str(folder / "absent")))
    expect("a missing file is a tool error", missing.get("isError"), True)
