"""The candidate fixes of each kind: their wording, and the executions whose hours they would save."""

from collections import defaultdict
from functools import partial

import numpy as np

from ciboard.findings.fix_first import advice
from ciboard.findings.fix_first.ledger import Candidate, Charge, Ledger
from ciboard.findings.flaky_tests import claimed_by_tests
from ciboard.metrics.caches.costs import cache_costs, cache_drops, hours_lost_to_misses
from ciboard.metrics.caches.reasons import miss_reasons
from ciboard.metrics.durations.regressions import hours_added_by_slowdowns, regressions
from ciboard.metrics.executions.commits import commits_of
from ciboard.metrics.failures.causes import INFRASTRUCTURE_CLASSES, USUAL_DAYS, failure_causes
from ciboard.metrics.failures.health import health
from ciboard.metrics.flakiness.lookalikes import infrastructure_flakes
from ciboard.metrics.flakiness.ranking import costliest_flakes
from ciboard.metrics.runners.suspects import excess_failure_hours, suspects
from ciboard.metrics.testcases.owners import owners_of
from ciboard.metrics.timeouts.advice import hours_saved_by_limit, timeout_advice
from ciboard.metrics.timeouts.patching import limit_patch
from ciboard.metrics.timeouts.wording import remedy_for
from ciboard.metrics.usage.hours import SetupStep, setup_steps
from ciboard.rollups.blocks.layout import Column
from ciboard.rollups.codes import CLASS_NAMES, Outcome
from ciboard.rollups.series.names import shape
from ciboard.rollups.spans import at_least
from ciboard.rollups.window import JobName
from ciboard.stats.groups import Groups
from ciboard.stats.tallies import distinct
from ciboard.text import formats
from ciboard.text.names import shorten, shorten_all
from ciboard.text.untrusted import one_line
from ingest.base.clock import DAY

# The most candidates of one kind. The metrics list the costliest first.
_MOST = 200
_LEAST_REPEATS = 3
_LEAST_PREPARATION_SECONDS = 120
_LEAST_PREPARATION_SHARE = 0.2


def sick_runners(ledger: Ledger) -> list[Charge]:
    sick = [row for row in suspects(ledger.window) if ledger.is_recent(row.last_seen_at)]
    if not sick:
        return []
    failed = np.isin(ledger.executions["outcome"], (Outcome.FAILURE, Outcome.TIMEOUT))
    ids, names = _ids(ledger, "runner", failed), shorten_all(row.runner for row in sick)
    candidates = {
        ids[row.runner]: Candidate(
            "sick_runner",
            (f"Runner {names[row.runner]} fails far more often than other runners", ""),
            f"Take it out of the pool. {advice.FOR_CLASS.get(row.main_cause, '')}".strip(),
            f"{formats.rate(row.failures, row.executions)} of its executions failed, where other runners would "
            f"fail about {row.expected_failures or 0:.1f}.",
            ledger.page("executions", runner=row.runner, failed=True),
            runner=row.runner,
            subject=row.runner,
            since=row.since,
        )
        for row in sick
    }
    table, hours = ledger.executions, excess_failure_hours(ledger.window).copy()
    # If the logs show a fault of the machine, charge exactly the failures with that fault.
    for row in sick:
        if row.main_cause in INFRASTRUCTURE_CLASSES:
            here = table["runner"] == ids[row.runner]
            faulty = table["failure_class"] == CLASS_NAMES.index(row.main_cause)
            failed[here], hours[here] = faulty[here], table.gpu_hours()[here]
    return ledger.charge(candidates, ledger.executions["runner"], failed, hours)


