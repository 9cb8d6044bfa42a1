import pytest

from tests import rules


@pytest.mark.parametrize(
    ("text", "home"),
    [
        ("replace(result, verdict=Verdict.PASS)", "check"),
        ("verdict.Outcome(Verdict.PASS)", "check"),
        ("name in ('CpuAcc', other)", "backends"),
        ("from delegate.backends import table", "backends"),
    ],
)
def test_a_rule_holds_everywhere_but_in_its_own_folder(text, home):
    assert (len(list(rules.broken(text, "engine"))), list(rules.broken(text, home))) == (1, [])
