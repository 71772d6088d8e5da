import pytest

from rubricator import environment
from rubricator.core.exceptions import UserError
from rubricator.data_directory import load_secret_key, prepare_data_directory
from tests.operation.helpers import FIRST_BACKUP, find_free_port, run_expecting_error, sqlite_only, start_server

READERS = {
    "DATABASE_URL": environment.read_postgresql_settings,
    "BROKER_URL": environment.read_broker_url,
    "URL": environment.read_public_url,
    "CORS_ORIGINS": environment.read_cors_origins,
    "PROXY": environment.read_trusted_proxy,
    "TIME_ZONE": environment.read_time_zone,
    "LOG_LEVEL": environment.read_log_level,
    "LEASE": environment.read_lease_duration,
}


def get_file_mode(path):
    return path.stat().st_mode & 0o7777


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("DATABASE_URL", "mysql://ada:hunter2@host/name"),
        ("DATABASE_URL", "postgres://ada:hunter2/x@host/name"),
        ("DATABASE_URL", "postgres://ada:hunter2@host"),
        ("DATABASE_URL", "host=db password=hunter2"),
        ("BROKER_URL", "localhost:6379"),
        ("BROKER_URL", "redis://:hunter2@host/queue"),
        ("BROKER_URL", "rediss://:hunter2@host/0?ssl_cert_reqs=yes"),
        ("BROKER_URL", "rediss://:hunter2@host/0?ssl_ca_certs=/absent.pem"),
        ("URL", "labels.example.org"),
        ("URL", "https://example.org/labels"),
        ("URL", "https://example.org:port"),
        ("CORS_ORIGINS", "https://a.example.org, b.example.org"),
        ("CORS_ORIGINS", "https://*.example.org"),
        ("CORS_ORIGINS", "*, https://example.org"),
        ("CORS_ORIGINS", "https://ada:hunter2@example.org/page"),
        ("PROXY", "10.0.0.0/8"),
        ("TIME_ZONE", "Berlin"),
        ("TIME_ZONE", "../x"),
        ("LOG_LEVEL", "loud"),
        ("LEASE", "nan"),
    ],
)
def test_invalid_setting_error_has_a_name_and_a_hint_but_no_password(name, value, monkeypatch):
    monkeypatch.setenv(f"RUBRICATOR_{name}", value)
    with pytest.raises(UserError, match=rf"^RUBRICATOR_{name} .*\. (Give|Choose) ") as error_info:
        READERS[name]()
    assert "hunter2" not in str(error_info.value)


@pytest.mark.parametrize(
    ("value", "origin"),
    [
        ("https://Labels.Example.org:443/", "https://labels.example.org"),
        ("http://[::1]:8000", "http://[::1]:8000"),
        ("https://метки.example", "https://xn--e1agfg5a.example"),
    ],
)
def test_public_url_is_normalized_to_a_browser_origin(value, origin, monkeypatch):
    monkeypatch.setenv("RUBRICATOR_URL", value)
    assert environment.read_public_url() == origin


@sqlite_only
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("TIME_ZONE", "Berlin"),
        ("DATA", str(FIRST_BACKUP)),
        ("DATABASE_URL", "postgres://ada:hunter2@127.0.0.1:{port}/name"),
        ("BROKER_URL", "redis://:hunter2@127.0.0.1:{port}/0"),
    ],
)
def test_check_names_the_invalid_setting(site, name, value):
    site.environment[f"RUBRICATOR_{name}"] = value.replace("{port}", str(find_free_port()))
    stderr = run_expecting_error(site, "check")
    assert f"RUBRICATOR_{name}" in stderr
    assert "hunter2" not in stderr


@sqlite_only
def test_check_deploy_reports_missing_proxy_settings(site):
    assert "RUBRICATOR_URL" in run_expecting_error(site, "check", "--deploy")
    site.environment["RUBRICATOR_URL"] = "https://labels.example.org"
    assert "RUBRICATOR_PROXY" in run_expecting_error(site, "check", "--deploy")
    site.environment["RUBRICATOR_PROXY"] = "127.0.0.1"
    assert "No problems found." in site.run_command("check", "--deploy").stdout


@sqlite_only
def test_data_directory_and_its_files_are_made_private(site, tmp_path):
    (directory := tmp_path / "data").mkdir()
    directory.chmod(0o755)
    for name in ("secret-key", "rubricator.sqlite3", "rubricator.sqlite3-wal", "setup.lock"):
        (directory / name).touch()
        (directory / name).chmod(0o664)
    start_server(site)
    modes = {path.name: get_file_mode(path) for path in directory.iterdir() if path.is_file()}
    assert {"secret-key", "rubricator.sqlite3", "rubricator.sqlite3-wal", "rubricator.sqlite3-shm"} <= modes.keys()
    assert (get_file_mode(directory), set(modes.values())) == (0o700, {0o600})


@pytest.mark.parametrize(("directory_mode", "subdirectories"), [(0o1777, []), (0o755, ["www"])])
def test_shared_directory_keeps_its_mode_but_the_secret_key_is_private(
    tmp_path, monkeypatch, directory_mode, subdirectories
):
    tmp_path.chmod(directory_mode)
    for name in subdirectories:
        (tmp_path / name).mkdir()
    monkeypatch.setenv("RUBRICATOR_DATA", str(tmp_path))
    load_secret_key(prepare_data_directory())
    assert (get_file_mode(tmp_path), get_file_mode(tmp_path / "secret-key")) == (directory_mode, 0o600)
