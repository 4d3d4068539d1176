"""A group is a module with `async def run(bench)`. Its docstring's first line shows in --help.

To add a row, call `bench.add` once in each run. To add a group, name its module here.
"""

GROUPS = (
    "sync",
    "backlog",
    "takeover",
    "fanout",
    "placement",
    "flip",
    "reporting",
    "rollout",
    "gates",
    "wide",
    "growth",
    "largest",
    "fleet",
    "pages",
)
