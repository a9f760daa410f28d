// A chat frontend on ChatService. Usage: npm start -- PROMPT. It reads TOOLYARD_GATEWAY.
import { randomUUID } from "node:crypto";
import { createInterface } from "node:readline";
import { setTimeout } from "node:timers/promises";
import { create } from "@bufbuild/protobuf";
import { Code, ConnectError, createClient } from "@connectrpc/connect";
import { createGrpcTransport } from "@connectrpc/connect-node";
import { type Entry, type RunEnded, RunStatus } from "./gen/toolyard/v1/chat_pb.js";
import { type ChatRequest, ChatRequestSchema, ChatService } from "./gen/toolyard/v1/chat_service_pb.js";
import { type Request, RequestKind } from "./gen/toolyard/v1/request_pb.js";
import { ResultStatus } from "./gen/toolyard/v1/tool_pb.js";

const maxReconnects = 60;
// How a dropped connection shows, depending on when it drops.
const dropped: Code[] = [Code.Unavailable, Code.Canceled, Code.Aborted, Code.Internal];

const baseUrl = `http://${process.env.TOOLYARD_GATEWAY ?? "127.0.0.1:50052"}`;
const gateway = createClient(ChatService, createGrpcTransport({ baseUrl }));
const lines: AsyncIterator<string> = createInterface({ input: process.stdin })[Symbol.asyncIterator]();
const decisions = new Map<string, boolean>();

async function approve(conversationId: string, { requestId, kind }: Request): Promise<void> {
  if (kind.case !== "approval") return;
  // If respond fails the request comes again, and must not be put to the person twice.
  if (!decisions.has(requestId)) {
    console.log(`Allow ${kind.value.name} ${kind.value.inputJson}? [y/N]`);
    decisions.set(requestId, (await lines.next()).value?.trim().toLowerCase() === "y");
  }
  const answer = { case: "approval", value: { allow: decisions.get(requestId) } } as const;
  await gateway.respond({ conversationId, requestId, answer });
}

// The server has applied each tool's visibility, so there is nothing to filter.
async function show(conversationId: string, { kind }: Entry): Promise<void> {
  if (kind.case === "text") console.log(kind.value.text);
  if (kind.case !== "event") return;
  const event = kind.value.kind;
  if (event.case === "toolCall" || event.case === "skillStart")
    console.log(`> ${event.value.label} ${event.value.summary}`);
  if (event.case === "toolResult") console.log(`  ${ResultStatus[event.value.status]}`);
  if (event.case === "notice") console.log(`! ${event.value.text}`);
  if (event.case === "request") await approve(conversationId, event.value);
}

// Sending the same message id again resumes its run, and nothing is repeated.
async function chat(request: ChatRequest): Promise<RunEnded> {
  for (let attempt = 0; attempt < maxReconnects; attempt++) {
    try {
      for await (const { conversationId, item } of gateway.chat(request)) {
        if (item.case !== "entry") continue; // drafts hold the same text, as it is written
        const entry = item.value;
        if (entry.kind.case === "runEnded" && entry.messageId === request.messageId) return entry.kind.value;
        await show(conversationId, entry);
        request.afterSequence = entry.sequence;
      }
    } catch (error) {
      if (!dropped.includes(ConnectError.from(error).code)) throw error;
    }
    console.log("(reconnecting)");
    await setTimeout(500);
  }
  throw new Error("The gateway cannot be reached.");
}

try {
  const text = process.argv.slice(2).join(" ");
  if (!text) throw new Error("Usage: npm start -- PROMPT");
  await gateway.listConversations({ pageSize: 1 }); // fails at once if no gateway is there
  const end = await chat(
    create(ChatRequestSchema, { messageId: randomUUID(), text, canAnswer: [RequestKind.APPROVAL] }),
  );
  if (end.status !== RunStatus.COMPLETED) throw new Error(end.error);
  process.exit(0);
} catch (error) {
  console.error(ConnectError.from(error).rawMessage);
  process.exit(1);
}
