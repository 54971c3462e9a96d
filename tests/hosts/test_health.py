"""/healthz, of a server and of a worker, is 503 for as long as nothing can be stored."""

import resource
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx2
import pytest

from tests.support.postgres import execute, free_port
from tests.support.serving import Running, eventually

pytestmark = pytest.mark.usefixtures("provider")

IN_A_NAMESPACE = ["unshare", "--map-root-user", "--mount"]


def health(url):
    with suppress(httpx2.TransportError):
        return httpx2.get(f"{url}/healthz", verify=False, timeout=20)


@pytest.mark.skipif(sys.platform != "linux", reason="it mounts a tmpfs")
@pytest.mark.parametrize(
    ("folder", "config", "cause"), [(".tenfold", "", "home folder"), ("disk", 'store = "disk/a.db"', "store's folder")]
)
def test_a_full_disk_is_unhealthy_until_there_is_room(tmp_path, folder, config, cause):
    Path(folder).mkdir()
    Path("tenfold.toml").write_text(f'model = "openai:m"\n{config}')
    mount = f"mount -t tmpfs -o size=2m tmpfs {folder}"
    if subprocess.run([*IN_A_NAMESPACE, *mount.split()], check=False).returncode:
        pytest.skip("this user may not mount a file system")
    url = f"http://127.0.0.1:{(port := free_port())}"
    serve = [sys.executable, "-m", "tenfold", "serve", "--port", str(port)]
    with subprocess.Popen([*IN_A_NAMESPACE, "sh", "-c", f'{mount} && exec "$@"', "sh", *serve]) as server:
        try:
            assert eventually(lambda: health(url)).status_code == 200
            filler = Path(f"/proc/{server.pid}/root{tmp_path}/{folder}/filler")
            with pytest.raises(OSError, match="No space"):
                filler.write_bytes(bytes(3 << 20))
            full = health(url)
            assert (full.status_code, f"{cause} cannot be written: No space" in full.text) == (503, True)
            filler.unlink()
            assert health(url).status_code == 200
        finally:
            server.kill()


@pytest.mark.skipif(sys.platform != "linux", reason="it sets another process's limits")
def test_a_server_and_a_worker_are_unhealthy_while_they_cannot_write_the_home_folder_or_the_store(postgres):
    def statuses():
        """A worker that lost its lease in an outage starts again, and gives no answer until it has."""
        return [answer and answer.status_code for answer in (health(each.url) for each in both)]

    def alter_store(setting):
        database = store.rpartition("/")[2]
        execute(postgres.url(), f"ALTER DATABASE {database} {setting}")
        execute(
            postgres.url(), f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = '{database}'"
        )

    store = postgres.create()
    Path("tenfold.toml").write_text(f'model = "openai:m"\nstore = "{store}"\nworkers = true')
    with ExitStack() as ending:
        for each in (both := [Running("serve"), Running("worker")]):
            ending.callback(each.end)
        pids = [each.wait().process.pid for each in both]

        for largest_file, status in ((0, 503), (resource.RLIM_INFINITY, 200)):
            for pid in pids:
                resource.prlimit(pid, resource.RLIMIT_FSIZE, (largest_file, resource.RLIM_INFINITY))
            assert statuses() == [status, status]

        for harm, cure in (
            ("SET default_transaction_read_only = on", "RESET ALL"),
            ("ALLOW_CONNECTIONS false", "ALLOW_CONNECTIONS true"),
        ):
            alter_store(harm)
            assert statuses() == [503, 503]
            alter_store(cure)
            eventually(lambda: statuses() == [200, 200])
    assert execute(store, "SELECT key FROM tenfold_store.settings") == []
