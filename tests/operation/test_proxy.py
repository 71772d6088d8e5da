"""The site behind a reverse proxy. Each client connects from its own loopback address."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from requests.adapters import HTTPAdapter

from tests.operation.helpers import (
    FIRST_BACKUP,
    PASSWORD,
    create_http_session,
    find_free_port,
    sqlite_only,
    start_server,
    submit_form,
)
from tests.support.installation import wait_until

pytestmark = sqlite_only
NGINX = shutil.which("nginx") or shutil.which("/usr/sbin/nginx")


def create_session_from(address, certificate=True):
    session, adapter = create_http_session(), HTTPAdapter()
    adapter.init_poolmanager(2, 2, source_address=(address, 0))
    session.mount("http://", adapter)
    session.mount("https://", adapter)
    session.verify = certificate
    return session


@pytest.fixture
def nginx(tmp_path):
    """A function that starts nginx with the documented configuration, and returns its certificate's path."""
    processes = []

    def start_nginx(http_port, https_port, upstream):
        openssl_command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=labels"
        openssl_options = "-addext subjectAltName=IP:127.0.0.1 -keyout labels.key -out labels.pem"
        subprocess.run(f"{openssl_command} {openssl_options}".split(), cwd=tmp_path, capture_output=True, check=True)
        server = re.search(r"```nginx\n(.*?)```", (Path(__file__).parents[2] / "docs/admin.md").read_text(), re.S)[1]
        for documented, local in {
            "listen 80": f"listen 127.0.0.1:{http_port}",
            "listen 443": f"listen 127.0.0.1:{https_port}",
            "/etc/ssl": str(tmp_path),
            "http://127.0.0.1:8000": upstream,
        }.items():
            server = server.replace(documented, local)
        temp_paths = "".join(
            f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        )
        main_directives = "daemon off; master_process off; pid nginx.pid; events {}"
        (tmp_path / "nginx.conf").write_text(
            f"{main_directives} http {{ access_log access.log; {temp_paths} {server} }}"
        )
        processes.append(subprocess.Popen([NGINX, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]))
        wait_until((tmp_path / "nginx.pid").exists, 20)
        return str(tmp_path / "labels.pem")

    yield start_nginx
    for process in processes:
        process.terminate()
        process.wait()


@pytest.mark.skipif(not NGINX, reason="needs nginx")
def test_the_documented_nginx_configuration_works(site, nginx, tmp_path, capfd):
    http_port, https_port = find_free_port(), find_free_port()
    public_url = f"https://127.0.0.1:{https_port}"
    site.environment |= {"RUBRICATOR_URL": public_url, "RUBRICATOR_PROXY": "127.0.0.1"}
    site.run_command("restore", FIRST_BACKUP)
    certificate = nginx(http_port, https_port, start_server(site)[1])

    grace, link = (
        create_session_from("127.0.0.2", certificate),
        site.run_command("user", "add", "grace", "--site-admin").stdout.strip(),
    )
    response = submit_form(grace, link, password=PASSWORD, again=PASSWORD)
    assert (response.url, "News" in response.text) == (f"{public_url}/", True)
    assert response.headers["Strict-Transport-Security"] == "max-age=31536000"
    assert [cookie.secure for cookie in grace.cookies] == [True, True]
    http_response = grace.get(f"http://127.0.0.1:{http_port}/tokens/?a=b")
    assert (http_response.history[0].status_code, http_response.url) == (301, f"{public_url}/tokens/?a=b")

    large_upload = {"files": ("large.csv", "text\n" + "Oats and barley.\n" * 300_000)}
    assert re.fullmatch(
        rf"{public_url}/c/1/imports/\d+/", submit_form(grace, f"{public_url}/c/1/imports/", files=large_upload).url
    )
    assert (
        submit_form(grace, f"{public_url}/tokens/", {"Origin": "https://elsewhere.example"}, name="x").status_code
        == 403
    )

    failing_session, login_url = create_session_from("127.0.0.3", certificate), f"{public_url}/sign-in/"
    for number in range(10):
        submit_form(
            failing_session, login_url, {"X-Forwarded-For": f"192.0.2.{number}"}, username="ada", password="guess"
        )
    assert (
        submit_form(
            failing_session, login_url, {"X-Forwarded-For": "127.0.0.4"}, username="ada", password=PASSWORD
        ).status_code
        == 429
    )
    assert (
        "News"
        in submit_form(create_session_from("127.0.0.4", certificate), login_url, username="ada", password=PASSWORD).text
    )
    log_output = capfd.readouterr().err
    assert "Sign-in is paused for ada from 127.0.0.3" in log_output
    assert "192.0.2." not in log_output


@pytest.mark.parametrize("proxy", ["", "127.0.0.9"])
def test_forwarded_headers_from_untrusted_clients_are_ignored_without_redirect(site, capfd, proxy):
    public_url = "https://labels.example.org"
    site.environment |= {"RUBRICATOR_URL": public_url, "RUBRICATOR_PROXY": proxy}
    address, session = start_server(site)[1], create_http_session()
    session.headers.update({"X-Forwarded-For": "192.0.2.1", "X-Forwarded-Proto": "http", "Origin": public_url})
    page = session.get(f"{address}/sign-in/", allow_redirects=False)
    assert page.status_code == 200
    csrf_token = page.cookies["rubricator-csrf"]
    fields = {"username": "ada", "password": "guess", "csrfmiddlewaretoken": csrf_token}
    assert session.post(f"{address}/sign-in/", fields, headers={"Cookie": f"rubricator-csrf={csrf_token}"}).ok
    log_output = capfd.readouterr().err
    assert "Sign-in failed for an unknown name from 127.0.0.1" in log_output
    assert ("RUBRICATOR_PROXY" in log_output) == (not proxy)
