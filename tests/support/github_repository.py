"""What the GitHub stand-in holds for one repository, and how its endpoints show that."""

import base64
import hashlib
import io
import re
import time
import zipfile
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from tests.support.payloads import WORKFLOW

PLAIN_WORKFLOW = "on: push\njobs:\n  test:\n    runs-on: ubuntu-latest\n    steps:\n      - run: pytest\n"


@dataclass
class Answer:
    status: int = 200
    body: object = None
    headers: dict = field(default_factory=dict)


def refusal(status, message="Not Found", **headers):
    return Answer(status, {"message": message}, {name.replace("_", "-"): str(value) for name, value in headers.items()})


def paged(items, query, key=None, total=None):
    size, number = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
    shown = items[(number - 1) * size : number * size]
    headers = {"Link": f'<?page={number + 1}>; rel="next"'} if number * size < len(items) else {}
    return Answer(200, {"total_count": total or len(items), key: shown} if key else shown, headers)


class Metered:
    """The quota of a token, or of an installation."""

    quota = None  # as on GitHub Enterprise Server, until `limit` is called

    def limit(self, requests, seconds=3600):
        """Starts a new window of a quota."""
        self.quota, self._window, self._used, self._resets_at = requests, seconds, 0, 0

    def bill(self, answer):
        if not self.quota:
            return answer
        if time.time() >= self._resets_at:
            self._used, self._resets_at = 0, int(time.time()) + self._window
        if self._used >= self.quota:
            answer = refusal(403, "API rate limit exceeded for user ID 1.")
        elif answer.status != 304:
            self._used += 1
        figures = {"Limit": self.quota, "Remaining": self.quota - self._used, "Reset": self._resets_at}
        answer.headers |= {f"X-RateLimit-{name}": str(value) for name, value in figures.items()}
        return answer


def blob_hash(text):
    return hashlib.sha1(b"blob %d\0%s" % (len(text.encode()), text.encode())).hexdigest()


