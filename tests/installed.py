"""Installs Chromantis into a clean environment outside the checkout, and runs the demo and the web UI from there.

`python -m tests.installed wheel` builds a wheel, and `python -m tests.installed git` installs the last commit.
It downloads packages, so it is no part of `make test`.
"""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx

ROOT = Path(__file__).resolve().parents[1]
PACKAGES = ("chromantis_models", "chromantis_assets")
UI_STARTS_WITHIN_SECONDS = 120


def install(source, folder):
    subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
    pip = [folder / "venv/bin/pip", "--quiet", "--disable-pip-version-check"]
    requirement = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", folder, ROOT], check=True)
        (requirement,) = folder.glob("*.whl")
    subprocess.run(
        [*pip, "install", "--no-compile", "--constraint", ROOT / "requirements.lock", requirement], check=True
    )


def check_files(folder):
    (installed,) = folder.glob("venv/lib/*/site-packages")
    tracked = subprocess.check_output(["git", "ls-files", "sql", *PACKAGES], cwd=ROOT, text=True).split()
    expected = [f"chromantis_assets/{name}" if name.startswith("sql/") else name for name in tracked]
    assert [name for name in expected if not (installed / name).exists()] == []


def check_commands(folder):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment |= {"GIT_ALLOW_PROTOCOL": "file", "CHROMANTIS_HOME": str(folder / "counties")}
    chromantis, options = folder / "venv/bin/chromantis", {"cwd": folder, "env": environment}
    for arguments in (["demo"], ["example", "counties"], ["ingest"]):
        subprocess.run([chromantis, *arguments], check=True, stdout=subprocess.DEVNULL, **options)
    assert "<h1" in (folder / "chromantis-demo/simulated-report/index.html").read_text()

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [chromantis, "--home", "chromantis-demo/home", "ui", "--port", str(port)]
    ui = subprocess.Popen(command, start_new_session=True, **options)
    try:
        assert "forecasters" in assets_shown(port, ui)
    finally:
        ui.terminate()
        try:
            ui.wait(30)
        except subprocess.TimeoutExpired:
            os.killpg(ui.pid, signal.SIGKILL)


def assets_shown(port, ui):
    query, end = {"query": "{ assetNodes { assetKey { path } } }"}, time.monotonic() + UI_STARTS_WITHIN_SECONDS
    while time.monotonic() < end and ui.poll() is None:
        try:
            reply = httpx.post(f"http://127.0.0.1:{port}/graphql", json=query, trust_env=False).json()
            if reply["data"]["assetNodes"]:
                return json.dumps(reply)
        except httpx.TransportError:
            pass
        time.sleep(1)
    raise AssertionError("the web UI showed no assets")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        install(sys.argv[1], Path(scratch))
        check_files(Path(scratch))
        check_commands(Path(scratch))
    print(f"Installed from {sys.argv[1]}, the demo and the web UI work.")
