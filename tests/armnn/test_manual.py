import pytest

from tests import manual

pytestmark = [pytest.mark.armnn, pytest.mark.x86, pytest.mark.litert]


@pytest.mark.parametrize("page", [*filter(manual.needs_armnn, manual.PAGES)], ids=lambda p: p.name)
def test_the_commands_print_what_the_page_shows(page, tmp_path):
    manual.follow(page, tmp_path)
