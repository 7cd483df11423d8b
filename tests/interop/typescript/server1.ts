// A server on @modelcontextprotocol/sdk 1: the legacy era.
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { SubscribeRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { z } from "zod";

import { greet, NOTE_URI, readNote, sleep, state, text } from "./tools.js";

const server = new McpServer(
  { name: "typescript-1", version: "1.0.0" },
  { capabilities: { resources: { subscribe: true } } },
);
let subscribed = false;

server.registerTool("echo", { inputSchema: { text: z.string() } }, (input) => text(input.text));
server.registerTool("sleep", { inputSchema: { ms: z.number() } }, ({ ms }, context) => {
  const { signal, _meta: meta, sendNotification } = context;
  return sleep(ms, signal, meta?.progressToken, sendNotification);
});
server.registerTool("blob", { inputSchema: { bytes: z.number() } }, ({ bytes }) =>
  text("x".repeat(bytes)),
);
server.registerTool("cancelled", {}, () => text(String(state.cancelled)));
server.registerTool("note", { inputSchema: { text: z.string() } }, async (input) => {
  state.note = input.text;
  if (subscribed) {
    await server.server.sendResourceUpdated({ uri: NOTE_URI });
  }
  server.sendResourceListChanged();
  return text("noted");
});
server.registerResource("note", NOTE_URI, {}, readNote);
server.registerPrompt("greet", { argsSchema: { name: z.string() } }, greet);
server.server.setRequestHandler(SubscribeRequestSchema, ({ params }) => {
  subscribed ||= params.uri === NOTE_URI;
  return {};
});

await server.connect(new StdioServerTransport());
