import ast
import re
from pathlib import Path

import pytest

from mustered.model.runtimes import Runtime
from mustered.runtimes import loader

ROOT = Path(__file__).parents[2]
NAMES = {runtime.value for runtime in Runtime}


def comparisons(source):
    """The lines that compare with a runtime, match one, or look something up by one."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Compare | ast.MatchValue | ast.Dict):
            parts = filter(None, node.keys) if isinstance(node, ast.Dict) else [node]
            text = " ".join(map(ast.unparse, parts))
            by_name = isinstance(node, ast.Compare) and "runtime" in text and any(repr(n) in text for n in NAMES)
            if by_name or re.search(r"\bRuntime\.[A-Z]", text):
                yield node.lineno


@pytest.mark.parametrize(
    "source",
    [
        "run.runtime is Runtime.MCP",
        "kind in (Runtime.WEBHOOK, Runtime.COMMAND)",
        "run.runtime == 'builtin'",
        "{Runtime.BUILTIN: 1}[kind]",
        "match kind:\n case Runtime.MCP: pass",
    ],
)
def test_each_way_to_compare_with_a_runtime_is_found(source):
    assert list(comparisons(source))


def test_only_the_loader_tells_runtimes_apart_by_name():
    sources = {path: path.read_text() for path in (ROOT / "mustered").rglob("*.py")}
    comparing = {path for path, text in sources.items() if "runtime" in text.lower() and any(comparisons(text))}
    assert comparing == {Path(loader.__file__)}
    templates = (ROOT / "web/templates").rglob("*.html")
    assert [path.name for path in templates if re.search(r"\.runtime (==|!=|in|not in) ", path.read_text())] == []


@pytest.mark.parametrize("runtime", Runtime)
def test_a_runtime_works_in_one_place_and_the_server_can_start_it_unless_it_pulls(runtime):
    abilities = runtime.abilities
    assert abilities.pulls_work + abilities.is_hosted + abilities.is_remote == 1
    assert (loader.driver(runtime).run is None) == abilities.pulls_work
