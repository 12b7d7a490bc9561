"""Data: accelerator models, cloud machine types and runner fleets, as labels spell them.

Patterns match a label in lower case with a hyphen for each run of punctuation, and only at word boundaries.
"""

# Pattern -> model, with the pattern's groups filled in, in upper case. The first that matches wins.
MODELS = {
    r"rtx-?pro-?([2-6][05]00)": "RTX PRO {}",
    r"(?:rtx-?)?a([2456][05]00)": "A{}",
    r"rtx-?([2-6]000)-?ada": "RTX {} Ada",
    r"(?:rtx-?)?([2-5]0[5-9]0)-?ti": "RTX {} Ti",
    r"rtx-?([2-8]0[05-9]0)": "RTX {}",
    r"([345]090)": "RTX {}",
    r"gtx-?(1[06][5-8]0)": "GTX {}",
    r"(gh200|gb[23]00|gb10|b[123]00|h[128]00|h20|a[18]00|v100|p100)(?:s|nvl|pcie|sxm[0-9]?)?": "{}",
    r"(a10g?|l40[sg]?|l20|l4|t4|k80)": "{}",
    r"mi-?([1-4][0-9][05][xa]?|[23][0-9]x|50|60)": "MI{}",
    r"(?:rx-?)?([679][0-9][0-9]0)-?(xtx?)": "RX {} {}",
    r"rx-?([679][0-9][0-9]0)": "RX {}",
    r"r9700": "R9700",
    r"gaudi-?([23])(?!-?(?:cards?|hpus?))": "Gaudi{}",
    r"max-?(1[15][05]0)": "Max {}",
    r"arc-?([ab][3-7][5-8]0)": "Arc {}",
    r"a2b[1-4]|(?:ascend-?)?910b[1-4]?": "Ascend A2",
    r"(?:ascend-?)?910c": "Ascend A3",
    r"(?:ascend-?)?310p[13]?": "Ascend 310P",
    r"ct4p|tpu-?v4": "TPU v4",
    r"ct5lp?|(?:tpu-?)?v5(?:e|litepod)": "TPU v5e",
    r"ct5p|tpu-?v5p": "TPU v5p",
    r"ct6e|(?:tpu-?)?v6e": "TPU v6e",
    r"tpu-?v?7x": "TPU v7x",
    r"tpu-?v([23])": "TPU v{}",
    r"([ne]150|n300|e75|p150)[abs]?": "{}",
}
# Too short to trust alone: pattern -> (model, words of which the label must also hold one).
MODELS_IN_CONTEXT = {
    r"(a2|a16|a30|a40|l2|m60|p4|p40|t4g)": ("{}", r"gpus?|nvidia|tesla"),
    r"([ab][3-7][5-8]0|b60)": ("Arc {}", r"intel|xpus?|bmg"),
    r"a([235])": ("Ascend A{}", r"aarch64|arm64|npus?|ascend"),
}
# The number after these models counts cores, two to a chip.
COUNTED_IN_CORES = {"TPU v2", "TPU v3", "TPU v4", "TPU v5p"}

