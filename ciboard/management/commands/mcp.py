"""`ciboard mcp`: the MCP server for coding agents, on standard input and output. It needs no database."""

from importlib.util import find_spec
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError

from ciboard.runtime import environment as env


class Command(BaseCommand):
    help = "Serve read-only tools to a coding agent over MCP. They ask the ciboard at CIBOARD_URL, with CIBOARD_TOKEN."
    requires_system_checks = ()

    def handle(self, **options: Any) -> None:
        if find_spec("mcp") is None:
            raise CommandError("This needs the extra `mcp`. In ciboard's clone, run: pip install '.[mcp]'")
        if not settings.PUBLIC_URL:
            raise CommandError(
                "Set CIBOARD_URL to the address of your ciboard, and CIBOARD_TOKEN to a token of its API."
            )
        from ciboard.mcp.asking import Site
        from ciboard.mcp.server import make_server

        make_server(Site(settings.PUBLIC_URL, env.text("CIBOARD_TOKEN"))).run()
