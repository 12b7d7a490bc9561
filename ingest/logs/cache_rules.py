"""The lines that archive caches print. A pattern's group is a key, or for SIZE a number of bytes."""

from enum import Enum, auto
from typing import NamedTuple

from ingest.logs.patterns import PatternSet

ACTIONS_CACHE = "actions/cache"
CCACHE_ACTION = "ccache-action"
GRADLE = "gradle"
GRADLE_PARTS = "gradle-parts"
HOME_MADE = "custom"

# Their keys end in the commit or the time, so a fallback key is the best that they can find.
PREFIX_MATCHERS = frozenset({CCACHE_ACTION, GRADLE})
_ON_GITHUB = frozenset({ACTIONS_CACHE, CCACHE_ACTION, GRADLE, GRADLE_PARTS, "rust-cache", "mise-action"})
KEY_PREFIXES = {
    "setup-python-": "setup-python",
    "node-cache-": "setup-node",
    "setup-go-": "setup-go",
    "setup-java-": "setup-java",
    "setup-uv-": "setup-uv",
    "ccache-": CCACHE_ACTION,
    "sccache-": CCACHE_ACTION,
}


def uses_github_storage(tool: str) -> bool:
    """Of other tools that is not known: many print the same lines for a bucket of their own."""
    return tool.startswith("setup-") or tool in _ON_GITHUB


class Event(Enum):
    # What the toolkit under all these actions prints while a restore is under way.
    FOUND = auto()
    FOUND_FALLBACK = auto()
    NOT_FOUND = auto()
    SIZE = auto()
    UNPACKED = auto()
    ERROR = auto()
    NO_LOOKUP = auto()
    # The action's own last word on a restore.
    RESTORED = auto()
    HIT = auto()
    PARTIAL = auto()
    MISS = auto()
    # A cache in a bucket. After no luck there, the action may go on to other keys or to GitHub's cache.
    IN_BUCKET = auto()
    NOT_IN_BUCKET = auto()
    BUCKET_ERROR = auto()
    # Others.
    ASKING = auto()  # opens a restore whose miss is silent
    FETCHED = auto()  # the action got afresh what it caches, which is all that it shows of a miss
    FOUND_LOCALLY = auto()  # the runner had it, so the cache was not asked
    WARNING = auto()
    SAVED = auto()  # names the key that a restore had asked for
    GRADLE_BEGINS = auto()
    REPORTED = auto()


class Meaning(NamedTuple):
    event: Event
    tool: str | None = None  # where the line alone tells it
    bare: bool = False  # so plain that any program might print it: believed only from an action


_PROBLEM = r"^(?:##\[(?:warning|error)\]|\[warning\]|Warning: )"
_BUCKET_FAILED = r"^(?:##\[warning\])?Restore \w+ cache failed: "
_OBJECT = r"(.+?)(?:[/\\]cache\.t\w+)?$"
_GO_LOG = r"^\d+/\d+/\d+ [\d:]+ "
_GRADLE_HOME_KEY = r"((?:\S*gradle-home-|\S*v\d+-gradle\|).*?)"

