"""The one pass over a log."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ingest.logs.alignment import assign_steps, step_at
from ingest.logs.cache_rules import CACHE_LINES, ECHO_LINES
from ingest.logs.caches import CacheReader
from ingest.logs.counters import COUNTER_LINES, CounterReader
from ingest.logs.evidence import EVIDENCE_PATTERNS, Evidence, Verdict
from ingest.logs.failures import culprit, failure_of, hidden_failures
from ingest.logs.findings import LogFindings
from ingest.logs.gpus import GPU_LINES, GpuReader
from ingest.logs.inputs import LogRules, LogStep
from ingest.logs.lines import Scanner
from ingest.logs.patterns import PatternSet, line_finder
from ingest.logs.sections import MARKERS, Sections, echo_under
from ingest.logs.slow_tests import DURATION_LINES, SlowTestReader

MAX_SECTIONS = 1000

# One look at a line tells which readers want it.
_WANTED = PatternSet[object](
    (table, pattern)
    for table in (MARKERS, CACHE_LINES, ECHO_LINES, COUNTER_LINES, GPU_LINES, DURATION_LINES)
    for pattern in table.patterns
)
_NO_RULES = LogRules()


@dataclass(frozen=True, slots=True)
class Reading:
    """The findings, and what lies behind them."""

    findings: LogFindings
    fatal: Verdict | None
    verdicts: list[Verdict]
    gpu_line_number: int | None


def read_log(
    chunks: Iterable[bytes], steps: Sequence[LogStep] = (), *, failed: bool = False, rules: LogRules = _NO_RULES
) -> LogFindings:
    """Reads a job's log in bounded memory. `failed` says that the job did not succeed, so a cause is sought."""
    return read_through(chunks, steps, rules, failed=failed, numbered=False).findings


def read_through(
    chunks: Iterable[bytes], steps: Sequence[LogStep], rules: LogRules, *, failed: bool, numbered: bool
) -> Reading:
    failure_rules = rules.failures if failed else ()
    stopped = any(step.conclusion in ("cancelled", None) for step in steps)
    sections, counters, gpus, times = Sections(), CounterReader(), GpuReader(), SlowTestReader()
    caches = CacheReader(rules.caches, sections.current)
    evidence = Evidence(sections.current, b"", failure_rules, classify=failed, stopped=stopped)
    verdicts: list[Verdict] = []

    finders = [line_finder(_WANTED.patterns + EVIDENCE_PATTERNS if failed else _WANTED.patterns)]
    if user_patterns := caches.user_patterns + tuple(rule.pattern for rule in failure_rules):
        finders.append(line_finder(user_patterns, unicode=True))
    scanner = Scanner(chunks, finders, numbered=numbered)
    for line in scanner:
        wanted = _WANTED.meanings_of(line.text)
        if MARKERS in wanted and sections.read(line):
            verdicts.append(evidence.conclude(line.offset))
            if len(verdicts) >= MAX_SECTIONS:
                del verdicts[MAX_SECTIONS // 2]  # set-up is at the start, and the failure near the end
            evidence = Evidence(sections.current, echo_under(line), failure_rules, classify=failed, stopped=stopped)
            caches.begin(sections.current)
            counters.begin(sections.current, line)
        if GPU_LINES in wanted:
            gpus.read(line, echo=sections.in_echo)
        if sections.in_echo:
            caches.read_echo(line.text)
            continue
        if CACHE_LINES in wanted or rules.caches:
            caches.read(line.text, line.number)
        if COUNTER_LINES in wanted:
            counters.read(line)
        if DURATION_LINES in wanted:
            times.read(line.text)
        evidence.read(line)
    sections.close(scanner.end)
    verdicts.append(evidence.conclude(scanner.end.offset))

    assign_steps([verdict.section for verdict in verdicts], steps)
    for verdict in verdicts:
        clue = verdict.error or verdict.clue
        verdict.step = step_at(clue.time if clue else None, verdict.section, steps)
    fatal = culprit(verdicts, steps) if failed else None
    findings = LogFindings(
        restores=caches.restores(),
        counters=counters.counters(scanner.end),
        failure=failure_of(fatal, steps) if fatal else None,
        hidden_failures=hidden_failures(verdicts, steps, fatal),
        gpu=gpus.gpu(),
        step_timeout=fatal.timeout if fatal else None,
        silent_seconds=fatal.silent_seconds if fatal else None,
        size=scanner.size,
        slow_tests=times.slow_tests(),
    )
    return Reading(findings, fatal, verdicts, gpus.line_number)
