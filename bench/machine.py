"""The host: what it is, and which instruction sets it has."""

import os
import platform
from pathlib import Path

ISA_TITLES = {"avx512": "AVX-512", "avx2": "AVX2", "neon": "NEON", "baseline": "baseline"}
_ISA_FLAGS = {
    "avx512": {"avx512f", "avx512bw", "avx512vbmi"},
    "avx2": {"avx2"},
    "neon": {"asimd"},
    "baseline": set(),
}


def _cpu_facts() -> dict[str, str]:
    pairs = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
    return {key.strip(): value.strip() for key, _, value in pairs}


def has_isa(isa: str) -> bool:
    facts = _cpu_facts()
    return _ISA_FLAGS[isa] <= set(facts.get("flags", facts.get("Features", "")).split())


def describe() -> str:
    facts = _cpu_facts()
    cpu = facts.get("model name", platform.machine())
    if "cpu family" in facts:
        cpu += f" (family {facts['cpu family']}, model {facts['model']})"
    best = next(title for isa, title in ISA_TITLES.items() if has_isa(isa))
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    kernel = ".".join(platform.release().split(".")[:2])
    return f"{cpu}, {best}, {os.cpu_count()} cores, {memory:.0f} GiB, Linux {kernel}"
