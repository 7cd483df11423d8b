// Lets the test driver steer a client: see "Clients" in ../README.md.
import { createInterface } from "node:readline";

interface Call {
  name: string;
  arguments: Record<string, unknown>;
}

interface CallOptions {
  onprogress?: (update: { progress: number }) => void;
  signal?: AbortSignal;
}

type Step =
  | { op: "tools" | "resources" | "prompts" | "changes" }
  | { op: "call" | "progress" | "cancel"; params: Call }
  | { op: "calls"; params: Call[] }
  | { op: "read" | "watch"; params: { uri: string } }
  | { op: "get"; params: { name: string; arguments: Record<string, string> } };

/** What both SDKs' clients have in common. */
interface Client {
  listTools(): Promise<{ tools: unknown[] }>;
  listResources(): Promise<{ resources: unknown[] }>;
  listPrompts(): Promise<{ prompts: unknown[] }>;
  readResource(params: { uri: string }): Promise<unknown>;
  getPrompt(params: { name: string; arguments: Record<string, string> }): Promise<unknown>;
  close(): Promise<void>;
}

/** A connected client, and the parts in which the SDKs differ. */
interface Session {
  client: Client;
  version: string | undefined;
  call(params: Call, options?: CallOptions): Promise<unknown>;
  watch(uri: string): Promise<unknown>;
}

const [era, command = "", ...args] = process.argv.slice(2);
export const launch = { era, server: { command, args } };

const changes: string[] = [];

export function noteChange(notification: { method: string }): void {
  changes.push(notification.method);
}

async function cancel(session: Session, params: Call): Promise<boolean> {
  const controller = new AbortController();
  const { signal } = controller;
  return session.call(params, { signal, onprogress: () => controller.abort("enough") }).then(
    () => false,
    () => signal.aborted,
  );
}

async function perform(session: Session, step: Step): Promise<unknown> {
  const { client } = session;
  switch (step.op) {
    case "tools":
      return (await client.listTools()).tools;
    case "resources":
      return (await client.listResources()).resources;
    case "prompts":
      return (await client.listPrompts()).prompts;
    case "call":
      return session.call(step.params);
    case "calls":
      return Promise.all(step.params.map((params) => session.call(params)));
    case "progress": {
      const seen: number[] = [];
      await session.call(step.params, { onprogress: ({ progress }) => seen.push(progress) });
      return seen;
    }
    case "cancel":
      return cancel(session, step.params);
    case "read":
      return client.readResource(step.params);
    case "get":
      return client.getPrompt(step.params);
    case "watch":
      await session.watch(step.params.uri);
      return null;
    case "changes":
      return changes;
  }
}

export async function obey(session: Session): Promise<void> {
  console.log(JSON.stringify({ ok: session.version }));
  for await (const line of createInterface({ input: process.stdin })) {
    const answer = await perform(session, JSON.parse(line)).then(
      (ok) => ({ ok }),
      (error: Error & { code?: unknown }) => ({ error: error.message, code: error.code }),
    );
    console.log(JSON.stringify(answer));
  }
  await session.client.close();
}
