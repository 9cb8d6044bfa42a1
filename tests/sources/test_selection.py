import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from delegate.sources.generated import sweep
from delegate.sources.selection import Filter, Selection

JOBS = list(itertools.islice(sweep.jobs(sweep.operators_named(["ADD"])), 200))


@pytest.mark.parametrize(
    ("pattern", "name", "matches"),
    [
        ("*cpuref*", "TileTests_CpuRefTests", True),
        ("CpuRef", "TileTests_CpuRefTests", False),
        ("T?le*", "Tile", True),
        ("T[2]", "T[2]", True),
        ("T[2]", "T2", False),
        ("[!a]", "[!a]", True),
        (r"T[2\,4] *", "T[2,4] T[3]", True),
        ("a,b", "b", True),
        ("a.c", "abc", False),
        ("a*", "a\nb", True),
        ("*a" * 40 + "b", "a" * 200, False),
    ],
)
def test_patterns_follow_doctest(pattern, name, matches):
    assert Filter([pattern]).admits(name) == matches


def test_an_exclusion_wins():
    assert not Filter(["*"], ["a*"]).admits("add")


@given(st.integers(1, 12))
def test_shards_lose_and_double_nothing(count):
    shares = [list(Selection(shard=(index + 1, count)).share(JOBS)) for index in range(count)]
    assert sorted(job.id for share in shares for job in share) == sorted(job.id for job in JOBS)
    assert all(shares)
    assert list(Selection(shard=(1, count)).share(JOBS[::-1])) == shares[0][::-1]


@pytest.mark.parametrize(
    ("arguments", "lines"),
    [
        (["--test-suite=*CpuRef*", "--count"], ["255"]),
        (["-tc=Tile_Float32_CpuRef_Test", "-ltc"], ["Tile_Float32_CpuRef_Test"]),
        (
            ["-ts=Tile*GpuAcc*,*Binary_GpuAcc*,*_ND_GpuAcc*", "-tse=tile*", "-lts"],
            ["ElementwiseBinary_GpuAccTests", "GATHER_ND_GpuAccTests"],
        ),
        (["-tc=SUB_UINT8*", "-sc=*Acc", "-sce=Gpu*", "-ltc"], ["SUB_UINT8_CpuAcc_Test"]),
        (["-ts=*Binary_*Acc*", "-tce=ADD*,SUB*", "--count"], ["32"]),
    ],
)
def test_listings(cli, arguments, lines):
    assert cli(*arguments).out.splitlines() == lines
