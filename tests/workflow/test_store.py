import dataclasses
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as stn

from primum.estimate.intervals import Sampling
from primum.workflow import store

ARRAYS = stn.arrays(
    st.sampled_from(["float64", "float32", "int64", "int32", "int8", "uint16", "bool"]),
    stn.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=4),
)
LEAVES = st.one_of(
    st.none(), st.booleans(), st.integers(), st.floats(), st.text(), st.floats().map(np.float64),
    st.booleans().map(np.bool_), ARRAYS, ARRAYS.map(np.transpose),
)  # fmt: skip
VALUES = st.recursive(
    LEAVES,
    lambda inner: st.one_of(
        st.lists(inner),
        st.lists(inner).map(tuple),
        st.dictionaries(st.text(), inner),
        st.builds(Sampling, inner, inner),
    ),
    max_leaves=8,
)


def exactly(value):
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.flags.c_contiguous, value.flags.f_contiguous, value.tobytes()
    if dataclasses.is_dataclass(value):
        return type(value), exactly(vars(value))
    if isinstance(value, dict):
        return dict, [(key, exactly(item)) for key, item in value.items()]
    if isinstance(value, tuple | list):
        return type(value), [exactly(item) for item in value]
    return type(value), repr(value)


@settings(max_examples=150)
@given(VALUES)
def test_values_come_back_exactly(tmp_path_factory, value):
    path = tmp_path_factory.getbasetemp() / "value.parquet"
    store.save(value, path)
    assert exactly(store.load(path)) == exactly(value)


def test_long_arrays_and_views_keep_their_values_and_can_be_written_to(tmp_path):
    x = np.random.default_rng(1).normal(size=(store.GROUP_ROWS + 5, 3))
    value = {"x": x, "column": x[:, 1], "reversed": x[::-2], "positive": x > 0, "again": x}
    store.save(value, tmp_path / "long.parquet")
    loaded = store.load(tmp_path / "long.parquet")
    assert all(np.array_equal(loaded[key], value[key]) and loaded[key].flags.writeable for key in value)
    assert loaded["again"] is loaded["x"]


@pytest.mark.parametrize("value", [{1: 2}, {1, 2}, np.array(["text"]), len])
def test_what_would_not_come_back_is_refused_and_leaves_no_file(tmp_path, value):
    with pytest.raises(TypeError, match="cannot store"):
        store.save(value, tmp_path / "value.parquet")
    assert list(tmp_path.iterdir()) == []


@dataclasses.dataclass
class Foreign:
    value: int


def test_a_file_can_name_only_our_own_classes(tmp_path):
    store.save(Foreign(1), tmp_path / "value.parquet")
    with pytest.raises(TypeError, match="not one of Primum's"):
        store.load(tmp_path / "value.parquet")


def test_small_jobs_do_not_pay_for_pandas(tmp_path):
    program = (
        "import sys, pathlib, numpy; from primum.workflow import steps, store; path = pathlib.Path('a.parquet');"
        "store.save([numpy.ones(3), numpy.ones(2, bool)], path); store.load(path); print('pandas' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True) == "False\n"
