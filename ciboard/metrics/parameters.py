"""The filters in an address. Pages and the API both parse them with these models."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import date
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, AwareDatetime, BaseModel, BeforeValidator, Field

from ciboard.metrics.executions.listing import UNREAD, Selection
from ciboard.rollups.codes import OutcomeName, RestoreName
from ciboard.rollups.window import DEFAULT_DAYS, Filters
from ingest.logs import FAILURE_CLASSES
from ingest.models import Name, Repository
from ingest.store import names

DAY_PATTERN = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
_MONTH_PATTERN = "2[0-9]{3}-(0[1-9]|1[0-2])"


class BadParameterError(Exception):
    """A page or an API route that raises it answers 400. `remedy` is a sentence, such as "Give a whole number."."""

    def __init__(self, name: str, remedy: str) -> None:
        super().__init__(f"{name}: {remedy}")
        self.name, self.remedy = name, remedy


def remedies(errors: Iterable[Mapping[str, Any]]) -> dict[str, str]:
    """Pydantic's errors as a sentence for each parameter at fault."""
    return {
        str(error["loc"][-1]): "Give a boolean: true or false."
        if error["type"] == "bool_parsing"
        else error["msg"].removeprefix("Value error, ") + "."
        for error in errors
    }


def trimmed(repository: Repository, text: str) -> str:
    """Without the spaces around it that pasting adds, unless the repository has a name that is written with them."""
    if text == text.strip() or Name.objects.filter(repository=repository, text=names.clean(text)).exists():
        return text
    return text.strip()


def _written_as_day(value: object) -> object:
    # Pydantic alone would read a number as seconds since 1970.
    if not re.fullmatch(DAY_PATTERN, str(value)):
        raise ValueError("Give a day as YYYY-MM-DD")
    return value


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("Remove the NUL character")
    return text


def _hash(pattern: str, advice: str) -> list[Any]:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(advice)
        return text.lower()

    return [Field(json_schema_extra={"pattern": f"^{pattern}$"}), AfterValidator(check)]


Day = Annotated[date, BeforeValidator(_written_as_day)]
Text = Annotated[str, Field(min_length=1), AfterValidator(_without_nul)]
GitHubId = Annotated[int, Field(ge=1, lt=2**63)]
PullNumber = Annotated[int, Field(ge=1, lt=2**31)]
FullHash = Annotated[str, *_hash("[0-9a-fA-F]{40}([0-9a-fA-F]{24})?", "Give the commit's full hash")]
ShortHash = Annotated[str, *_hash("[0-9a-fA-F]{7,64}", "Give the commit's hash, or its first 7 digits or more")]


def optional(description: str) -> Any:
    """A parameter that may be left out. Its type is written without None, as an address cannot spell a null."""
    return Field(default_factory=lambda: None, description=description)


class WindowParameters(BaseModel):
    since: Day = optional(f"The first day, in UTC. By default the window has {DEFAULT_DAYS} days.")
    until: Day = optional("The last day, included. Today by default.")
    gpu: bool = optional("Only GPU jobs, or only the others.")
    event: Text = optional("What started the run, such as `push`.")
    workflow: Text = optional("The workflow's path, such as `.github/workflows/ci.yml`.")
    job: Text = optional("The job's name, as GitHub shows it.")
    series: Text = optional("A series, by its name or by any name that it has had.")
    pool: Text = optional("A pool, as `pools` names it.")
    branch: Text = optional("One of the repository's own branches, never a fork's.")

    def filters(self, days: int = DEFAULT_DAYS) -> Filters:
        """`days` is the window's length where `since` is left out."""
        given = {name: value for name in WindowParameters.model_fields if (value := getattr(self, name)) is not None}
        filters = replace(Filters.last(days, self.until), **given)
        if filters.since > filters.until:
            raise BadParameterError("since", f"Give a day that is not after `until` ({filters.until}).")
        return filters


class SelectionParameters(BaseModel):
    outcome: OutcomeName = optional("How the execution ended.")
    failed: bool = optional("Only those that failed or timed out, or only the others.")
    step: Text = optional("Only those in which this step failed.")
    test: Text = optional("Only those whose log names this test as failed.")
    flake: bool = optional("Only flakes, or only the others.")
    near_miss: bool = optional("Only successes that took 90% of their limit or more, or only the others.")
    mirror: bool = optional("Only summary jobs that failed because another had, or only the others.")
    cache_result: RestoreName = optional(
        "Only those with a restore that had this result, among those that hit rates are based on."
    )
    cache_step: Text = optional("Only those with such a restore in this step.")
    cache_tool: Text = optional("Only those with such a restore by this tool, as `caches` names it.")
    sampled: bool = optional("Only those whose log is in the sample that hit rates are based on, or only the others.")
    failure_class: Literal[*FAILURE_CLASSES, UNREAD] = optional("The root cause, or `unread` for none.")  # type: ignore[valid-type]
    signature: Text = optional("A failure's signature, as `causes` gives it.")
    has_signature: bool = optional("Only those with a signature, or only the others.")
    ended_since: AwareDatetime = optional("Only those that ended then or later, such as `2026-06-12T11:00:00Z`.")
    ended_until: AwareDatetime = optional("Only those that ended then or earlier.")
    runner: Text = optional("The runner's name.")
    commit: FullHash = optional("The commit's full hash.")
    run_id: GitHubId = optional("GitHub's id of the run.")
    pull_request: PullNumber = optional("The pull request's number.")
    head: Text = optional("Of pull requests whose number is unknown, the `head` that `pulls` gives.")
    ran_as: Text = optional("Of a series, only those that ran under exactly this name.")

    def selection(self) -> Selection:
        return Selection(**{name: getattr(self, name) for name in SelectionParameters.model_fields})


class FixParameter(BaseModel):
    fix: Text = optional("Only those that a fix counts, by its `id` in `fix-first`. Give the same filters as there.")


class MonthParameter(BaseModel):
    month: Annotated[str, Field(json_schema_extra={"pattern": f"^{_MONTH_PATTERN}$"})] = optional(
        "As YYYY-MM, in UTC. By default the last that is over."
    )

    def first_day(self) -> date | None:
        if self.month is None:
            return None
        if not re.fullmatch(_MONTH_PATTERN, self.month.strip()):
            raise BadParameterError("month", "Give a month as YYYY-MM, in the years 2000 to 2999.")
        return date.fromisoformat(f"{self.month.strip()}-01")
