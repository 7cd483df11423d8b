// What the servers on both TypeScript SDKs do, apart from their SDK.
import { setTimeout as delay } from "node:timers/promises";

export const NOTE_URI = "linewire://note";

const STEP_MS = 50;

/** The note's text, and how many `sleep` calls were cancelled. */
export const state = { note: "", cancelled: 0 };

export function text(value: string): { content: { type: "text"; text: string }[] } {
  return { content: [{ type: "text", text: value }] };
}

export function readNote(): { contents: { uri: string; text: string }[] } {
  return { contents: [{ uri: NOTE_URI, text: state.note }] };
}

export function greet({ name }: { name: string }): {
  messages: { role: "user"; content: { type: "text"; text: string } }[];
} {
  return { messages: [{ role: "user", content: { type: "text", text: `Greet ${name}.` } }] };
}

interface ProgressNotification {
  method: "notifications/progress";
  params: { progressToken: string | number; progress: number; total: number };
}

export async function sleep(
  ms: number,
  signal: AbortSignal,
  progressToken: string | number | undefined,
  notify: (notification: ProgressNotification) => Promise<void>,
): Promise<ReturnType<typeof text>> {
  for (let progress = 0; progress < ms && !signal.aborted; progress += STEP_MS) {
    if (progressToken !== undefined) {
      const params = { progressToken, progress, total: ms };
      await notify({ method: "notifications/progress", params });
    }
    await delay(STEP_MS);
  }
  if (signal.aborted) {
    state.cancelled += 1;
  }
  return text(`slept ${ms} ms`);
}
