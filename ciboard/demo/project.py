"""The scenario, part two: the made-up project's runner pools and workflows."""

from ciboard.demo import incidents
from ciboard.demo.blueprint import Cache, Job, Pool, Shift, Step, Workflow

HOSTED = Pool(("ubuntu-latest",))
A10G = Pool(("self-hosted", "linux", "gpu-a10g"), "a10g", 3, ("NVIDIA A10G",))
A100 = Pool(("self-hosted", "linux", "a100-4gpu"), "a100", 2, ("NVIDIA A100-SXM4-80GB",) * 4)
H100 = Pool(("self-hosted", "linux", "h100-8gpu"), "h100", 1, ("NVIDIA H100 80GB HBM3",) * 8)
LAB = Pool(("self-hosted", "linux", "lab"), "lab", 1, ("NVIDIA L4",))
L40S = Pool(("k8s-l40s-2gpu",), "k8s-l40s-2gpu", 2, ("NVIDIA L40S",) * 2, one_off=True, seconds_between_jobs=40)
RETIRED = Pool(("self-hosted", "linux", "gpu-v100"), size=0)

_CHECKOUT = Step(None, 7, uses="actions/checkout@v4", output=(f"Syncing repository: {incidents.REPOSITORY}",))
_SHOW_GPUS = Step(None, 3, run="nvidia-smi", report="nvidia-smi")
_PYTHON = Step(
    "Set up Python",
    14,
    uses="actions/setup-python@v5",
    inputs={"python-version": "3.12", "cache": "pip"},
    cache=Cache("setup-python-Linux-x64-pip", 412, (93, 0, 7)),
)
_MATRIX_PYTHON = Step(
    _PYTHON.name,
    _PYTHON.seconds,
    uses=_PYTHON.uses,
    inputs={**_PYTHON.inputs, "python-version": "{leg}"},
    cache=_PYTHON.cache,
)
_RUFF = Step("Ruff", 9, run="ruff check .", output=("All checks passed!",), bugs=(incidents.LINT_BUG,))
_TEST_PROGRESS = (
    "============================= test session starts ==============================",
    *(f"{'.' * 36} [{percent:3}%]" for percent in (17, 33, 50, 67, 83, 100)),
    "======================== 212 passed, 6 skipped ========================",
)
_TIMED_TEST_PROGRESS = (
    *_TEST_PROGRESS[:-1],
    "============================= slowest 3 durations ==============================",
    "412.37s call     tests/distributed/test_resume.py::test_resharding",
    "188.02s call     tests/distributed/test_collectives.py::test_all_reduce_large",
    "64.55s setup    tests/distributed/test_resume.py::test_same_world_size",
    _TEST_PROGRESS[-1],
)
_TRAINING_PROGRESS = tuple(f"step {200 * n}/4000 | loss {1.1 + 2.4 / n**0.5:.3f}" for n in range(1, 21))


def _install(seconds: int, miss_seconds: int = 0) -> Step:
    return Step(
        "Install dependencies",
        seconds,
        run="pip install -e '.[test]'",
        output=("Collecting torch", "Successfully installed gpu-trainer-0.9.0"),
        miss_seconds=miss_seconds,
        downloads=True,
    )


