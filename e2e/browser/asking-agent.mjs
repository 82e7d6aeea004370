// An agent that can ask questions, which ACP cannot: it speaks a little of claude's protocol.
// Its prompt's last line is the input of an AskUserQuestion, and its reply is the answer that it got.
import { createInterface } from "node:readline";

const send = (message) => console.log(JSON.stringify(message));

if (!process.argv.includes("-p")) process.exit(0);
for await (const line of createInterface({ input: process.stdin })) {
  const { type, request_id, message, response } = JSON.parse(line);
  if (type === "control_request") send({ type: "control_response", response: { request_id, response: {} } });
  if (type === "user") {
    const input = JSON.parse(message.content.split("\n").at(-1));
    const request = { subtype: "can_use_tool", tool_name: "AskUserQuestion", input };
    send({ type: "control_request", request_id: "question", request });
  }
  if (type === "control_response") {
    send({ type: "result", result: `Got ${JSON.stringify(response.response.updatedInput?.answers ?? "nothing")}` });
  }
}
