"""A throwaway installation for a benchmark, which never touches the user's own data or token."""

import os
import subprocess
import sys
import tempfile
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

MANAGE = [sys.executable, str(Path(__file__).resolve().parent.parent / "manage.py")]


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--database-url", help="a Postgres database made for this; default: SQLite")
    parser.add_argument("--home", help="a folder that keeps the data between runs; default: a temporary one")


def add_checkout_argument(parser: ArgumentParser) -> None:
    parser.add_argument("--checkout", type=Path, help="one of version 0.1.0 to measure; it needs data of its own")


@contextmanager
def installation(arguments: Namespace, **variables: str) -> Iterator[None]:
    """Sets up Django on migrated tables. Import ciboard's modules only inside this block."""
    with tempfile.TemporaryDirectory() as temporary:
        for name in list(os.environ):
            if name.startswith(("CIBOARD_", "GITHUB_", "DATABASE_URL", "REDIS_URL", "EMAIL_URL")):
                del os.environ[name]
        os.environ.update(
            DJANGO_SETTINGS_MODULE="ciboard.settings",
            CIBOARD_HOME=arguments.home or temporary,
            CIBOARD_SECRET_KEY="only-for-benchmarks",
            CIBOARD_API_REQUESTS_PER_MINUTE="0",
            DATABASE_URL=arguments.database_url or "",
            GITHUB_API_URL="http://127.0.0.1:0",
        )
        os.environ.update(variables)
        if checkout := getattr(arguments, "checkout", None):
            sys.path.insert(0, str(checkout.resolve()))
            MANAGE[1] = str(checkout / "manage.py")

        import django
        from django.core.management import call_command

        django.setup()
        call_command("migrate", verbosity=0)
        yield


@contextmanager
def serving(*words: str) -> Iterator[str]:
    """Runs `ciboard serve`, or another command that listens, and gives its address."""
    with server_process(*words) as (url, _):
        yield url


@contextmanager
def server_process(*words: str) -> Iterator[tuple[str, int]]:
    """As `serving`, with the process's id too."""
    with subprocess.Popen([*MANAGE, *(words or ["serve"]), "--port", "0"], stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout is not None
            yield next(line for line in server.stdout if line.startswith("Serving on ")).split()[-1], server.pid
        finally:
            server.terminate()


def peak_megabytes(process_id: int) -> float:
    """On Linux."""
    status = Path(f"/proc/{process_id}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def cpu_seconds(process_id: int) -> float:
    """On Linux. Unlike the time that passes, it means something on a busy machine."""
    fields = Path(f"/proc/{process_id}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
