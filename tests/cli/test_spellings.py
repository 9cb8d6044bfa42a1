import pytest

from delegate.cli import run
from delegate.cli.spellings import respelt


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("--tc=a --ts=b", "--test-case=a --test-suite=b"),
        ("-test-case-exclude=a=b", "--test-case-exclude=a=b"),
        ("--dt-sce=a -dt-subcase b", "--subcase-exclude=a --subcase b"),
        ("--dt-ltc ---count --lts", "--list-test-cases --count --list-test-suites"),
        ("-cs --dt-cs=YES -cs=off", "--case-sensitive --case-sensitive"),
        ("-cs=maybe", "--case-sensitive=maybe"),
        ("--id --tc=a --tc -c", "--id --tc=a --test-case -c"),
        ("tc=a --dt-json -- --tc=a", "tc=a --dt-json -- --tc=a"),
    ],
)
def test_doctests_spellings(typed, meant):
    assert list(respelt(typed.split(), run.command)) == meant.split()


def test_letter_case_counts_only_when_asked(cli):
    listing = ["--backend", "builtin", "--dt-ltc", "--tc=tile_float32_builtin_test,ADD_FP32_b*"]
    loose, exact = cli(*listing).out, cli(*listing, "-cs").out
    assert "Tile_Float32_builtin_Test" in loose
    assert "Tile_Float32_builtin_Test" not in exact
    assert "ADD_FP32_builtin_Test" in exact
