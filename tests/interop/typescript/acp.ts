// Drives the `acp_agent` example with the Agent Client Protocol's official client.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { Readable, Writable } from "node:stream";
import { text } from "node:stream/consumers";
import { test } from "node:test";

import * as acp from "@agentclientprotocol/sdk";

type Outcome = acp.RequestPermissionOutcome;

interface Turn {
  /** Answers the agent's request for permission. The signal tells if the agent withdraws it. */
  permit: (signal: AbortSignal) => Outcome | Promise<Outcome>;
  onWord?: () => void;
  words: string[];
}

const program = process.argv[2];
assert(program, "usage: node acp.js AGENT");
const child = spawn(program);
const stderr: Promise<string> = text(child.stderr);
const turns = new Map<string, Turn>();

const { agent } = acp
  .client({ name: "test" })
  .onRequest("session/request_permission", async ({ params, signal }) => ({
    outcome: await turns.get(params.sessionId)!.permit(signal),
  }))
  .onNotification("session/update", ({ params: { sessionId, update } }) => {
    assert(update.sessionUpdate === "agent_message_chunk" && update.content.type === "text");
    const turn = turns.get(sessionId)!;
    turn.words.push(update.content.text);
    turn.onWord?.();
  })
  .connect(acp.ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout) as ReadableStream<Uint8Array>));

const choose = (optionId: string) => (): Outcome => ({ outcome: "selected", optionId });
const LONG = "word ".repeat(10_000);
const LIMIT = { timeout: 60_000 };

async function open(): Promise<[string, Turn]> {
  const { sessionId } = await agent.request("session/new", { cwd: process.cwd(), mcpServers: [] });
  const turn: Turn = { permit: choose("allow"), words: [] };
  turns.set(sessionId, turn);
  return [sessionId, turn];
}

async function prompt(sessionId: string, said: string, cancellationSignal?: AbortSignal): Promise<string> {
  const params: acp.PromptRequest = { sessionId, prompt: [{ type: "text", text: said }] };
  return (await agent.request("session/prompt", params, { cancellationSignal })).stopReason;
}

await test("the handshake settles on the client's version", LIMIT, async () => {
  const answer = await agent.request("initialize", { protocolVersion: acp.PROTOCOL_VERSION });
  assert.equal(answer.protocolVersion, acp.PROTOCOL_VERSION);
});

await test("a turn streams its words only with permission", LIMIT, async () => {
  const [session, turn] = await open();
  assert.equal(await prompt(session, 'say "héllo"\nagain now'), "end_turn");
  turn.permit = choose("reject");
  assert.equal(await prompt(session, "not this"), "end_turn");
  assert.deepEqual(turn.words, ["say ", '"héllo"\nagain ', "now"]);
  await assert.rejects(prompt("unknown", "hello"), { code: -32602 });
});

await test("session/cancel ends a turn, and the session goes on", LIMIT, async () => {
  const [sessionId, turn] = await open();
  const cancel = (): Promise<void> => agent.notify("session/cancel", { sessionId });
  turn.onWord = () => void cancel();
  assert.equal(await prompt(sessionId, LONG), "cancelled");
  turn.onWord = undefined;
  turn.permit = () => cancel().then(() => ({ outcome: "cancelled" }));
  assert.equal(await prompt(sessionId, LONG), "cancelled");
  turn.permit = choose("allow");
  assert.equal(await prompt(sessionId, "last"), "end_turn");
  assert.equal(turn.words.at(-1), "last");
});

await test("a cancelled request is answered with -32800", LIMIT, async () => {
  const [session, turn] = await open();
  const abort = new AbortController();
  turn.onWord = () => abort.abort();
  await assert.rejects(prompt(session, LONG, abort.signal), { code: -32800 });
});

await test("cancelling a prompt withdraws its request for permission", LIMIT, async () => {
  const [session, turn] = await open();
  const [abort, withdrawal] = [new AbortController(), new AbortController()];
  const withdrawn = once(withdrawal.signal, "abort");
  turn.permit = async (signal) => {
    abort.abort();
    await once(signal, "abort");
    withdrawal.abort();
    return { outcome: "cancelled" };
  };
  await assert.rejects(prompt(session, LONG, abort.signal), { code: -32800 });
  await withdrawn;
});

await test("the agent ends with its input, and has had nothing to complain of", LIMIT, async () => {
  await open();
  child.stdin.end();
  assert.deepEqual(await once(child, "exit"), [0, null]);
  assert.equal(await stderr, "");
});

// After a failure it may still be running.
child.kill();
