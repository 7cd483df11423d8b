// A server on @modelcontextprotocol/server 2: both eras.
import { McpServer, type McpRequestContext } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

import { greet, NOTE_URI, readNote, sleep, state, text } from "./tools.js";

function build({ era }: McpRequestContext): McpServer {
  const server = new McpServer(
    { name: "typescript-2", version: "1.0.0" },
    { capabilities: { resources: { subscribe: true } } },
  );
  const takesText = { inputSchema: z.object({ text: z.string() }) };
  // In the modern era the SDK itself keeps track of who listens.
  let wanted = era === "modern";

  server.registerTool("echo", takesText, (input) => text(input.text));
  server.registerTool("sleep", { inputSchema: z.object({ ms: z.number() }) }, ({ ms }, context) => {
    const { signal, _meta: meta, notify } = context.mcpReq;
    return sleep(ms, signal, meta?.progressToken, notify);
  });
  server.registerTool("blob", { inputSchema: z.object({ bytes: z.number() }) }, ({ bytes }) =>
    text("x".repeat(bytes)),
  );
  server.registerTool("cancelled", {}, () => text(String(state.cancelled)));
  server.registerTool("note", takesText, async (input) => {
    state.note = input.text;
    if (wanted) {
      await server.server.sendResourceUpdated({ uri: NOTE_URI });
    }
    server.sendResourceListChanged();
    return text("noted");
  });
  server.registerResource("note", NOTE_URI, {}, readNote);
  server.registerPrompt("greet", { argsSchema: z.object({ name: z.string() }) }, greet);
  server.server.setRequestHandler("resources/subscribe", ({ params }) => {
    wanted ||= params.uri === NOTE_URI;
    return {};
  });
  return server;
}

serveStdio(build);
