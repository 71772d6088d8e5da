"""`rediss://` against a TLS-only Redis, with a certificate for 127.0.0.1 from a private CA."""

import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.faults.servers import Redis
from tests.support.installation import wait_until

ROOT_EXTENSIONS = ("basicConstraints=critical,CA:TRUE", "keyUsage=critical,keyCertSign")
SERVER_EXTENSIONS = ("basicConstraints=critical,CA:FALSE", "subjectAltName=IP:127.0.0.1")


class TlsRedis(Redis):
    def __init__(self, directory):
        super().__init__(directory)
        self._create_certificate("ca", ROOT_EXTENSIONS)
        self._create_certificate("server", SERVER_EXTENSIONS, "-CA", "ca.pem", "-CAkey", "ca.key")

    def get_command(self):
        certificate = ["--tls-cert-file", "server.pem", "--tls-key-file", "server.key", "--tls-auth-clients", "no"]
        return [*super().get_command(), "--port", "0", "--tls-port", str(self.port), *certificate]

    def get_url(self):
        return f"rediss://127.0.0.1:{self.port}/0?ssl_ca_certs={Path(self.directory, 'ca.pem')}"

    def _create_certificate(self, name, extensions, *signing_options):
        command = ["openssl", "req", "-x509", "-nodes", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
        command += ["-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem", *signing_options]
        command += [argument for extension in extensions for argument in ("-addext", extension)]
        subprocess.run(command, cwd=self.directory, check=True, capture_output=True)


@pytest.fixture
def tls_redis():
    with TlsRedis.run_temporary() as server:
        yield server


def test_only_a_trusted_certificate_for_the_right_host_is_accepted(tls_redis, sqlite_site):
    site, trusted_url = sqlite_site, tls_redis.get_url()
    site.environment["RUBRICATOR_BROKER_URL"] = trusted_url.replace("127.0.0.1", "localhost")
    assert "Hostname mismatch" in site.run_command("check", check=False).stderr

    site.environment["RUBRICATOR_BROKER_URL"] = urlsplit(trusted_url)._replace(query="").geturl()
    assert "CERTIFICATE_VERIFY_FAILED" in site.run_command("check", check=False).stderr
    rejecting_worker = site.start_command("worker", "--processes", 1)
    wait_until(lambda: "CERTIFICATE_VERIFY_FAILED" in site.read_log())
    assert not site.list_workers()
    rejecting_worker.kill()

    site.environment |= {"RUBRICATOR_BROKER_URL": trusted_url, "CELERY_BROKER_URL": "memory://"}
    assert "Broker: Redis" in site.run_command("check").stdout
    site.start_worker(1)
    site.run_script("send_wake_ups", 1)
    with tls_redis.create_client() as client:
        assert client.info("commandstats")["cmdstat_lpush"]["calls"] == 1
        wait_until(lambda: not client.llen("rubricator"))
