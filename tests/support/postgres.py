"""A real Postgres, and a pgbouncer before it, from the system's binaries in a temporary folder."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import psycopg

PASSWORD = "owner-secret"
AS_USER = {"user": "postgres", "group": "postgres"} if os.geteuid() == 0 else {}  # it refuses to run as root


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _binaries():
    if found := shutil.which("initdb"):
        return Path(found).parent
    if versions := sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[4])):
        return versions[-1].parent
    return Path(subprocess.check_output(["pg_config", "--bindir"], text=True).strip())


class Server:
    def __init__(self, folder):
        self.folder = folder
        self.port = free_port()
        self._names = count()

    def run(self, *command):
        subprocess.run(command, cwd=self.folder, check=True, capture_output=True, **AS_USER)

    def control(self, action):
        self.run(_binaries() / "pg_ctl", "-D", "data", "-l", "log", "-m", "fast", "-w", action)

    def url(self, database="postgres", login=f"postgres:{PASSWORD}", port=None):
        return f"postgresql://{login}@127.0.0.1:{port or self.port}/{database}"

    def create(self, script="", options=""):
        """A new database, loaded with the script. Returns its URL."""
        name = f"db{next(self._names)}"
        execute(self.url(), f"CREATE DATABASE {name} {options}")
        if script:
            execute(self.url(name), script)
        return self.url(name)

    @contextmanager
    def pgbouncer(self):
        """In transaction mode, with one server connection for all clients. Yields its port."""
        port = free_port()
        (self.folder / "users").write_text(f'"postgres" "{PASSWORD}"\n')
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.port}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n"
            f"listen_port = {port}\nunix_socket_dir =\nauth_type = scram-sha-256\nauth_file = users\n"
            "pool_mode = transaction\ndefault_pool_size = 1\n"
        )
        command = [shutil.which("pgbouncer") or "/usr/sbin/pgbouncer", "-q", "pgbouncer.ini"]
        with subprocess.Popen(command, cwd=self.folder, **AS_USER) as process:
            try:
                for _ in range(200):
                    with socket.socket() as probe:
                        if probe.connect_ex(("127.0.0.1", port)) == 0:
                            break
                    time.sleep(0.05)
                yield port
            finally:
                process.kill()


def execute(url, script):
    with psycopg.connect(url, autocommit=True, client_encoding="UTF8") as connection:
        cursor = connection.execute(script)
        return cursor.fetchall() if cursor.description else None


def as_text(connection, sql):
    result = connection.execute(sql).pgresult
    cell = lambda row, place: None if (value := result.get_value(row, place)) is None else value.decode()  # noqa: E731
    return [tuple(cell(row, place) for place in range(result.nfields)) for row in range(result.ntuples)]


@contextmanager
def running_postgres(durable=False):
    with tempfile.TemporaryDirectory(prefix="tenfold-postgres-") as name:
        server = Server(Path(name))
        if AS_USER:
            shutil.chown(name, **AS_USER)
        (server.folder / "password").write_text(PASSWORD)
        initdb = "-D data -U postgres -E UTF8 --no-locale -A scram-sha-256 --pwfile password --no-sync"
        server.run(_binaries() / "initdb", *initdb.split())
        certificate = (
            "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout data/server.key -out data/server.crt"
        )
        server.run("openssl", *certificate.split())
        (server.folder / "data/server.key").chmod(0o600)
        with (server.folder / "data/postgresql.conf").open("a") as settings:
            settings.write(
                f"port = {server.port}\nlisten_addresses = '127.0.0.1'\nunix_socket_directories = ''\n"
                f"ssl = on\nfsync = {durable}\ntimezone = 'UTC'\n"
            )
        server.control("start")
        try:
            yield server
        finally:
            server.control("stop")
