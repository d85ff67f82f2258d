import ast
import sys

from tests.harness.site import ROOT


def test_the_agent_is_served_as_one_standard_library_file_for_python_3_8(world, client):
    source = client.get("/agent/spotweb-agent").text
    assert source == (ROOT / "spotweb/agent.py").read_text() and source.startswith("#!/usr/bin/env python3\n")
    nodes = list(ast.walk(ast.parse(source, feature_version=(3, 8))))
    modules = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    modules += [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    assert {module.partition(".")[0] for module in modules} <= sys.stdlib_module_names


def test_the_units_are_served_and_nothing_else(world, client):
    assert "ExecStart=/usr/local/bin/spotweb-agent watch" in client.get("/agent/spotweb-agent.service").text
    assert "\nExecStop=" in client.get("/agent/save-on-shutdown.service").text
    assert [client.get(f"/agent/{name}").status_code for name in ("settings.py", "..", "%00")] == [404] * 3
