"""The `ciboard` command: Django's, with mistakes in the set-up reported in one line."""

import os
import sys
from typing import NoReturn

from ciboard import __version__
from ciboard.runtime.environment import SettingError
from ciboard.runtime.home import home_folder

_HELP = """\
usage: ciboard COMMAND [--help]

  up [OWNER/REPO...] [--demo]   Run everything in one process
  sync OWNER/REPO...            Add repositories and read their history
  inspect FILE...               Show what ciboard reads in workflow files or job logs
  digest OWNER/REPO             Print or mail the weekly digest
  subscribe, unsubscribe        Choose who gets the digest and the monthly report
  login-link                    Print a one-time sign-in link
  token                         Create, list and revoke API tokens
  mcp                           Serve read-only tools to a coding agent
  doctor                        Check credentials, quota, database, broker and mail
  rebuild                       Apply a changed rules file to stored history
  export, import                Move everything to another database
  remove OWNER/REPO             Delete a repository's history
  serve, worker, beat, migrate  The parts of `up`, for production"""


def main() -> None:
    words = sys.argv[1:]
    if words in ([], ["-h"], ["--help"], ["help"]):
        print(_HELP)
    elif words in (["--version"], ["version"]):
        print(__version__)
    else:
        try:
            _run(words)
        except SettingError as error:
            _fail(str(error))
        except KeyboardInterrupt:
            sys.exit(130)


def _run(words: list[str]) -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "ciboard.settings"
    if words[0] == "up" and "--demo" in words:
        _keep_demo_apart()

    from django.core.management import CommandError, execute_from_command_line
    from django.db import DatabaseError, InterfaceError

    # The flag makes Django raise a command's error, and not print it under the name of its class.
    flags = [] if words[0] == "help" else ["--traceback"]
    if words[0] == "migrate":
        flags.append("--skip-checks")  # They import every page, which migrating does not need.
    try:
        execute_from_command_line(["ciboard", words[0], *flags, *words[1:]])
    except (CommandError, DatabaseError, InterfaceError) as error:
        if "--traceback" in words:
            raise
        if isinstance(error, CommandError):
            _fail(str(error), error.returncode)
        from ciboard.runtime.database import explain

        _fail(explain(error))


def _keep_demo_apart() -> None:
    """Made-up history gets a database of its own, which no real repository, inbox or chat is connected to."""
    os.environ["CIBOARD_HOME"] = str(home_folder() / "demo")
    real = ("DATABASE_URL", "REDIS_URL", "EMAIL_URL", "CIBOARD_RULES", "CIBOARD_ALERT_")
    credentials = ("GITHUB_TOKEN", "GITHUB_APP_", "GITHUB_CLIENT_")
    for name in [name for name in os.environ if name.startswith(real + credentials)]:
        del os.environ[name]


def _fail(message: str, status: int = 1) -> NoReturn:
    print(f"ciboard: {message}", file=sys.stderr)
    sys.exit(status)
