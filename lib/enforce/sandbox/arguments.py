# Swaps the references in Python's arguments for their keys, which the kernel's copy never holds,
# and then runs the script, `-m MODULE` or `-c CODE` that follows.
import json
import os
import runpy
import sys

hidden = json.loads(os.environ.pop("MCP_CONFINE_ARGUMENTS", "{}"))
first, *rest = [hidden.get(word, word) for word in sys.argv[1:]]
if sys.path and sys.path[0] == os.path.dirname(os.path.realpath(__file__)):
    sys.path[0] = os.getcwd() if first in ("-m", "-c") else os.path.dirname(os.path.realpath(first))
if first == "-m":
    sys.argv = rest
    runpy.run_module(rest[0], run_name="__main__", alter_sys=True)
elif first == "-c":
    sys.argv = [first, *rest[1:]]
    exec(rest[0], {"__name__": "__main__"})  # noqa: S102 - this is what `python -c` does
else:
    sys.argv = [first, *rest]
    runpy.run_path(first, run_name="__main__")
