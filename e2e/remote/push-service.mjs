// A stand-in for a push service. It prints its address, and then each request that it gets.
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

const server = createServer(async (request, response) => {
  const { method, url, headers } = request;
  console.log(JSON.stringify({ method, url, headers, body: await text(request) }));
  response.writeHead(201).end();
});
server.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port}`));
