"""`ciboard mcp` as an agent starts it, through the SDK's own client, against a real server."""

import asyncio
import sys
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from ciboard.access.tokens import create_token
from ciboard.mcp.asking import Site
from ciboard.mcp.server import make_server
from ciboard.rollups.rebuilding import refresh
from ingest.models import Repository
from ingest.store import store_pulls
from tests.support.attempts import attempts, failed_test
from tests.support.history import add_workflow
from tests.support.payloads import pull
from tests.support.pull_requests import GPU_FILE, GPU_WORKFLOW, failing_lint
from tests.support.services import free_port

pytestmark = pytest.mark.system


@pytest.fixture
def token(site, repository):
    failing_lint(repository)
    attempts(repository, 0, ".")
    add_workflow(repository, GPU_WORKFLOW, GPU_FILE)
    attempts(repository, 5000, "F", log=failed_test(), run={"event": "pull_request", "head_branch": "mine"})
    store_pulls(repository, [pull(7, "mine")])
    Repository.objects.create(host="github.com", github_id=2, full_name="acme/hidden")
    refresh(repository)
    return create_token("agent", repositories=[repository])[1]


def test_an_agent_goes_from_what_to_fix_to_a_patch_and_learns_why_a_pull_request_is_red(site, token, product):
    manage = str(Path(__file__).parents[2] / "manage.py")
    variables = product.env | {"CIBOARD_URL": site, "CIBOARD_TOKEN": token}
    called = set()

    async def session():
        async with Client(StdioServerParameters(command=sys.executable, args=[manage, "mcp"], env=variables)) as client:

            async def ask(tool, **arguments):
                called.add(tool)
                named = {} if tool == "repositories" else {"repository": "acme/trainer"}
                result = await client.call_tool(tool, named | arguments)
                assert not result.is_error, result.content
                return result.structured_content

            assert [each["full_name"] for each in (await ask("repositories"))["items"]] == ["acme/trainer"]
            fix = next(each for each in (await ask("what_to_fix"))["items"] if each["has_patch"])
            assert "+++ b/" + GPU_FILE in (await ask("finding", id=fix["id"]))["listed"]["patch"]
            gate = {"policy": "gate", "workflow": GPU_FILE, "gate_workflow": GPU_FILE, "gate_job": "lint"}
            assert (await ask("what_if", **gate))["gpu_hours_saved"] > 0
            (failure,) = (await ask("why_red", pull_request=7))["pushes"][0]["failures"]
            (named,) = (await ask("execution", job_id=failure["id"]))["failed_tests"]
            assert [each["test"] for each in (await ask("failed_tests"))["items"]] == [named]
            assert (await ask("default_branch_health"))["items"] == []
            assert len((await ask("durations", limit=1))["items"]) == 1
            assert (await ask("compare"))["mode"] == "periods"
            return (await client.list_tools()).tools

    tools = asyncio.run(session())
    assert {tool.name for tool in tools if tool.annotations.read_only_hint} == called == {tool.name for tool in tools}


def test_refusals_name_their_cause_and_a_token_sees_no_more_than_in_the_api(site, token):
    async def refusal(server, tool, **arguments):
        async with Client(make_server(server)) as client:
            result = await client.call_tool(tool, {"repository": "acme/trainer"} | arguments)
        assert result.is_error
        assert token not in result.content[0].text
        return result.content[0].text

    allowed = Site(site, token)
    for server, tool, arguments, words in [
        (allowed, "what_to_fix", {"repository": "acme/hidden"}, "no such repository"),
        (allowed, "what_to_fix", {"repository": "../.."}, "as OWNER/REPO"),
        (allowed, "finding", {"id": "../summary"}, "should match pattern"),
        (allowed, "compare", {"base": "main"}, "Give another branch"),
        (Site(site, "wrong"), "what_to_fix", {}, "takes it from CIBOARD_TOKEN"),
        (Site(f"{site}/other", token), "what_to_fix", {}, "Check CIBOARD_URL"),
        (Site(f"http://127.0.0.1:{free_port()}", token), "what_to_fix", {}, "cannot be reached"),
    ]:
        assert words in asyncio.run(refusal(server, tool, **arguments))
