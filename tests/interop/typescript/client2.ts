// The client of @modelcontextprotocol/client 2: both eras.
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

import { launch, noteChange, obey } from "./remote.js";

const client = new Client(
  { name: "typescript-2", version: "1.0.0" },
  { versionNegotiation: { mode: launch.era === "legacy" ? "legacy" : "auto" } },
);
client.setNotificationHandler("notifications/resources/list_changed", noteChange);
client.setNotificationHandler("notifications/resources/updated", noteChange);
await client.connect(new StdioClientTransport(launch.server));

await obey({
  client,
  version: client.getNegotiatedProtocolVersion(),
  call: (params, options) => client.callTool({ ...params }, options),
  watch: (uri) =>
    client.getProtocolEra() === "modern"
      ? client.listen({ resourcesListChanged: true, resourceSubscriptions: [uri] })
      : client.subscribeResource({ uri }),
});
