import numpy as np
import pytest

from ciboard.rollups.blocks.packing import pack_column, unpack_column


@pytest.mark.parametrize(
    ("kind", "values", "width"),
    [
        ("<u4", [], 0),
        ("?", [True, True], 0),
        ("?", [True, False], 1),
        ("u1", [0, 255], 1),
        ("<u2", [32_767, 32_768], 2),
        ("<i4", [-1, 254], 1),
        ("<i4", [-1, 255], 2),
        ("<i4", [-1, 2**31 - 1], 4),
        ("<u4", [2**32 - 1, 2**32 - 200], 1),
        ("<i8", [10**12, 10**12 + 2**32 - 1], 4),
        ("<i8", [-(2**63), 2**63 - 1], 8),
        ("<f4", [np.nan, np.nan], 0),
        ("<f4", [np.nan, -0.5], 4),
    ],
)
def test_a_column_comes_back_whole_from_the_fewest_bytes(kind, values, width):
    column = np.array(values, kind)
    packed, backwards = pack_column(column), np.arange(len(values))[::-1]

    assert len(packed) == 8 + width * len(values)
    np.testing.assert_array_equal(unpack_column(packed, kind, len(values)), column, strict=True)
    np.testing.assert_array_equal(unpack_column(packed, kind, len(values), backwards), column[::-1], strict=True)