# Words that mean an accelerator without naming a model.
DEVICE_WORDS = (
    r"(?:m|v|d|i|multi|single|amd|nv|nvidia|intel)?gpus?[0-9]{0,2}|[tnxh]pus?|gaudi|ascend|pvc-[0-9]|dgx|tesla|geforce"
    r"|quadro|titan-?(?:v|xp?)|blackwell|bmg|mlu[0-9]{3}|metax|mthreads|iluvatar"
    r"|radeon|instinct|rtx|jetson|tenstorrent|wormhole|grayskull|t3k|t3000|trainium|inferentia"
    r"|gfx[0-9]{2,4}[a-z]?|sm-?(?:[5-9][0-9]|1[0-2][0-9])a?"
)
# Toolkits and vendors also name machines that only compile, so they count only among PLAIN_WORDS.
TOOLKIT_WORDS = r"(?:cuda|rocm|nvidia)[0-9]*"
PLAIN_WORDS = r"self|hosted|linux|ubuntu|windows|runners?|x64|x86|amd64|arm64|amd|tests?|ci|[0-9]+"
COUNTED_WORDS = r"gpus?|[tnxh]pus?|gaudis?|cards?"
NO_DEVICE_WORDS = r"(?:no|non|without)-?gpus?|(?<![0-9]-)0-?gpus?|gpu-?(?:less|none|false)|cpu-?only"
# Words after a number that show it is no count of devices, and words before one that make it a version.
OTHER_UNITS = r"v?cpus?|cores?|gi?b?|xlarge|nodes?"
VERSIONED_WORDS = r"cuda|rocm|python|py|windows|win|macos|rhel|centos|rocky|debian|ubuntu|runner|node|host|[0-9]+"
# Words that may stand between a model and its count.
FILLER_WORDS = r"sxm[0-9]?|pcie|nvl|[cdqs]px|[0-9]+gb?|800[it]"
# In labels with these words, a number after the device's word is a count. In a bare `gpu-2` it may be the machine's.
FLEET_WORDS = rf"{TOOLKIT_WORDS}|gfx[0-9a-z]+|amd|amd64|arm64|aarch64"
CPU_WORDS = r"(?:(?<![0-9]-)|(?<=[a-z][0-9]{2}-))cpu(?:[0-9]+m?)?|aws-(?:general|highmemory)"

_UP_TO_4XLARGE = {"xlarge": 1, "2xlarge": 1, "4xlarge": 1}
_G5_SIZES = {**_UP_TO_4XLARGE, "8xlarge": 1, "16xlarge": 1, "12xlarge": 4, "24xlarge": 4, "48xlarge": 8}
# EC2 family -> (model, count by size).
EC2_FAMILIES: dict[str, tuple[str, dict[str, int]]] = {
    "g3": ("M60", {"4xlarge": 1, "8xlarge": 2, "16xlarge": 4}),
    "g3s": ("M60", {"xlarge": 1}),
    "g4dn": ("T4", {**_UP_TO_4XLARGE, "8xlarge": 1, "16xlarge": 1, "12xlarge": 4, "metal": 8}),
    "g4ad": ("Radeon Pro V520", {**_UP_TO_4XLARGE, "8xlarge": 2, "16xlarge": 4}),
    "g5": ("A10G", _G5_SIZES),
    "g5g": ("T4G", {**_UP_TO_4XLARGE, "8xlarge": 1, "16xlarge": 2, "metal": 2}),
    "g6": ("L4", _G5_SIZES),
    "gr6": ("L4", {"4xlarge": 1, "8xlarge": 1}),
    "g6e": ("L40S", _G5_SIZES),
    "g6f": ("L4", {}),  # A fraction of one.
    "g7e": ("RTX PRO 6000", {"2xlarge": 1, "4xlarge": 1, "8xlarge": 1, "12xlarge": 2, "24xlarge": 4, "48xlarge": 8}),
    "p2": ("K80", {"xlarge": 1, "8xlarge": 8, "16xlarge": 16}),
    "p3": ("V100", {"2xlarge": 1, "8xlarge": 4, "16xlarge": 8}),
    "p3dn": ("V100", {"24xlarge": 8}),
    "p4d": ("A100", {"24xlarge": 8}),
    "p4de": ("A100", {"24xlarge": 8}),
    "p5": ("H100", {"4xlarge": 1, "48xlarge": 8}),
    "p5e": ("H200", {"48xlarge": 8}),
    "p5en": ("H200", {"48xlarge": 8}),
    "p6-b200": ("B200", {"48xlarge": 8}),
    "p6-b300": ("B300", {"48xlarge": 8}),
    "dl1": ("Gaudi", {"24xlarge": 8}),
    "inf2": ("Inferentia2", {"xlarge": 1, "8xlarge": 1, "24xlarge": 6, "48xlarge": 12}),
    "trn1": ("Trainium", {"2xlarge": 1, "32xlarge": 16}),
}
EC2_SIZE = r"[0-9]*xlarge|metal"

