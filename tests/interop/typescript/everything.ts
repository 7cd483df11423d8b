// Uses each feature of examples/everything with the official TypeScript client, over stdio.
import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";

import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { z } from "zod";

const [command = "", revision = ""] = process.argv.slice(2);
const isLegacy = revision < "2026";
const watched = "test://watched-resource";
const answers = { name: "Ada", color: "red", context: "tides", ok: true };
const logs: unknown[] = [];
const changes = new EventEmitter();

const client = new Client(
  { name: "typescript", version: "1.0.0" },
  {
    capabilities: { elicitation: { form: {}, url: {} }, roots: {}, sampling: {} },
    versionNegotiation: { mode: isLegacy ? "legacy" : "auto" },
  },
);
client.setRequestHandler("elicitation/create", ({ params }) => {
  if (params.message === "Say no.") return { action: "decline" };
  if (!("requestedSchema" in params)) return { action: "accept" };
  const asked = Object.entries(answers).filter(([key]) => key in params.requestedSchema.properties);
  return { action: "accept", content: Object.fromEntries(asked) };
});
client.setRequestHandler("sampling/createMessage", () => ({
  role: "assistant",
  model: "none",
  content: { type: "text", text: "Paris" },
}));
client.setRequestHandler("roots/list", () => ({ roots: [{ uri: "file:///project" }] }));
client.setNotificationHandler("notifications/message", ({ params }) => void logs.push(params.data));
client.setNotificationHandler("notifications/resources/updated", () => void changes.emit("update"));
client.setNotificationHandler("notifications/tools/list_changed", () => void changes.emit("tools"));

async function text(name: string, args: Record<string, unknown> = {}): Promise<string | undefined> {
  const [block] = (await client.callTool({ name, arguments: args })).content;
  return block?.type === "text" ? block.text : block?.type;
}

async function whoami(): Promise<Record<string, unknown>> {
  const { structuredContent } = await client.callTool({ name: "whoami" });
  return z.record(z.string(), z.unknown()).parse(structuredContent);
}

async function middlewareAndContext(): Promise<void> {
  assert.equal(await text("forbidden"), "middleware refused this call");
  assert.equal(await text("secret"), "[redacted]");

  const cancellation = new AbortController();
  const options = { signal: cancellation.signal, onprogress: (): void => cancellation.abort() };
  await assert.rejects(client.callTool({ name: "wait" }, options));

  const { request_id: firstId } = await whoami();
  const { request_id: secondId, ...caller } = await whoami();
  assert.notEqual(firstId, secondId);
  const counts = { calls_on_connection: 2, calls_in_all: 2, cancellations: 1 };
  assert.deepEqual(caller, { client: "typescript", arrival: "stdio", ...counts });
}

async function questions(): Promise<void> {
  const tool = "test_input_required_result";
  assert.equal(await text(`${tool}_multi_round`), "Ada likes red.");
  assert.equal(await text(`${tool}_sampling`), "LLM response: Paris");
  assert.equal(await text(`${tool}_list_roots`), 'Roots: [{"uri":"file:///project"}]');
  assert.equal(await text(`${tool}_request_state`), 'state-ok: {"ok":true}');
  assert.equal(await text(`${tool}_multiple_inputs`), "Answered: user_name, greeting, client_roots");
  assert.equal(await text("test_elicitation", { message: "Say no." }), "User response: Declined");
  assert.equal(await text("sign_in"), "User response: Accepted(())");
  const { messages } = await client.getPrompt({ name: `${tool}_prompt` });
  assert.deepEqual(messages[0]?.content, { type: "text", text: "Tell me about tides." });
}

async function asyncHandlers(): Promise<void> {
  const read = async (uri: string): Promise<string> =>
    JSON.stringify((await client.readResource({ uri })).contents);
  assert.match(await read(watched), /Watch this/);
  assert.match(await read("test://template/7/data"), /Data for ID: 7/);

  const name = "test_prompt_with_arguments";
  const { messages } = await client.getPrompt({ name, arguments: { arg1: "a", arg2: "b" } });
  assert.match(JSON.stringify(messages), /arg1='a', arg2='b'/);
  const argument = { name: "arg1", value: "par" };
  const { completion } = await client.complete({ ref: { type: "ref/prompt", name }, argument });
  assert.deepEqual(completion.values, ["paris", "park", "party"]);

  const echo = { method: "everything/echo", params: { text: "hi" } };
  assert.equal((await client.request(echo, z.object({ text: z.string() }))).text, "hi");
}

async function contentLogsAndChanges(): Promise<void> {
  assert.equal(await text("test_image_content"), "image");
  assert.equal(await text("test_audio_content"), "audio");
  assert.equal(await text("test_embedded_resource"), "resource");
  if (isLegacy) {
    await client.setLoggingLevel("info");
    await client.subscribeResource({ uri: watched });
  } else {
    await client.listen({ toolsListChanged: true, resourceSubscriptions: [watched] });
  }
  const meta = isLegacy ? {} : { "io.modelcontextprotocol/logLevel": "info" as const };
  await client.callTool({ name: "test_tool_with_logging", _meta: meta });
  const patience = { signal: AbortSignal.timeout(60_000) };
  await Promise.all([once(changes, "update", patience), text("touch")]);
  await Promise.all([once(changes, "tools", patience), text("test_trigger_tool_change")]);
  assert.equal(logs.length, 3);
}

await client.connect(new StdioClientTransport({ command }));
try {
  assert.equal(client.getNegotiatedProtocolVersion(), revision);
  await middlewareAndContext();
  await questions();
  await asyncHandlers();
  await contentLogsAndChanges();
} finally {
  await client.close();
}
console.log(`the TypeScript client has used every feature in ${revision}`);
