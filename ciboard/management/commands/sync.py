"""`ciboard sync`"""

from argparse import ArgumentParser, ArgumentTypeError
from datetime import date
from typing import Any

from django.core.management import CommandError

from ciboard.findings import preparing
from ciboard.management.base import DatabaseCommand, require_figures
from ciboard.management.watching import Watch
from ciboard.rollups import rebuilding
from ciboard.text.formats import plural
from ingest import github, sync
from ingest.models import Owner, Repository
from ingest.rules import RulesError
from ingest.store.active_rules import apply_rules_file
from ingest.sync import adding, status, tally
from ingest.sync.coverage import coverage_of
from ingest.sync.replanning import replan


class Command(DatabaseCommand):
    help = "Add repositories and read their history from GitHub. Run again, it reads only what has changed."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("names", nargs="+", metavar="OWNER/REPO", help="a name, a URL, or 'OWNER/*' for all")
        parser.add_argument(
            "--since",
            type=_day,
            metavar="YYYY-MM-DD",
            help=f"default: all that GitHub keeps, up to {adding.DEFAULT_DAYS} days",
        )

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            names = list(dict.fromkeys(map(adding.parse_name, options["names"])))
            watch = Watch(names, self.stdout)
            apply_rules_file()
            for name in names:
                for repository in sync.add(name, options["since"]):
                    replan(repository)
        except (sync.SyncError, RulesError) as error:
            raise CommandError(error) from None
        failures = watch.until_done()
        watch.prompt_rebuilds()
        for repository in watch.repositories():
            failures += self._finish(repository)
        for name in watch.owners:
            failures += _owner_failures(name)
        if failures:
            raise CommandError("\n".join(dict.fromkeys(failures)))

    def _finish(self, repository: Repository) -> list[str]:
        """Works out the figures and reports. Returns what makes the sync a failure."""
        tally.write(repository.pk)
        coverage = coverage_of(repository)
        if repository.github_id is None:
            repository.delete()  # GitHub never confirmed it
            return [coverage.error] if coverage.error else [f"{repository}: {gap.reason}" for gap in coverage.gaps]
        failures = []
        try:
            self._work_out_figures(repository)
        except CommandError as error:
            failures.append(str(error))
        for gap in coverage.gaps:
            line = f"{repository}: {gap.kind.replace('_', ' ')} ({gap.count:,}). {gap.reason}"
            if gap.kind.endswith("_failed"):
                failures.append(line)
            else:
                self.stderr.write(f"Warning: {line}", self.style.WARNING)
        if coverage.state == "gone":
            self.stderr.write(f"Warning: {coverage.error}", self.style.WARNING)
        elif coverage.error:
            failures.append(coverage.error)
        else:
            counts = f"{plural(coverage.runs_read, 'run')} and {plural(coverage.logs_read, 'log')}"
            self.stdout.write(f"{repository}: {counts} since {coverage.since}.")
        return failures

    def _work_out_figures(self, repository: Repository) -> None:
        if (days := rebuilding.stale_days(repository)) and self.stdout.isatty():
            self.stdout.write(f"{repository}: calculating the figures of {plural(days, 'day')} ...")
        rebuilding.refresh(repository)
        require_figures([repository])
        preparing.prepare_now(repository)


def _owner_failures(name: str) -> list[str]:
    if problem := status.installation_problem(name):
        return [problem]
    if task := status.owner_task(name):
        return [f"Could not list the repositories of {name} ({task.error}). Try again later."] if task.error else []
    refused = Owner.objects.filter(host=github.host(), name=name.lower()).exclude(error="")
    errors = list(refused.values_list("error", flat=True))
    refused.filter(seen=[]).delete()
    return errors


def _day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a day. Write it as YYYY-MM-DD.") from None