LINT = Job(
    "lint",
    HOSTED,
    (_CHECKOUT, _PYTHON, _RUFF),
    limit_minutes=10,
)
UNIT = Job(
    "unit",
    HOSTED,
    (
        _CHECKOUT,
        _MATRIX_PYTHON,
        _install(48, miss_seconds=85),
        Step(
            "Run unit tests",
            290,
            run="pytest tests/unit --cov",
            output=_TEST_PROGRESS,
            spread=0.08,
            faults=(incidents.FIXED_FLAKE,),
            bugs=(incidents.UNIT_BUG,),
        ),
        Step(
            "Upload coverage",
            6,
            run="python tools/upload_coverage.py",
            continue_on_error=True,
            faults=(incidents.COVERAGE_REFUSED,),
        ),
    ),
    axis="python",
    legs=("3.11", "3.12"),
    limit_minutes=20,
)
ALL_GREEN = Job(
    "all-green",
    HOSTED,
    (Step("Check required jobs", 1, run="test ${{ contains(needs.*.result, 'failure') }} = false"),),
    needs=(LINT.key, UNIT.key),
    limit_minutes=5,
    summary=True,
)
BUILD = Job(
    "build-kernels",
    HOSTED,
    (
        _CHECKOUT,
        Step(
            "Compile kernels",
            210,
            run="python -m build --wheel && ccache --show-stats",
            output=("[1/412] Building CUDA object attention.cu.o", "[412/412] Linking shared module _kernels.so"),
            report="ccache",
            spread=0.07,
            bugs=(incidents.BUILD_BUG,),
            shift=Shift(incidents.KERNELS_SPLIT, 0.55),
        ),
        Step("Upload wheel", 16, uses="actions/upload-artifact@v4", inputs={"name": "wheel", "path": "dist"}),
    ),
    limit_minutes=45,
)
GPU_TESTS = Job(
    "gpu-tests",
    A10G,
    (
        _CHECKOUT,
        _SHOW_GPUS,
        _install(70),
        Step(
            "Restore model weights",
            34,
            uses="actions/cache@v4",
            inputs={"path": "~/.cache/models"},
            cache=Cache("models-Linux", 3120, (88, 8, 4), (incidents.CACHE_KEY_WIDENED, (46, 24, 30))),
        ),
        Step("Download model weights", 8, run="python tools/fetch_models.py", miss_seconds=380),
        Step("Warm up the GPU", 22, run="python tools/warm_up.py", faults=(incidents.SICK_RUNNER,)),
        Step(
            "Run GPU tests",
            590,
            run="pytest tests/{leg}",
            output=_TEST_PROGRESS,
            spread=0.05,
            faults=(incidents.BREAKAGE, incidents.OLD_FLAKE, incidents.NEW_FLAKE),
            bugs=(incidents.MEMORY_BUG,),
        ),
    ),
    needs=(BUILD.key,),
    axis="suite",
    legs=("ops", "models", "optim"),
    fail_fast=False,
    limit_minutes=120,
)
DISTRIBUTED = Job(
    "distributed",
    A100,
    (
        _CHECKOUT,
        _SHOW_GPUS,
        _install(150),
        Step(
            "Run distributed tests",
            1980,
            run="torchrun --nproc-per-node 4 -m pytest tests/distributed -k {leg} --durations 3",
            output=_TIMED_TEST_PROGRESS,
            spread=0.05,
            faults=(incidents.HANG, incidents.NCCL_FLAKE, incidents.LOST_RUNNER),
            bugs=(incidents.SHARDING_BUG,),
            shift=Shift(incidents.GRADIENTS_CHECKED, 1.42, leg="fsdp"),
        ),
    ),
    needs=(BUILD.key,),
    axis="strategy",
    legs=("fsdp", "tensor-parallel"),
)
FINE_TUNE = Job(
    "fine-tune",
    H100,
    (
        _CHECKOUT,
        _SHOW_GPUS,
        _install(110),
        Step(
            "Train for 4,000 steps",
            2270,
            run="torchrun --nproc-per-node 8 -m trainer configs/sft.yaml",
            output=_TRAINING_PROGRESS,
            spread=0.018,
            drift=((0, 1.19), (9, 1.15), (14, 1.13), (30, 1.0)),
        ),
    ),
    limit_minutes=45,
    raised_limit=(incidents.LIMIT_RAISED, 50),
)
SERVE = Job(
    "serve",
    LAB,
    (
        _CHECKOUT,
        _SHOW_GPUS,
        _install(95),
        Step(
            "Start the server",
            75,
            run="python -m trainer.serve --detach --wait",
            output=("Loading weights", "Capturing CUDA graphs", "Ready"),
            limit_minutes=10,
            faults=(incidents.SERVER_STALL,),
        ),
        Step("Send requests", 170, run="pytest tests/serving", output=_TEST_PROGRESS, spread=0.06),
    ),
    limit_minutes=30,
    container={"image": "registry.example.com/trainer/ci:latest", "options": "--gpus all --shm-size 16g"},
)
CONVERGENCE = Job(
    "convergence",
    H100,
    (
        _CHECKOUT,
        _SHOW_GPUS,
        _install(110),
        Step(
            "Train to the target loss",
            3900,
            run="torchrun --nproc-per-node 8 -m trainer configs/pretrain.yaml",
            output=_TRAINING_PROGRESS,
            spread=0.03,
            faults=(incidents.DISK_FULL,),
        ),
    ),
    limit_minutes=150,
)
CHECK_RECIPES = Job(
    "check-recipes",
    HOSTED,
    (
        _CHECKOUT,
        _install(48),
        _RUFF,
        Step("Check the table", 50, run="python tools/recipe_table.py --check", bugs=(incidents.STALE_TABLE_BUG,)),
    ),
    limit_minutes=10,
)
TRAIN_RECIPES = Job(
    "train",
    L40S,
    (
        _CHECKOUT,
        Step(
            "Train each recipe briefly",
            2800,
            run="tox -e torch{leg} -- tests/recipes",
            output=_TEST_PROGRESS,
            spread=0.05,
            bugs=(incidents.LOSS_BUG, incidents.OLD_TORCH_BUG),
        ),
    ),
    axis="torch",
    legs=("2.7", "2.8"),
    fail_fast=False,
    limit_minutes=90,
)
PREVIEW = Job(
    "preview",
    HOSTED,
    (_CHECKOUT, Step("Publish the preview", 40, run="make preview", faults=(incidents.PREVIEW_HOST_FULL,))),
    limit_minutes=10,
)
_ALL_TESTS = (_CHECKOUT, _install(190), Step("Run all tests", 1250, run="pytest", output=_TEST_PROGRESS, spread=0.05))
_PUBLISH = Step("Publish wheel", 40, run="python tools/publish.py")

