"""Usage: day.py

Keeps one session of the real git and filesystem servers open under the official Python client,
through all that a working day does to it. Any lost call is an error. It prints the session's pids.
"""

import asyncio
import json
import os
import select
import signal
import subprocess
from pathlib import Path

from mcp import Client, StdioServerParameters

HERE = Path.cwd()


def run(*words):
    subprocess.run(words, check=True, stdout=subprocess.DEVNULL)


def below(pid):
    """Each descendant of a process, with its command line."""
    found = {}
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        try:
            for child in children.read_text().split():
                found[int(child)] = Path(f"/proc/{child}/cmdline").read_text()
                found |= below(child)
        except OSError:
            continue
    return found


def pids_of(server):
    return [pid for pid, words in below(os.getpid()).items() if server in words.split("\0--")[0]]


async def until(holds):
    async with asyncio.timeout(60):
        while not await holds():
            await asyncio.sleep(0.05)


async def main():
    seen = set()
    session = StdioServerParameters(command="mcp-session", env=dict(os.environ))
    async with Client(session) as client:

        async def call(tool, **arguments):
            result = await client.call_tool(tool, arguments)
            assert not result.is_error, (tool, result)
            seen.update(below(os.getpid()))
            return "".join(block.text for block in result.content)

        async def status():
            assert "On branch" in await call("git__git_status", repo_path=str(HERE))

        async def read(path):
            assert "high tide" in await call("files__read_text_file", path=str(HERE / path))

        async def tools():
            return [tool.name for tool in (await client.list_tools()).tools]

        await status()
        for number in range(5):
            for words in (
                ["switch", "-qc", f"tide-{number}"],
                ["commit", "-qm", "Tides", "--allow-empty"],
                ["push", "-qu", "origin", "HEAD"],
                ["config", "tides.round", str(number)],
            ):
                run("git", *words)
                await status()

        for server, use in [("mcp-server-git", status), ("server-filesystem", lambda: read("docs/a"))] * 5:
            (pid,) = pids_of(server)
            # A call that a dying server still reads is in flight, so wait for its death.
            process = os.pidfd_open(pid)
            signal.pidfd_send_signal(process, signal.SIGKILL)
            select.select([process], [], [])
            await use()
            assert pids_of(server) != [pid]

        run("mcp-trust", "allow", "files", "--yes", "--mount", "notes")
        await read("notes/b")
        run("mcp-trust", "allow", "files", "--yes", "api.tides.test")
        await read("docs/a")
        before = pids_of("server-filesystem")
        run("mcp-trust", "update", "files", "2026.8.31", "--yes", "--accept-hints")
        await read("docs/a")
        assert pids_of("server-filesystem") != before

        run("mcp-trust", "remove", "git")
        assert not [name for name in await tools() if name.startswith("git__")]

        async def has_ended():
            return not pids_of("mcp-server-git")

        await until(has_ended)
        await read("docs/a")
    print(json.dumps(sorted(seen)))


asyncio.run(main())
