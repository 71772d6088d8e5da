import pytest

from tests.support.installation import create_installation


@pytest.fixture
def site(tmp_path):
    """An uninitialized site, since these tests cover first starts, upgrades and restores."""
    with create_installation(tmp_path) as installation:
        yield installation


@pytest.fixture
def sqlite_site(tmp_path):
    """A second site, which uses SQLite even if TEST_DATABASE_URL is set."""
    (tmp_path / "sqlite-site").mkdir()
    with create_installation(tmp_path / "sqlite-site") as site:
        site.environment |= {"RUBRICATOR_DATABASE_URL": "", "RUBRICATOR_BROKER_URL": ""}
        yield site