def time_limits(ledger: Ledger) -> list[Charge]:
    table, limits = ledger.executions, {}
    lower: dict[int, Candidate] = {}
    other: dict[int, Candidate] = {}
    for row in timeout_advice(ledger.window)[:_MOST]:
        if not row.timeouts or (title := advice.limit_title(row)) is None:
            continue
        job = JobName(row.workflow, row.job)
        page = ledger.page("timeouts", workflow=row.workflow, job=row.job)
        remedy = remedy_for(row)
        evidence = row.sentence.removesuffix(remedy).strip()
        candidate = Candidate(
            "time_limit",
            title,
            remedy or advice.FOR_TIMEOUT,
            evidence,
            page,
            job,
            row.step,
            subject="hung" if row.kind == "hung" else "",
            patch=partial(limit_patch, ledger.window, row),
        )
        (lower if row.backtest else other)[ledger.job_ids[job]] = candidate
        limits[ledger.job_ids[job]] = row.limit_minutes or 0
    if not limits:
        return []
    # Breaches of a limit that has since been raised are not counted.
    current = table["step_breach"] | (table["breach"] & ~(table["limit"] < ledger.by_job(limits) - 0.001))
    charges = ledger.charge(other, ledger.executions["job"], current)
    if lower:
        charges += ledger.charge(
            lower, ledger.executions["job"], table["outcome"] == Outcome.TIMEOUT, hours_saved_by_limit(ledger.window)
        )
    return charges


def red_default_branch(ledger: Ledger) -> list[Charge]:
    """One red run may be a flake; two in a row are a break."""
    candidates = {}
    for row in health(ledger.window)[:_MOST]:
        if row.streak > 1 and not row.mirror:
            job, where = JobName(row.workflow, row.job), f' in "{one_line(row.step)}"' if row.step else ""
            candidates[ledger.job_ids[job]] = Candidate(
                "red_default_branch",
                ("", " is red on the default branch"),
                advice.for_break(row, commits_of(ledger.window)),
                f"It has failed{where} in {row.streak:,} runs in a row"
                + (f": {row.signature}" if row.signature else "."),
                ledger.page("execution", row.execution_id),
                job,
                row.step,
                since=row.since,
            )
    if not candidates:
        return []
    table = ledger.executions
    began = ledger.by_job({id_: each.since.timestamp() for id_, each in candidates.items() if each.since})
    return ledger.charge(
        candidates, ledger.executions["job"], table["on_default_branch"] & table["red"] & (table.ends() >= began)
    )


def lost_runners(ledger: Ledger) -> list[Charge]:
    table = ledger.executions
    lost = (table["failure_class"] == CLASS_NAMES.index("runner_lost")) & table["retry_passed"]
    ids = _ids(ledger, "pool", lost)
    candidates = {
        ids[row.pool]: Candidate(
            "lost_runners",
            (f"Pool {shorten(row.pool, ids)} loses runners in the middle of jobs", ""),
            advice.FOR_CLASS["runner_lost"],
            f"{formats.plural(row.lost_runners, 'job')} lost their runner, and {row.flakes:,} passed when re-run.",
            ledger.page("executions", pool=row.pool, failure_class="runner_lost"),
            subject=row.pool,
            pool=row.pool,
        )
        for row in infrastructure_flakes(ledger.window)
        if row.flakes > 1 and ledger.is_recent(row.last_flake_at)
    }
    return ledger.charge(candidates, ledger.executions["pool"], lost)


def flaky_tests(ledger: Ledger) -> list[Charge]:
    table, claims = ledger.executions, claimed_by_tests(ledger.window)
    if not claims.any():
        return []
    tests = Groups(claims[claims > 0])
    texts, jobs = ledger.window.texts(tests.keys), distinct(tests, table["job"][claims > 0])
    owners, names = owners_of(ledger.window.repository, texts.values()), shorten_all(texts.values(), 120)
    candidates = {
        id_: Candidate(
            "flaky_test",
            (advice.flaky_test_title(names[texts[id_]]), ""),
            advice.for_flaky_test(owners[texts[id_]]),
            f"It failed in {formats.plural(count, 'execution')} of {formats.plural(in_jobs, 'job')} that later passed "
            "on the same code.",
            ledger.page("test", test=texts[id_]),
            subject=texts[id_],
        )
        for id_, count, in_jobs in zip(tests.keys, tests.count(), jobs, strict=True)
    }
    return ledger.charge(candidates, claims, claims > 0)


