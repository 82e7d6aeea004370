// An agent that can ask questions, which ACP cannot: it speaks a little of claude's protocol. Its prompt's last line is
// `{"up": ...}`, to propose that deploy, or else the input of an AskUserQuestion, whose answer becomes its reply.
import { createInterface } from "node:readline";

const send = (message) => console.log(JSON.stringify(message));

async function propose(deploy) {
  const option = process.argv.find((argument) => argument.startsWith("--mcp-config="));
  const config = option.slice(option.indexOf("{")).replace(/\$\{(\w+)\}/, (_, name) => process.env[name]);
  const [{ url, headers }] = Object.values(JSON.parse(config).mcpServers);
  const body = JSON.stringify({ id: 1, method: "tools/call", params: { name: "up", arguments: deploy } });
  headers["Content-Type"] = "application/json";
  const response = await fetch(url, { method: "POST", headers, body });
  const { result } = await response.json();
  send({ type: "result", result: result.isError ? result.content[0].text : "It is up to you." });
}

if (!process.argv.includes("-p")) process.exit(0);
for await (const line of createInterface({ input: process.stdin })) {
  const { type, request_id, message, response } = JSON.parse(line);
  if (type === "control_request") send({ type: "control_response", response: { request_id, response: {} } });
  if (type === "user") {
    const input = JSON.parse(message.content.split("\n").at(-1));
    const request = { subtype: "can_use_tool", tool_name: "AskUserQuestion", input };
    if (input.up) await propose(input.up);
    else send({ type: "control_request", request_id: "question", request });
  }
  if (type === "control_response") {
    send({ type: "result", result: `Got ${JSON.stringify(response.response.updatedInput?.answers ?? "nothing")}` });
  }
}
