// The opencode plugin that runs `ddl hook opencode` before each edit, command and MCP call.
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";

const CHANGING_TOOLS = ["bash", "edit", "write", "apply_patch"];

// `command` is the hook's shell line. `mark` is a file to create, to show that the plugin loaded.
export const Ddl = async ({ client, directory }, { command, mark }) => {
  // One path for all calls, because ddl stores only what a file has gained since it last saw it.
  const transcript = join(tmpdir(), `ddl-${randomUUID()}.jsonl`);
  let mcpServers = [];
  let previousCall = Promise.resolve();

  // opencode names an MCP tool `server_tool`, and ddl's rules `mcp__server__tool`.
  function nameInRules(tool) {
    if (CHANGING_TOOLS.includes(tool)) return tool;
    const server = mcpServers.find((name) => tool.startsWith(`${name}_`));
    return server && `mcp__${server}__${tool.slice(server.length + 1)}`;
  }

  // A subagent's call belongs to the conversation that started the subagent.
  async function mainSession(id) {
    const { data } = await client.session.get({ path: { id }, throwOnError: true });
    return data.parentID ? mainSession(data.parentID) : data;
  }

  // What `opencode export` prints, as lines, without the totals that change at every step.
  async function writeTranscript(sessionID) {
    const { id, slug, projectID, title, version, permission, time } = await mainSession(sessionID);
    const times = { created: time.created, updated: time.created };
    const session = { id, slug, projectID, directory, title, version, permission, time: times };
    const { data } = await client.session.messages({ path: { id }, throwOnError: true });
    const messages = data
      .filter(({ info, parts }) => info.role === "user" || info.time.completed || parts.some(ran))
      .map(({ info, parts }) => ({
        info: info.role === "user" ? { ...info, summary: undefined } : info,
        parts,
      }));
    const lines = [session, ...messages].map((record) => `${JSON.stringify(record)}\n`);
    await writeFile(transcript, lines.join(""), { flag: "wx", mode: 0o600 });
    return id;
  }

  async function checkpoint(name, { sessionID, callID }, args) {
    const payload = { cwd: directory, tool_name: name, tool_input: args, tool_use_id: callID };
    try {
      payload.session_id = await writeTranscript(sessionID);
      payload.transcript_path = transcript;
    } catch {
      payload.session_id = sessionID; // The files are still worth a checkpoint.
    }
    try {
      await runHook(command, payload);
    } finally {
      await rm(transcript, { force: true });
    }
  }

  if (mark) await writeFile(mark, "");
  return {
    config: async ({ mcp }) => {
      mcpServers = Object.keys(mcp ?? {}).map((name) => name.replace(/[^\w-]/g, "_"));
    },
    "tool.execute.before": async (call, { args }) => {
      const name = nameInRules(call.tool);
      if (!name) return;
      const thisCall = previousCall.then(() => checkpoint(name, call, args));
      previousCall = thisCall.catch(() => {});
      await thisCall;
    },
  };
};

function ran(part) {
  return part.state?.status === "completed" || part.state?.status === "error";
}

// Exit code 2 blocks the call, as for the other agents. opencode tells the model the error.
function runHook(command, payload) {
  return new Promise((resolve, reject) => {
    const hook = spawn("/bin/sh", ["-c", command], { stdio: ["pipe", "ignore", "pipe"] });
    let reason = "";
    hook.stderr.on("data", (text) => (reason += text));
    hook.on("error", reject);
    hook.on("close", (code) => (code === 2 ? reject(new Error(reason.trim())) : resolve()));
    hook.stdin.on("error", () => {}); // A hook that ends early has its exit code to speak for it.
    hook.stdin.end(JSON.stringify(payload));
  });
}