def flaky_steps(ledger: Ledger) -> list[Charge]:
    table = ledger.executions
    # A timeout that passed on a re-run is a hang or a tight limit, which `time_limits` reports.
    flaked = table["flake"] & ~table["mirror"] & (table["outcome"] != Outcome.TIMEOUT)
    rows = costliest_flakes(ledger.window, _MOST)
    newest = table.where(np.isin(table["id"], [row.failed_execution_id for row in rows]))
    ids = {name: id_ for id_, name in ledger.window.step_names(newest["failed_step"].tolist()).items()}
    candidates = {
        ids[name]: Candidate(
            "flaky_step",
            (f'"{shorten(row.step, (each.step for each in rows))}" is flaky in ', ""),
            advice.for_flake(row),
            f"It flaked in {formats.rate(row.flakes, row.executions)} of its executions"
            + (f": {row.signature}" if row.signature else "."),
            ledger.page("step", workflow=row.workflow, job=row.job, step=row.step),
            JobName(row.workflow, row.job),
            row.step,
            subject=shape(row.step),
        )
        for row in rows
        if not row.is_quiet and (name := (row.workflow, row.job, row.step)) in ids
        if row.flakes > 1 or ledger.is_recent(row.last_flake_at)
    }
    return ledger.charge(candidates, ledger.executions["failed_step"], flaked)


def infrastructure(ledger: Ledger) -> list[Charge]:
    """Failures that keep coming back. An outage that has passed needs no fix."""
    table = ledger.executions
    classes = [name for name in INFRASTRUCTURE_CLASSES if name != "runner_lost"]
    failed = np.isin(table["failure_class"], [CLASS_NAMES.index(name) for name in classes]) & ~table["mirror"]
    if not failed.any():
        return []
    ids, candidates, over = _ids(ledger, "signature", failed), {}, []
    # In a few days alone, an outage does not stand out from the rest.
    bursts = {row.signature: row.burst for row in failure_causes(at_least(ledger.window, USUAL_DAYS))}
    for row in failure_causes(ledger.window)[:_MOST]:
        if not row.signature or row.failure_class not in classes or row.commits < _LEAST_REPEATS:
            continue
        candidates[ids[row.signature]] = candidate = Candidate(
            "infrastructure",
            (f"Jobs keep failing with: {row.signature}", ""),
            advice.FOR_CLASS[row.failure_class],
            f"{formats.plural(row.failures, 'failure')} in {formats.plural(row.jobs, 'job')}, on "
            f"{formats.plural(row.commits, 'commit')}.",
            ledger.page("executions", signature=row.signature),
            subject=row.signature,
        )
        burst = bursts.get(row.signature)
        passed_outage = burst is not None and burst.ended_at.timestamp() < ledger.end - DAY
        if passed_outage or not ledger.is_recent(row.last_seen_at):
            over.append(candidate)
    # Charge causes that have ended too, or their failures would be listed as flaky steps.
    charges = ledger.charge(candidates, ledger.executions["signature"], failed)
    return [charge for charge in charges if charge.executions >= _LEAST_REPEATS and charge.candidate not in over]


def slowdowns(ledger: Ledger) -> list[Charge]:
    candidates: dict[int, Candidate] = {}
    for row in sorted(regressions(ledger.window), key=lambda row: row.started_at):
        job, where = JobName(row.workflow, row.job), f' in "{one_line(row.step)}"' if row.step else ""
        # A job's later slowdowns are charged with its first.
        candidates.setdefault(
            ledger.window.series_called(job).job or ledger.job_ids[job],
            Candidate(
                "slowdown",
                ("", f" got slower{where}"),
                advice.for_slowdown(row, commits_of(ledger.window)),
                f"{advice.median_of(row)} rose from {formats.duration(row.before_seconds)} to "
                f"{formats.duration(row.after_seconds)} on {row.day}.",
                ledger.page("job", workflow=row.workflow, job=row.job),
                job,
                row.step,
                since=row.started_at,
            ),
        )
    if not candidates:
        return []
    hours, jobs = hours_added_by_slowdowns(ledger.window)
    return ledger.charge(candidates, jobs, hours > 0, hours)


