"""Reads a job's log in one streaming pass: cache restores, compiler caches, the GPU and the cause of a failure."""

from ingest.logs.failures import reclassify
from ingest.logs.findings import (
    READER_VERSION,
    CompilerCache,
    Failure,
    HiddenFailure,
    LogFindings,
    Restore,
    StepTimeout,
)
from ingest.logs.inputs import FAILURE_CLASSES, ROOT_CAUSES, CacheRule, FailureRule, LogRules, LogStep, pattern_error
from ingest.logs.reader import read_log
from ingest.logs.text import keepable, mask_secrets, signature_of

__all__ = [
    "FAILURE_CLASSES",
    "READER_VERSION",
    "ROOT_CAUSES",
    "CacheRule",
    "CompilerCache",
    "Failure",
    "FailureRule",
    "HiddenFailure",
    "LogFindings",
    "LogRules",
    "LogStep",
    "Restore",
    "StepTimeout",
    "keepable",
    "mask_secrets",
    "pattern_error",
    "read_log",
    "reclassify",
    "signature_of",
]
