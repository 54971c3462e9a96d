"""Running commands in tests, and seeing what is left of them."""

import secrets
import subprocess
import sys

import pytest

needs_sandbox = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has bubblewrap")


async def sh(app, command, **arguments):
    text = (await app.call("Bash", {"command": command, **arguments})).text
    assert "internal error" not in text
    assert "nothing was run" not in text
    return text


def long_sleep():
    """A command that can be told from every other on the machine."""
    return f"sleep 9{secrets.randbelow(10**7):07}"


def running(command):
    return subprocess.check_output(["ps", "-Ao", "args"], text=True).split("\n").count(command)


def git(folder, script):
    return subprocess.check_output(script, shell=True, cwd=folder, text=True, stderr=subprocess.STDOUT)
