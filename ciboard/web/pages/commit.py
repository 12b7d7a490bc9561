"""One commit: its runs, and whose fault their failures are."""

from django.http import HttpResponse

from ciboard.metrics.executions.commit_runs import CommitRun, commit_runs
from ciboard.metrics.executions.commits import commits_of
from ciboard.metrics.failures.verdicts import Verdict, commit_verdict
from ciboard.text import formats
from ciboard.text.untrusted import one_line
from ciboard.web.pages.parts.badges import Badge, status_badge
from ciboard.web.pages.parts.filters import workflow_label
from ciboard.web.pages.parts.frame import Page, repository_page
from ciboard.web.pages.parts.verdict import failures_context, not_here, verdict_sentences
from ciboard.web.tables import Column, HtmlTable
from ingest.store.default_branch import runs_on_tip


@repository_page("commit", "Commit", filters=(), needs_executions=False)
def show(page: Page, sha: str) -> HttpResponse:
    runs = commit_runs(page.repository, sha)
    if not runs or (verdict := commit_verdict(page.repository, sha)) is None:
        return not_here(page, f"run of commit {sha[:64]}")
    commit = commits_of(page.window)[verdict.commit]
    name = f"Commit {commit.sha[:7]}"
    return page.render(
        "pages/commit.html",
        heading=one_line(commit.title or name, 200),
        above=" · ".join(filter(None, [commit.title and name, f"{commit.at:%d %b %Y %H:%M} UTC" if commit.at else ""])),
        answer=_answer(verdict, runs),
        action="Open on GitHub",
        action_url=page.github_commit_url(verdict.commit),
        compare_url=page.link("compare", commit=verdict.commit, days=7) if _is_on_default_branch(page, runs) else "",
        runs=HtmlTable("runs", _columns(page), runs, page.request, title="Runs"),
        **failures_context(page, verdict),
    )


def _is_on_default_branch(page: Page, runs: list[CommitRun]) -> bool:
    return runs_on_tip(page.repository).filter(commit=runs[0].commit).exists()


def _answer(verdict: Verdict, runs: list[CommitRun]) -> str:
    if verdict.verdict:
        return f"This commit is red. {verdict_sentences(verdict)}"
    state = "No job has failed so far" if verdict.pending else "No job is failing"
    return f"{state} at this commit, which has {formats.plural(len(runs), 'run')}."


def _columns(page: Page) -> list[Column[CommitRun]]:
    def badge(run: CommitRun) -> Badge:
        return status_badge(run.status, run.conclusion)

    return [
        Column("workflow", "Workflow", format=workflow_label, link=lambda run: page.run_url(run.id)),
        Column("conclusion", "Result", text=lambda run: badge(run).text, badge=lambda run: badge(run).tone),
        Column("event", "Event"),
        Column("branch", "Branch", note=lambda run: run.fork and f"in {run.fork}"),
        Column("attempts", "Attempts", numeric=True),
        Column("created_at", "Created"),
        Column("id", "id", hidden=True),
    ]