# Whole machines and fleets: pattern -> (model, count). A count of None is the pattern's first group, or else 1.
# A model of None is named elsewhere in the label.
MACHINES: dict[str, tuple[str | None, int | None]] = {
    # Google Cloud
    r"g2-standard-(?:4|8|12|16|32)": ("L4", 1),
    r"g2-standard-24": ("L4", 2),
    r"g2-standard-48": ("L4", 4),
    r"g2-standard-96": ("L4", 8),
    r"a2-(?:high|ultra|mega)gpu-([0-9]{1,2})g": ("A100", None),
    r"a3-(?:high|mega|edge)gpu-([0-9])g": ("H100", None),
    r"a3-ultragpu-([0-9])g": ("H200", None),
    r"a4-highgpu-([0-9])g": ("B200", None),
    r"ct[456][a-z]+-(?:hightpu|standard)-([0-9])t": (None, None),
    # Azure
    r"nc(?:4|8|16)as-?t4(?:-?v3)?": ("T4", 1),
    r"nc64as-?t4(?:-?v3)?": ("T4", 4),
    r"nc6s-?v3": ("V100", 1),
    r"nc12s-?v3": ("V100", 2),
    r"nc24r?s-?v3": ("V100", 4),
    r"nc24ads-?a100(?:-?v4)?": ("A100", 1),
    r"nc48ads-?a100(?:-?v4)?": ("A100", 2),
    r"nc96ads-?a100(?:-?v4)?": ("A100", 4),
    r"nc40ads-?h100(?:-?v5)?": ("H100", 1),
    r"nc80adis-?h100(?:-?v5)?": ("H100", 2),
    r"nd96asr-?v4|nd96amsr-?a100(?:-?v4)?": ("A100", 8),
    r"nd96isr-?h100(?:-?v5)?": ("H100", 8),
    r"nv36adm?s-?a10(?:-?v5)?": ("A10", 1),
    r"nv72ads-?a10(?:-?v5)?": ("A10", 2),
    # GitHub's larger runners have one GPU size.
    r"t4-4-?cores?|4-?cores?(?:-[a-z]+){0,3}-t4": ("T4", 1),
    # Fleets whose labels leave out the machine's family, or a count of one.
    r"linux-4xlarge-nvidia-gpu": ("M60", 1),
    r"linux-8xlarge-nvidia-gpu": ("M60", 2),
    r"linux-16xlarge-nvidia-gpu": ("M60", 4),
    r"windows-8xlarge-nvidia-gpu": ("V100", 1),
    r"gpu-[a-z0-9]+-(?:earliest|latest|testing)-([1-8])": (None, None),
    r"linux-(?:aws|dgx)-[abh][12]00(?:-([0-9]))?": (None, None),
    r"l-b?(?:x86|arm64)[a-z0-9]*-[0-9]+-[0-9]+-[abhltv][0-9]+[gs]?(?:-([0-9]))?": (None, None),
}
# Machine types that hold no accelerator, where nothing else in the label says that they do.
CPU_MACHINES = (
    r"[cmrt][3-8][a-z]{0,3}-(?:[0-9]*x?large|medium|small|micro|metal)"
    r"|^(?:[a-z]+-){0,2}(?:linux|windows)-(?:arm64-)?[0-9]*x?large"
    r"|l-b?(?:x86|arm64)[a-z0-9]*-[0-9]+-[0-9]+$"
    r"|(?:x86|arm64)-(?:n[24]d?|c[34][ad]?|t2a|e2)-[0-9]+"
)
# In `key=value` labels these keys name the job, its image or its size, and say nothing about a device.
IDLE_KEYS = r"runs-on|run-?id|job-?id|tag|name|env|extras|region|ami|cpu|ram|disk|volume|spot|.*image.*"
# Labels of runners that only start work on a service's machines.
REMOTE_SERVICES = {"modal"}
