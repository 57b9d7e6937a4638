"""What the graph planners share: edge lists, partitioners and the jobs that they write."""

from importlib.util import find_spec

from ...models.errors import InputError

if _missing := [
    name for name in ("scipy", "pandas", "pymetis", "mtkahypar") if not find_spec(name)
]:
    raise InputError(
        f"the graph planners need {', '.join(_missing)}. "
        'In a checkout of swot, run: pip install ".[graphs]"'
    )