_CODE_EVENTS = ("push", "pull_request")
CI = Workflow("CI", "ci.yml", _CODE_EVENTS, (LINT, UNIT, ALL_GREEN))
GPU = Workflow("GPU tests", "gpu-tests.yml", _CODE_EVENTS, (BUILD, GPU_TESTS, DISTRIBUTED))
# Wired as a first draft often is: nothing waits, nothing is cancelled, and a branch's commit runs twice.
RECIPES = Workflow(
    "Recipes",
    "recipes.yml",
    _CODE_EVENTS,
    (CHECK_RECIPES, TRAIN_RECIPES),
    cancels_superseded=False,
    on_every_branch=True,
    for_recipes=True,
)
DOCS = Workflow("Docs", "docs.yml", ("pull_request",), (PREVIEW,))
END_TO_END = Workflow("End to end", "end-to-end.yml", ("push",), (FINE_TUNE,))
SERVING = Workflow("Serving", "serving.yml", ("push",), (SERVE,))
NIGHTLY = Workflow("Nightly", "nightly.yml", ("schedule",), (CONVERGENCE,), daily_at=(2, 17))
UPSTREAM = Workflow(
    "Upstream PyTorch",
    "upstream.yml",
    ("schedule",),
    (Job("torch-nightly", A10G, _ALL_TESTS, limit_minutes=60),),
    daily_at=(4, 43),
    silent_days=10,
)
OLD_GPUS = Workflow(
    "Older GPUs",
    "older-gpus.yml",
    ("workflow_dispatch",),
    (Job("volta", RETIRED, _ALL_TESTS, limit_minutes=60),),
    dispatched_days_ago=(4.2,),
)
RELEASE = Workflow(
    "Release",
    "release.yml",
    ("workflow_dispatch",),
    (Job("publish", HOSTED, (_CHECKOUT, _PUBLISH), limit_minutes=15, environment="release"),),
    dispatched_days_ago=(23,),
)
WORKFLOWS = (CI, GPU, RECIPES, DOCS, END_TO_END, SERVING, NIGHTLY, UPSTREAM, OLD_GPUS, RELEASE)
