"""The parameters that only the API takes, and the refusal of unknown ones."""

from difflib import get_close_matches
from typing import Annotated, Any

from django.http import HttpRequest
from pydantic import BaseModel, Field

from ciboard.api.problems import bad_parameters
from ciboard.metrics.parameters import GitHubId, PullNumber, ShortHash, Text, optional
from ciboard.rollups.window import DEFAULT_DAYS

DEFAULT_LIMIT = 100
LARGEST_LIMIT = 1000


# What each placeholder in a route's path stands for.
PLACEHOLDERS: dict[str, Any] = {
    "owner": Annotated[str, Field(description="The repository's owner on GitHub.")],
    "repo": Annotated[str, Field(description="The repository's name.")],
    "id": Annotated[GitHubId, Field(description="GitHub's id of the run or job.")],
    "number": Annotated[PullNumber, Field(description="The pull request's number.")],
    "finding": Annotated[str, Field(pattern="^[0-9a-f]{16}$", description="The finding's `id`.")],
    "sha": Annotated[ShortHash, Field(description="The commit's hash, or a unique prefix of 7 digits or more.")],
}


class LimitParameter(BaseModel):
    limit: int = Field(DEFAULT_LIMIT, ge=1, le=LARGEST_LIMIT, description="The most items on a page of a list.")


class PageParameters(LimitParameter):
    cursor: Text = optional("Where the page begins. Follow `next` rather than setting this.")


class OneJobParameters(BaseModel):
    workflow: Text = Field(description="The path of the job's workflow.")
    job: Text = Field(description="The job's name, as GitHub shows it.")


class MoveParameters(OneJobParameters):
    to: Text = optional("The pool that takes the job. By default, each other pool with GPUs, or without, like it.")


class OneTestParameter(BaseModel):
    test: Text = Field(description="The test's id, as `tests` gives it.")


class DaysParameter(BaseModel):
    days: int = Field(DEFAULT_DAYS, ge=1, le=36_500, description="How many days to cover, up to today, in UTC.")


class HeadParameter(BaseModel):
    head: Text = Field(description="As `pulls` gives it: the branch, after `OWNER/REPO:` for a fork's.")


def refuse_unknown(request: HttpRequest, parameters: type[BaseModel] | None) -> None:
    """A misspelt or repeated filter would otherwise give the figures for another question than was asked."""
    known = list(parameters.model_fields) if parameters else []
    faults = {}
    for name, values in request.GET.lists():
        if name not in known:
            close = get_close_matches(name[:100], known, n=1)
            hint = f"Did you mean `{close[0]}`?" if close else f"This route takes {', '.join(known) or 'none'}."
            faults[name] = f"Unknown parameter. {hint}"
        elif len(values) > 1:
            faults[name] = "Give it only once."
    if faults:
        raise bad_parameters(faults)