class HostedRepository:
    def __init__(self, full_name, id_):
        self.full_name, self.id, self.former_names, self.archived = full_name, id_, [], False
        self.private = False  # then an App reads it only through an installation that covers it
        self.runs = {}
        self.jobs = defaultdict(dict)  # by run, then by id
        self.annotations = {}
        self.caches, self.cache_limit_gb = [], 10
        self.pulls = {}  # by number
        self.logs = {}  # by job: the text, or a status such as 410
        self.default_log = "2026-01-01T00:00:00.0000000Z Nothing to see.\n"
        self.files = {WORKFLOW: PLAIN_WORKFLOW}
        self.other_files = {}  # outside .github/workflows
        self.files_at = {}  # by ref, in place of `files`
        # Which runs a filtered list shows. GitHub's comes from a search index that can lag.
        self.indexed = lambda run: True
        self.most_jobs_a_page = 100  # more gives a 502
        self.lost_from_zips = set()  # ids of jobs
        self.zip_filler = "_"  # for what a path cannot hold; the older log service has ""

    def add(self, run, *jobs):
        """Adds a run, or replaces it with its newer state, and likewise its jobs."""
        self.runs[run["id"]] = run
        self.jobs[run["id"]] |= {job["id"]: job for job in jobs}
        return run

    def holds(self, id_):
        """Whether a run or a job has this id."""
        return id_ in self.runs or any(id_ in jobs for jobs in self.jobs.values())

    def jobs_of(self, run_id):
        return list(self.jobs[run_id].values())

    def text_of(self, sha):
        texts = (text for files in (self.files, self.other_files, *self.files_at.values()) for text in files.values())
        return next((text for text in texts if blob_hash(text) == sha), None)

    def rename(self, full_name):
        self.former_names.append(self.full_name)
        self.full_name = full_name

    def describe(self):
        return {
            "id": self.id,
            "full_name": self.full_name,
            "default_branch": "main",
            "archived": self.archived,
            "private": self.private,
            "html_url": f"https://github.example.com/{self.full_name}",
        }

    def answer(self, path, query):
        """A log is answered with its text as bytes, for the caller to put behind a link."""
        for pattern, endpoint in (
            (r"", lambda _: Answer(200, self.describe())),
            (r"/actions/runs", self._run_list),
            (r"/actions/runs/(\d+)", self._run),
            (r"/actions/runs/(\d+)/jobs", self._jobs),
            (r"/actions/runs/(\d+)/attempts/(\d+)/logs", self._zip),
            (r"/actions/jobs/(\d+)/logs", self._log),
            (r"/check-runs/(\d+)/annotations", lambda query, job: paged(self.annotations.get(int(job), []), query)),
            (r"/contents/\.github/workflows", self._listing),
            (r"/contents/(.+)", self._file),
            (r"/actions/caches", lambda query: paged(self.caches, query, "actions_caches")),
            (r"/actions/cache/usage", self._cache_usage),
            (r"/actions/cache/storage-limit", lambda _: Answer(200, {"max_cache_size_gb": self.cache_limit_gb})),
            (r"/pulls", self._pull_list),
            (r"/git/blobs/(\w+)", self._blob),
        ):
            if match := re.fullmatch(pattern, path):
                return endpoint(query, *match.groups())
        return refusal(404)

    def _run_list(self, query):
        runs = sorted(self.runs.values(), key=lambda run: (run["created_at"], run["id"]), reverse=True)
        if "created" not in query:
            return paged(runs, query, "workflow_runs")
        first, last = query["created"].split("..")
        found = [run for run in runs if first <= run["created_at"] <= last and self.indexed(run)]
        return paged(found[:1000], query, "workflow_runs", total=min(len(found), 2500))

    def _pull_list(self, query):
        """As GitHub's: only the open ones, newest first, unless asked otherwise."""
        pulls = [pull for pull in self.pulls.values() if query.get("state", "open") in ("all", pull["state"])]
        order = query.get("sort", "created")
        descending = query.get("direction", "desc" if order == "created" else "asc") == "desc"
        return paged(sorted(pulls, key=lambda pull: pull[f"{order}_at"], reverse=descending), query)

    def _cache_usage(self, _):
        return Answer(200, {"active_caches_size_in_bytes": sum(each["size_in_bytes"] for each in self.caches)})

    def _run(self, _, run):
        return Answer(200, self.runs[int(run)]) if int(run) in self.runs else refusal(404)

    def _jobs(self, query, run):
        if int(run) not in self.runs:
            return refusal(404)
        jobs = self.jobs_of(int(run))
        if query.get("filter") != "all":
            jobs = [job for job in jobs if job["run_attempt"] == self.runs[int(run)]["run_attempt"]]
        answer = paged(jobs, query, "jobs")
        return refusal(502, "Server Error") if len(answer.body["jobs"]) > self.most_jobs_a_page else answer

    def _log(self, _, job):
        log = self.logs.get(int(job), self.default_log)
        return refusal(log) if isinstance(log, int) else Answer(200, log.encode())

    def _zip(self, _, run, attempt):
        """With no ids, in no useful order, and with names that are mangled, cut and numbered."""
        jobs = [job for job in self.jobs_of(int(run)) if job["run_attempt"] == int(attempt) and job["steps"]]
        logs = [(job, self.logs.get(job["id"], self.default_log)) for job in reversed(jobs)]
        if all(isinstance(log, int) for _, log in logs):
            return refusal(logs[0][1] if logs else 404)
        content, seen = io.BytesIO(), Counter()
        with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
            for number, (job, log) in enumerate(logs):
                name = re.sub(r'[/\\:<>|*?"]', self.zip_filler, job["name"])[:90].strip()
                seen[name] += 1
                name += f" ({seen[name] - 1})" * (seen[name] > 1)
                if job["id"] not in self.lost_from_zips and not isinstance(log, int):
                    archive.writestr(f"{2 * number}_{name}.txt", log)
                    archive.writestr(f"{name}/system.txt", "Waiting for a runner to pick up this job...\n")
        return Answer(200, content.getvalue())

    def _listing(self, query):
        files = self.files_at.get(query.get("ref"), self.files)
        entries = [{"type": "file", "path": path, "sha": blob_hash(text)} for path, text in files.items()]
        return Answer(200, entries) if entries else refusal(404)

    def _file(self, _, path):
        if (text := self.other_files.get(path)) is None:
            return refusal(404)
        encoding, content = (
            ("base64", base64.encodebytes(text.encode()).decode()) if len(text) <= 2**20 else ("none", "")
        )
        return Answer(200, {"type": "file", "sha": blob_hash(text), "encoding": encoding, "content": content})

    def _blob(self, _, sha):
        found = self.text_of(sha)
        return refusal(404) if found is None else Answer(200, {"content": base64.b64encode(found.encode()).decode()})
