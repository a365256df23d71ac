"""Real servers for the tests. A missing one skips its tests, or fails them in CI."""

import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from tests import forking

INSTALLED_BY_CI = Path(__file__).parents[1] / ".services"
# A small heap and the quick compiler alone: the tests need a fast start more than a fast server.
JAVA_OPTIONS = """\
-Xms384m
-Xmx384m
-XX:+UseSerialGC
-XX:TieredStopAtLevel=1
-javaagent:agent/opensearch-agent.jar
"""


def program(*names):
    folders = [INSTALLED_BY_CI / "bin", INSTALLED_BY_CI / "actionlint/bin", "/usr/sbin"]
    path = os.pathsep.join([os.environ["PATH"], *map(str, folders)])
    for name in names:
        if found := shutil.which(name, path=path):
            return found
    return _missing(f"{names[0]} is not on PATH")


def _missing(reason):
    report = pytest.fail if os.environ.get("CI") else pytest.skip
    return report(reason)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, what, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return result


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


class Service:
    """A server process on a loopback port."""

    def __init__(self, command, port, cold=True, **popen):
        self.command, self.port, self.popen = [str(part) for part in command], port, popen | {"cold": cold}

    def start(self):
        self.process = forking.Popen(self.command, **{"stdout": subprocess.DEVNULL, **self.popen})
        wait_until(lambda: self.is_ready() or self.process.poll() is not None, self.command[0], 300)
        assert self.process.poll() is None, f"{self.command[0]} exited with {self.process.returncode}"
        return self

    def is_ready(self):
        return is_listening(self.port)

    def stop(self):
        self.process.kill()
        self.process.wait()

    __enter__ = start

    def __exit__(self, *_):
        self.stop()


def mongod(folder, *flags):
    port = free_port()
    command = [program("mongod"), "--dbpath", folder, "--port", port, "--bind_ip", "127.0.0.1"]
    return Service([*command, "--nounixsocket", "--wiredTigerCacheSizeGB", "0.25", *flags], port)


def redis_server(folder):
    port = free_port()
    return Service([program("redis-server"), "--port", port, "--bind", "127.0.0.1", "--dir", folder], port)


def nginx(folder, port, directives):
    """Serves `folder`/www, in one process."""
    temporary = " ".join(
        f"{name}_temp_path tmp;" for name in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid nginx.pid; events {{}} http {{ {temporary} access_log off;"
        f"types {{ text/html html; text/xml xml; }} "
        f"server {{ listen 127.0.0.1:{port}; root www;\n{directives}}} }}",
        "utf-8",
    )
    return Service([program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"], port)


@contextmanager
def apache(www, port, directives=""):
    """Serves a copy of `www` with compression on, and gives the path of its log of statuses."""
    httpd = program("apache2")
    with (
        tempfile.TemporaryDirectory() as name
    ):  # as root it turns into another user, who cannot read pytest's
        folder = Path(name)
        folder.chmod(0o755)
        shutil.copytree(www, folder / "www")
        modules = ("mpm_event", "authz_core", "alias", "dir", "mime", "filter", "deflate")
        lines = [f"LoadModule {each}_module /usr/lib/apache2/modules/mod_{each}.so" for each in modules]
        lines += [f"Listen 127.0.0.1:{port}", "ServerName 127.0.0.1", "PidFile pid", "ErrorLog errors"]
        lines += ["User nobody", "Group nogroup", "DocumentRoot www", 'CustomLog statuses "%>s %U"']
        lines += ["TypesConfig /dev/null", "AddType text/html .html", "AddType text/xml .xml"]
        lines += ["AddOutputFilterByType DEFLATE text/html text/xml", directives]
        (folder / "httpd.conf").write_text("\n".join(lines) + "\n", "utf-8")
        with Service([httpd, "-X", "-d", folder, "-f", "httpd.conf"], port):
            yield folder / "statuses"


class _OpenSearch(Service):
    def is_ready(self):
        health = f"http://127.0.0.1:{self.port}/_cluster/health?wait_for_status=yellow&timeout=1s"
        with suppress(OSError), urllib.request.urlopen(health, timeout=10):
            return True
        time.sleep(0.2)
        return False


class _PostgreSQL(Service):
    def is_ready(self):
        probe = [Path(self.command[0]).with_name("pg_isready"), "-h", "127.0.0.1", "-p", str(self.port), "-q"]
        return subprocess.run(probe).returncode == 0

    def stop(self):
        self.process.send_signal(signal.SIGQUIT)  # as abrupt as a kill, but its children end too
        self.process.wait()


@contextmanager
def opensearch():
    with _without_root("opensearch") as (installation, folder, popen):
        config = folder / "config"
        shutil.copytree(installation / "libexec/opensearch/config", config)
        (config / "jvm.options").write_text(JAVA_OPTIONS)
        shutil.chown(config, popen.get("user", os.getuid()))
        port = free_port()
        settings = {
            "discovery.type": "single-node",
            "network.host": "127.0.0.1",
            "http.port": port,
            "transport.port": free_port(),
            "http.max_content_length": "1mb",  # as behind nginx with its defaults
            "path.data": folder / "data",
            "path.logs": folder / "logs",
            "cluster.routing.allocation.disk.threshold_enabled": "false",
        }
        environment = os.environ | {
            "OPENSEARCH_JAVA_HOME": str(installation / "lib/jvm"),
            "OPENSEARCH_PATH_CONF": str(config),
            "OPENSEARCH_TMPDIR": str(folder),
            "TMPDIR": str(folder),
        }
        command = [
            installation / "bin/opensearch",
            *(f"-E{name}={value}" for name, value in settings.items()),
        ]
        with _OpenSearch(command, port, env=environment, **popen) as server:
            yield server


@contextmanager
def postgresql():
    """Its superuser is postgres, who needs no password. Other users do."""
    with _without_root("postgresql") as (installation, folder, popen):
        data, port = folder / "data", free_port()
        create = [installation / "bin/initdb", data, "-U", "postgres", "-A", "trust", "-E", "UTF8"]
        subprocess.run([*create, "--no-locale", "--no-sync"], check=True, stdout=subprocess.DEVNULL, **popen)
        (data / "pg_hba.conf").write_text(
            "host all postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
        )
        command = [installation / "bin/postgres", "-D", data, "-h", "127.0.0.1", "-p", port, "-k", "", "-F"]
        with _PostgreSQL([*command, "--log_min_messages=panic"], port, **popen) as server:
            yield server


@contextmanager
def _without_root(name):
    """For a server that refuses to run as root: its installation, a folder of its own, and how to start it.

    PATH is not searched, since a PostgreSQL found there may lack pgvector.
    """
    installation = (INSTALLED_BY_CI / name).resolve()
    if not installation.is_dir():
        _missing(f"{name} is not in .services, where .ci/run installs it")
    with tempfile.TemporaryDirectory(prefix=f"{name}-", dir="/tmp") as temporary:
        folder = Path(temporary)
        popen = {"cwd": folder}
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            popen |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            os.chown(folder, nobody.pw_uid, nobody.pw_gid)
        yield installation, folder, popen
