// Calls a server with the TypeScript SDK's client, in each version of the protocol, and prints what came back.
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

const [url, key, ...versions] = process.argv.slice(1);

async function connect(version, token) {
  const options = { supportedProtocolVersions: [version], versionNegotiation: { mode: version < "2026" ? "legacy" : "auto" } };
  const client = new Client({ name: "test", version: "1" }, options);
  const requestInit = { headers: { authorization: `Bearer ${token}` } };
  await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit }));
  return client;
}

const seen = {};
for (const version of versions) {
  const client = await connect(version, key);
  const { tools } = await client.listTools();
  const found = await client.callTool({ name: "get_item", arguments: { ref: "WEB-1" } });
  const refused = await client.callTool({ name: "get_item", arguments: {} });
  seen[client.getNegotiatedProtocolVersion()] = {
    required: tools.find((tool) => tool.name === "get_item").inputSchema.required,
    titles: [found.structuredContent.title, JSON.parse(found.content[0].text).title],
    refusal: [refused.isError, refused.structuredContent.error.code],
    unknown: await client.callTool({ name: "nothing" }).catch((error) => error.code),
    stranger: await connect(version, "tsk_wrong").catch((error) => error.status),
  };
  await client.close();
}
console.log(JSON.stringify(seen));