CACHE_LINES = PatternSet[Meaning](
    [
        (Meaning(Event.FOUND), r"^Cache hit for: (.+)"),
        (Meaning(Event.FOUND_FALLBACK), r"^Cache hit for restore-key: (.+)"),
        (Meaning(Event.NOT_FOUND), _PROBLEM + r"Cache not found for keys: ([^,]+)"),
        (Meaning(Event.SIZE), r"^Cache Size: ~\d+ MB \((\d{1,15}) B\)"),
        (Meaning(Event.UNPACKED), r"^(?:Cache restored successfully|Lookup only - skipping download)$"),
        (Meaning(Event.NO_LOOKUP), r"^Cache restore skipped: "),
        (Meaning(Event.ERROR, GRADLE), _PROBLEM + rf"Failed to restore {_GRADLE_HOME_KEY}: "),
        (Meaning(Event.ERROR), _PROBLEM + r"(?:Failed to restore|Restore cache failed|Restoring cache failed): "),
        (Meaning(Event.ERROR, GRADLE_PARTS), _PROBLEM + r"Failed to restore (\S+-[0-9a-f]{32}): "),
        # actions/cache and the setup-* actions
        (Meaning(Event.RESTORED), r"^Cache (?:restored|found and can be restored) from key: (.+)"),
        (Meaning(Event.MISS), r"^Cache not found for input keys: (.+?)(?:, |\.?$)"),
        (Meaning(Event.MISS), r"^##\[error\]Failed to restore cache entry\. Exiting .* Input key: (.+)"),
        (Meaning(Event.MISS, "setup-python"), r"^(?:pip|pipenv|poetry) cache is not found$"),
        (Meaning(Event.MISS, "setup-node"), r"^(?:npm|yarn|pnpm) cache is not found$"),
        (Meaning(Event.MISS, "setup-java"), r"^(?:maven|gradle|sbt) cache is not found$"),
        (Meaning(Event.MISS, bare=True), r"^(?:\w+ c|C)ache is not found$"),
        # Other actions
        (Meaning(Event.RESTORED, "setup-uv"), r"^(?:\w+ )?cache restored from GitHub Actions cache with key: (.+)"),
        (Meaning(Event.MISS, "setup-uv"), r"^No GitHub Actions cache found for key: (.+)"),
        (Meaning(Event.HIT, "rust-cache"), r'^(?:Restored from|Found) cache key "(.+)" full match: true\.'),
        (Meaning(Event.PARTIAL, "rust-cache"), r'^(?:Restored from|Found) cache key "(.+)" full match: false\.'),
        (Meaning(Event.PARTIAL, CCACHE_ACTION), r'^Restored from cache key "(.+\d{4}-\d\d-\d\dT[\d:.]+Z)"\.$'),
        (Meaning(Event.RESTORED), r'^Restored from cache key "(.+)"\.$'),
        (Meaning(Event.MISS, bare=True), r"^(?:No cache found\.?|Cache miss)$"),
        (Meaning(Event.RESTORED), r"^Restored cache with key `(.+)`"),
        (Meaning(Event.RESTORED, "mise-action"), r"^mise cache restored from key: (.+)"),
        (Meaning(Event.MISS, "mise-action"), r"^mise cache not found for (.+)"),
        (Meaning(Event.RESTORED), r"^Restored (\S+) from GitHub Actions cache$"),
        (Meaning(Event.RESTORED), r"^Restored cache for golangci-lint from key '(.+)'"),
        (Meaning(Event.ASKING, "setup-ruby"), r"^Cache key: (setup-ruby-.+)"),
        (Meaning(Event.RESTORED, "setup-ruby"), r"^Found cache for key: (setup-ruby-.+)"),
        (Meaning(Event.FOUND_LOCALLY), r"^Restored from hosted tool cache "),
        (Meaning(Event.FETCHED), r"^(?:Image cached to |Downloading https://github\.com/docker/\w+/releases/)"),
        # Buckets: tespkg/actions-cache and its forks
        (Meaning(Event.IN_BUCKET), r"^(?:Cache Hit\. )?Downloading cache from \w+ to .*, object: " + _OBJECT),
        (Meaning(Event.RESTORED), r"^Cache Hit\. NOT Downloading cache from .*, object: " + _OBJECT),
        (Meaning(Event.SIZE), r"^Cache Size: [\w. ]*\((\d{1,15}) bytes\)"),
        (Meaning(Event.RESTORED, bare=True), r"^(?:Cache restored from \w+|Fallback cache restored) successfully$"),
        (Meaning(Event.NOT_IN_BUCKET), rf"{_BUCKET_FAILED}(?:Cache item not found|The specified key does not exist)"),
        (Meaning(Event.BUCKET_ERROR), _BUCKET_FAILED),
        (Meaning(Event.MISS), r"^(?:Fallback cache restore failed$|Cache Miss or cache size is 0\. NOT Downloading)"),
        # itchyny/s3-cache-action, leroy-merlin-br/action-s3-cache, danySam/gcs-cache, MansaGroup/gcs-cache-action
        (Meaning(Event.NOT_IN_BUCKET), r"^Cache not found in S3 with key (.+)\.$"),
        (Meaning(Event.RESTORED), r"^Cache restored from S3 with key ([^,]+), \d+ bytes\.$"),
        (Meaning(Event.RESTORED), r"^Cache found in S3 with key ([^,]+)(?:, restore key .+)?\.$"),
        (Meaning(Event.HIT), _GO_LOG + r"Cache downloaded successfully, containing \d+ bytes"),
        (Meaning(Event.MISS), _GO_LOG + r"No caches found for the following key: (.+)"),
        (Meaning(Event.BUCKET_ERROR), _PROBLEM + r"Failed to restore from GCS: "),
        (Meaning(Event.FOUND), r"^\S+ Found exact match from cache for key '(.+)'\.$"),
        (Meaning(Event.FOUND_FALLBACK), r"^\S+ Found match from cache for restore key '(.+)'\.$"),
        (Meaning(Event.RESTORED, bare=True), r"^✅ Successfully restored cache\.$"),
        (Meaning(Event.MISS), r"^😢 No cache candidate found"),
        # Gradle
        (Meaning(Event.GRADLE_BEGINS), r"^##\[group\]Restore Gradle state from cache"),
        (Meaning(Event.RESTORED, GRADLE), r"^Restored Gradle User Home from cache key: (.+)"),
        (Meaning(Event.RESTORED, GRADLE), rf"^Restored cache entry with key {_GRADLE_HOME_KEY} to "),
        (Meaning(Event.MISS, GRADLE), r"^Gradle User Home cache not found\."),
        (Meaning(Event.HIT, GRADLE_PARTS), r"^Restored (?:cache entry|[\w-]+) with key (\S+) to "),
        (Meaning(Event.MISS, GRADLE_PARTS), r"^Did not restore [\w-]+ with key (\S+) to "),
        (Meaning(Event.SAVED, GRADLE), r"^Caching Gradle User Home with cache key: (.+)"),
        (Meaning(Event.SAVED, GRADLE), rf"^ +Requested Key : {_GRADLE_HOME_KEY}$"),
        (Meaning(Event.SAVED, GRADLE), rf"^Saved cache entry with key {_GRADLE_HOME_KEY} from "),
        # Saves
        (Meaning(Event.SAVED), r"^(?:\w+ )?[Cc]ache saved with (?:the )?key: (.+)"),
        (Meaning(Event.SAVED), r'^Save cache using key "(.+)"\.'),
        (Meaning(Event.SAVED), r"Unable to reserve cache with key (.+?), another job"),
        (Meaning(Event.WARNING, bare=True), r"^\[warning\](.*)"),
        (Meaning(Event.REPORTED, HOME_MADE), r"^\s*Cache hit: (true|false)\s*$"),
    ]
)

ECHO_LINES = PatternSet[str](
    [
        ("key", r"^  key: (.+)"),
        ("report", r"Cache hit: (true|false)"),
        ("silent miss", r"^  cache-(?:binary|image): true$"),  # Docker's setup actions
    ]
)
