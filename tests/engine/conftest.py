import pytest

from tests.support import addition, compiled_delegate, write_cases


@pytest.fixture(scope="session")
def device_library(tmp_path_factory):
    return compiled_delegate("device", tmp_path_factory.mktemp("device"))


@pytest.fixture
def device(device_library):
    """The arguments that choose the faulty delegate on a troublesome device."""

    def arguments(**options):
        text = ";".join(f"{key}:{value}" for key, value in options.items())
        return ["--backend", "external", "--delegate", device_library, "--delegate-options", text]

    return arguments


@pytest.fixture
def three_cases(tmp_path):
    return write_cases(tmp_path / "three.json", addition(2), addition(3), addition(5))
