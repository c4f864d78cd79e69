"""A server on the official Python SDK, whose one tool tells how it was called."""

import os
from typing import Annotated

from mcp.server.mcpserver import Context, MCPServer
from pydantic import Field

server = MCPServer("harbours")


@server.tool()
def headers(
    harbour: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Harbour"})],
    context: Context,
) -> str:
    """Gives the revision and the mirrored argument, as the request's headers had them."""
    sent = context.headers or {}
    return f"{sent['mcp-protocol-version']} {sent['mcp-param-harbour']}"


server.run("streamable-http", host="127.0.0.1", port=int(os.environ["PORT"]))
