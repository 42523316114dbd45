"""--device fpga on the real XRT, with the kernel's description from the packaging scripts."""

import json
import os
import re
import shutil
import struct
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

FPGA = Path(__file__).resolve().parents[2] / "accel/fpga"
MEMORY_KIB = 1 << 20

pytestmark = pytest.mark.skipif(not shutil.which("tclsh"), reason="Tcl is not installed")


def package(folder, *settings):
    """Runs the packaging script, with each of Vivado's commands replaced by one that prints."""
    script = folder / "without_vivado.tcl"
    script.write_text(
        "proc unknown {args} {puts $args}\nnamespace eval ipx {}\n"
        f"source {{{FPGA / 'vitis/package.tcl'}}}\n"
    )
    return subprocess.run(
        ["tclsh", script, "a-part", *settings], cwd=folder, capture_output=True, text=True
    )


def xclbin(kernel):
    """An image with no bitstream: the sections of xclbin.h that describe one compute unit."""
    name = kernel.get("name")
    ports, arguments = kernel.findall("ports/port"), kernel.findall("args/arg")
    parts = "".join(ElementTree.tostring(part, "unicode") for part in ports + arguments)
    metadata = (
        f'<project><platform><device><core><kernel name="{name}" hwControlProtocol="ap_ctrl_hs">'
        f'{parts}<instance name="{name}_1"><addrRemap base="0x10000" range="0x1000"'
        ' port="s_axi_control"/></instance></kernel></core></device></platform></project>'
    )
    pointers = [each for each in arguments if each.get("addressQualifier") == "1"]
    banks = [struct.pack("<BB6xQQ16s", 6, 1, MEMORY_KIB, i << 30, b"HBM[%d]" % i) for i in (0, 1)]
    links = [
        struct.pack("<iii", int(each.get("id")), 0, each.get("port") == "m_axi_write")
        for each in pointers
    ]
    sections = {
        2: metadata.encode(),
        6: struct.pack("<i4x", len(banks)) + b"".join(banks),
        7: struct.pack("<i", len(links)) + b"".join(links),
        8: struct.pack("<i4xIIQ64s", 1, 1, 1, 0x10000, f"{name}:{name}_1".encode()),
    }
    start, table, body = 456 + 40 * len(sections), b"", b""
    for kind, data in sections.items():
        table += struct.pack("<I20xQQ", kind, start + len(body), len(data))
        body += data + bytes(-len(data) % 8)
    header = struct.pack("<8si292x", b"xclbin2", -1)
    header += struct.pack("<Q16xHBB84x16s16xI4x", start + len(body), 0, 2, 1, b"u" * 16, 4)
    return header + table + body


@pytest.fixture
def kernel(tmp_path):
    done = package(tmp_path, "GROUPS=2", "LANES=4")
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines()[-1].startswith("package_xo ")
    return ElementTree.parse(tmp_path / "kernel.xml").find("kernel")


@pytest.fixture
def on_card(cli, real, kernel, tmp_path):
    """A function that predicts with --device fpga. XRT emulates a card that computes nothing."""
    card = cli.program.parent.parent / "lib/libfpga_card.so"
    if not card.exists():
        pytest.skip("XRT or Verilator is not installed")
    linked = subprocess.run(["ldd", card], capture_output=True, text=True, check=True).stdout
    (tmp_path / "xrt").mkdir()
    (tmp_path / "xrt/lib").symlink_to(Path(re.search(r"=> (\S*libxrt_coreutil)", linked)[1]).parent)
    (tmp_path / "forest.xclbin").write_bytes(xclbin(kernel))
    settings = {
        "XILINX_XRT": tmp_path / "xrt",
        "XCL_EMULATION_MODE": "noop",
        "DEEPWOOD_XCLBIN": tmp_path / "forest.xclbin",
        "LD_PRELOAD": card,
    }

    def predict(name, status=0, **changes):
        np.save(tmp_path / "rows.npy", real(name).rows)
        command = ["predict", real(name).path, "rows.npy", "-o", "answers.npy", "--stats"]
        command += ["--device", "fpga", "--batch-rows", 250]
        environment = os.environ | {key: str(value) for key, value in (settings | changes).items()}
        cli.run(*command, status=status, env=environment, cwd=tmp_path)
        return np.load(tmp_path / "answers.npy") if status == 0 else cli.notices

    return predict


@pytest.mark.parametrize("name", ["xgboost", "lightgbm", "deep_forest"])
def test_xrt_drives_the_simulated_kernel_to_the_cpus_bits(cli, real, on_card, name):
    found = on_card(name)
    assert json.loads(cli.notices.splitlines()[-1])["device"] == "fpga"
    cpu = cli.predict(real(name).path, real(name).rows, "score", "--device", "cpu")
    assert found.tobytes() == cpu.tobytes()


def test_what_is_missing_is_named(on_card, kernel, tmp_path):
    assert "without writing its report" in on_card("forest", 1, LD_PRELOAD="")
    assert "set DEEPWOOD_XCLBIN" in on_card("forest", 1, DEEPWOOD_XCLBIN="")
    assert "cannot read absent.xclbin" in on_card("forest", 1, DEEPWOOD_XCLBIN="absent.xclbin")
    assert "cannot read rows.npy" in on_card("forest", 1, DEEPWOOD_XCLBIN="rows.npy")
    assert "cannot open FPGA card first" in on_card("forest", 1, DEEPWOOD_FPGA_CARD="first")

    kernel.find("args").remove(kernel.findall("args/arg")[-1])
    (tmp_path / "forest.xclbin").write_bytes(xclbin(kernel))
    assert "has no argument at 0x50" in on_card("forest", 1)
    kernel.set("name", "vector_add")
    (tmp_path / "forest.xclbin").write_bytes(xclbin(kernel))
    assert "no kernel named deepwood_forest" in on_card("forest", 1)


def test_the_description_has_the_ports_of_the_rtl(kernel):
    top = (FPGA / "rtl/deepwood_forest.sv").read_text().replace("16*LANES-1", "63")
    widths = dict(m[::-1] for m in re.findall(r"put logic \[(\d+):0\] (\w+)_[rw]data", top))
    described = {port.get("name"): port.get("dataWidth") for port in kernel.findall("ports/port")}
    assert described == {name: str(int(high) + 1) for name, high in widths.items()}


def test_packaging_refuses_an_unknown_parameter(tmp_path):
    done = package(tmp_path, "ENGINES=8")
    assert done.returncode == 1
    assert "GROUPS LANES NODES FEATURES RING_WORDS ULTRA" in done.stderr
