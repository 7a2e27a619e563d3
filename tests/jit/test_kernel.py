import os
import subprocess
import sys

import numpy as np
import pytest

from rsclass.jit import Kernel
from rsclass.jit.cache import compute_source_checksum

SUM_SCRIPT = """
import sys, numpy as np
from rsclass.kmeans import compute_cluster_sums
sums, _ = compute_cluster_sums(np.array([[1.0, 3.0]]), np.zeros(2, np.int32), 1)
print(int(sums[0, 0]), "numba" in sys.modules)
"""
FIT_SCRIPT = """
import numba, rsclass
model = rsclass.KMeans(2, init="spaced").fit([[0], [2], [10], [12]])
print(*model.cluster_centers_[:, 0], numba.config.DISABLE_JIT)
"""


def run_python(cache_directory, *arguments, **variables):
    environment = os.environ | {"RSCLASS_CACHE_DIR": str(cache_directory), **variables}
    return subprocess.check_output([sys.executable, *arguments], env=environment, text=True).split()


def test_cached_kernel_runs_without_numba_and_corrupt_kernel_is_rebuilt(tmp_path):
    assert run_python(tmp_path, "-c", SUM_SCRIPT) == ["4", "True"]
    assert run_python(tmp_path, "-c", SUM_SCRIPT) == ["4", "False"]
    (cache_file,) = tmp_path.iterdir()
    cache_file.write_bytes(cache_file.read_bytes()[:-100])
    assert run_python(tmp_path, "-c", SUM_SCRIPT) == ["4", "True"]


def test_kernel_runs_with_unwritable_cache(tmp_path):
    (tmp_path / "file").touch()
    assert run_python(tmp_path / "file" / "cache", "-c", SUM_SCRIPT) == ["4", "True"]


def test_strided_array_is_rejected():
    kernel = Kernel("rsclass.kmeans.kernels.search", "accumulate_cluster_sums")
    with pytest.raises(TypeError, match="contiguous"):
        kernel(np.zeros((1, 8))[:, ::2], np.zeros(4, np.int32), np.empty(0), np.zeros((1, 2)))


def test_python_api_ignores_and_preserves_numba_disable_jit(tmp_path):
    assert run_python(tmp_path, "-c", FIT_SCRIPT, NUMBA_DISABLE_JIT="1") == ["1.0", "11.0", "1"]


def test_command_line_ignores_numba_disable_jit(tmp_path):
    table_path = tmp_path / "table.csv"
    table_path.write_text("x\n0\n2\n10\n12\n")
    command = "-m", "rsclass", "cluster", table_path, "-k", "2"

    output = run_python(tmp_path / "cache", *command, NUMBA_DISABLE_JIT="1")

    assert {"1.0000", "11.0000"} <= set(output)


@pytest.mark.parametrize("edited_file", ["a/entry.py", "b/helper.py", "c/leaf.py", "unrelated.py"])
def test_source_checksum_covers_transitive_imports(tmp_path, edited_file):
    sources = {
        "a/entry.py": "from rsclass.b.helper import function",
        "b/helper.py": "from rsclass.c import leaf",
        "c/__init__.py": "",
        "c/leaf.py": "import rsclass.a.entry",
        "unrelated.py": "",
    }
    for version in ("before", "after"):
        for name, source in sources.items():
            path = tmp_path / version / "rsclass" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{source}  # {version}" if name == edited_file else source)

    before = compute_source_checksum("rsclass.a.entry", tmp_path / "before")
    after = compute_source_checksum("rsclass.a.entry", tmp_path / "after")

    assert (before == after) == (edited_file == "unrelated.py")
