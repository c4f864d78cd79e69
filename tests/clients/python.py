"""Usage: python.py legacy|auto CALLS COMMAND ARG...

Lists and calls through the official Python client, allows every confirm, and prints a report.
"""

import asyncio
import json
import os
import sys

from mcp import Client, StdioServerParameters, types


async def main(mode, calls, command, *args):
    questions = []

    async def answer(_context, params):
        questions.append(params.message)
        return types.ElicitResult(action="accept", content={"allow": "refuse me" not in params.message})

    server = StdioServerParameters(command=command, args=list(args), env=dict(os.environ))
    async with Client(server, mode=mode, elicitation_callback=answer) as client:
        tools = [tool.name for tool in (await client.list_tools()).tools]
        results = [await client.call_tool(name, values) for name, values in json.loads(calls)]
        report = {
            "modern": client.protocol_version == "2026-07-28",
            "tools": tools,
            "results": [result.model_dump(mode="json", by_alias=True, exclude_none=True) for result in results],
            "questions": questions,
        }
    print(json.dumps(report))


asyncio.run(main(*sys.argv[1:]))
