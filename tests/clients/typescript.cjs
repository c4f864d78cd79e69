// Usage: node typescript.cjs v1|v2 legacy|auto CALLS COMMAND ARG…
// Lists and calls through an official TypeScript client, allows every confirm, and prints a report.
const [sdk, mode, calls, command, ...args] = process.argv.slice(2);

function connectable() {
  const info = { name: "test", version: "1" };
  const capabilities = { elicitation: { form: {} } };
  if (sdk === "v1") {
    const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
    const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");
    const { ElicitRequestSchema } = require("@modelcontextprotocol/sdk/types.js");
    return [new Client(info, { capabilities }), StdioClientTransport, ElicitRequestSchema];
  }
  const { Client } = require("@modelcontextprotocol/client");
  const { StdioClientTransport } = require("@modelcontextprotocol/client/stdio");
  const client = new Client(info, { capabilities, versionNegotiation: { mode } });
  return [client, StdioClientTransport, "elicitation/create"];
}

async function main() {
  const [client, Transport, elicitation] = connectable();
  const questions = [];
  client.setRequestHandler(elicitation, async (request) => {
    questions.push(request.params.message);
    return { action: "accept", content: { allow: !request.params.message.includes("refuse me") } };
  });
  await client.connect(new Transport({ command, args, env: process.env }));
  const tools = (await client.listTools()).tools.map((tool) => tool.name);
  const results = [];
  for (const [name, values] of JSON.parse(calls)) {
    results.push(await client.callTool({ name, arguments: values }));
  }
  const modern = client.getProtocolEra?.() === "modern";
  console.log(JSON.stringify({ modern, tools, results, questions }));
  await client.close();
}

main().catch((error) => {
  console.error(error);
  process.exit(1);
});