def cache_misses(ledger: Ledger) -> list[Charge]:
    costly = [row for row in cache_costs(ledger.window)[:_MOST] if row.gpu_hours_lost]
    if not costly:
        return []
    drops = {(row.workflow, row.job, row.step, row.tool): row for row in cache_drops(ledger.window)}
    reasons = {(row.workflow, row.job, row.step, row.tool): row for row in reversed(miss_reasons(ledger.window))}
    candidates = {}
    for row in reversed(costly):
        job, cache = JobName(row.workflow, row.job), (row.workflow, row.job, row.step, row.tool)
        drop = drops.get(cache)
        evidence = (
            f"A miss costs {formats.duration(row.miss_cost_seconds)}, and it missed {row.missed_executions:,} times."
        )
        if drop:
            rates = f"from {formats.percent(drop.rate_before)} to {formats.percent(drop.rate_after)}"
            evidence += f" Its {drop.measure.replace('_', ' ')} fell {rates} on {drop.since.date()}."
        candidates[ledger.job_ids[job]] = Candidate(
            "cache_misses",
            (f'The cache "{one_line(row.step or row.tool)}" misses in ', ""),
            advice.for_cache(reasons.get(cache), drop),
            evidence,
            ledger.page("caches", workflow=row.workflow, job=row.job),
            job,
            row.step,
            at_most=True,
            subject=shape(row.step or row.tool),
        )
    hours = hours_lost_to_misses(ledger.window)
    return ledger.charge(candidates, ledger.executions["job"], hours > 0, hours)


def preparation(ledger: Ledger) -> list[Charge]:
    """Long set-up and build steps, during which the GPUs are held and idle."""
    long_steps: dict[JobName, list[SetupStep]] = defaultdict(list)
    for row in setup_steps(ledger.window):
        if row.mean_seconds >= _LEAST_PREPARATION_SECONDS:
            long_steps[JobName(row.workflow, row.job)].append(row)
    table, candidates, parts = ledger.executions, {}, {}
    prepared = (
        np.minimum(table["setup_seconds"] + table["build_seconds"], table["duration"].clip(0)) * table["gpus"] / 3600
    )
    totals = dict(zip(ledger.jobs.keys, ledger.jobs.sum(prepared), strict=True))
    for job, steps in long_steps.items():
        share, id_ = sum(step.share_of_job or 0 for step in steps), ledger.job_ids[job]
        if share >= _LEAST_PREPARATION_SHARE and totals[id_]:
            parts[id_] = min(sum(step.gpu_hours for step in steps) / totals[id_], 1)
            names = shorten_all(step.step for step in steps[:3])
            listed = ", ".join(f'"{names[step.step]}" ({formats.duration(step.mean_seconds)})' for step in steps[:3])
            candidates[id_] = Candidate(
                "preparation",
                ("", " holds its GPUs while it " + ("builds" if steps[0].kind == "build" else "sets up")),
                advice.FOR_BUILD if steps[0].kind == "build" else advice.FOR_SETUP,
                f"{formats.percent(min(share, 1))} of its GPU time is spent on {listed}.",
                ledger.page("usage", workflow=job.workflow, job=job.job),
                job,
                steps[0].step,
                subject=steps[0].kind,
                at_most=True,
            )
    # A cache miss or a slowdown may have lengthened these very steps, so subtract the hours already charged.
    hours = prepared * ledger.by_job(parts) - (table.gpu_hours() - ledger.left)
    return ledger.charge(candidates, ledger.executions["job"], hours > 0, hours)


def _ids(ledger: Ledger, column: str, where: Column) -> dict[str, int]:
    texts = ledger.window.texts(np.unique(ledger.executions[column][where]).tolist())
    return {text: id_ for id_, text in texts.items()}
