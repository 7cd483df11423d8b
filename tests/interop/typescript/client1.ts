// The client of @modelcontextprotocol/sdk 1: the legacy era.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import {
  ResourceListChangedNotificationSchema,
  ResourceUpdatedNotificationSchema,
} from "@modelcontextprotocol/sdk/types.js";

import { launch, noteChange, obey } from "./remote.js";

const client = new Client({ name: "typescript-1", version: "1.0.0" });
client.setNotificationHandler(ResourceListChangedNotificationSchema, noteChange);
client.setNotificationHandler(ResourceUpdatedNotificationSchema, noteChange);

// This SDK tells the agreed revision to its transport only.
let version: string | undefined;
const transport: Transport = new StdioClientTransport(launch.server);
transport.setProtocolVersion = (agreed: string): void => {
  version = agreed;
};
await client.connect(transport);

await obey({
  client,
  version,
  call: (params, options) => client.callTool(params, undefined, options),
  watch: (uri) => client.subscribeResource({ uri }),
});
