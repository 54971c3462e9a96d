// Drives `tenfold mcp` with the TypeScript SDK, and prints what it saw. Usage: client.js MODE (URL TOKEN | COMMAND...)
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [mode, target, ...rest] = process.argv.slice(2);
const transport = target.startsWith("http")
  ? new StreamableHTTPClientTransport(new URL(target), { requestInit: { headers: { Authorization: `Bearer ${rest[0]}` } } })
  : new StdioClientTransport({ command: target, args: rest });
const options = { capabilities: { elicitation: { form: {} } }, versionNegotiation: { mode } };
const client = new Client({ name: "node", version: "1" }, options);

const asked = [];
client.setRequestHandler("elicitation/create", ({ params }) => {
  asked.push(params.message);
  return { action: "accept", content: { approve: true } };
});
const text = async (name, args) => (await client.callTool({ name, arguments: args })).content[0].text;

await client.connect(transport);
const seen = {
  revision: client.getNegotiatedProtocolVersion(),
  instructions: client.getInstructions(),
  tools: (await client.listTools()).tools.map((tool) => tool.name),
  row: await text("Read", { path: "/notes/1/body" }),
  run: await text("RunWorkflow", { path: "/workflows/pay", args: { to: mode } }),
};
await client.close();
console.log(JSON.stringify({ ...seen, asked }));
