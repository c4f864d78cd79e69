// Swaps the references in Node's arguments for their keys, which the kernel's copy never holds.
const hidden = new Map(Object.entries(JSON.parse(process.env.MCP_CONFINE_ARGUMENTS || "{}")));
delete process.env.MCP_CONFINE_ARGUMENTS;
process.argv.forEach((word, at) => hidden.has(word) && (process.argv[at] = hidden.get(word)));
