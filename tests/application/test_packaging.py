import functools
import json
import site
import subprocess
import sys
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from uv import find_uv_bin

from tests.helpers import ROOT, rows, small_project
from workbench import WorkbenchError
from workbench.commands.demo import coffee
from workbench.commands.demo.running import DRAWN_SIZE

INSTALLED = """
import ssl, sys, swav, workbench
from streamlit.testing.v1 import AppTest
from workbench.dashboard import app
assert all(module.__file__.startswith(sys.prefix) for module in (swav, workbench, app))
assert ssl.SSLContext
from importlib.resources import files
assert files("exporters").joinpath("requirements/jetson-tx2.txt").is_file()
page = AppTest.from_file(app.__file__, default_timeout=120).run()
assert not page.exception and page.metric[1].value == "60", page
"""


def test_a_wheel_runs_the_demo_and_the_dashboard_outside_the_checkout(tmp_path):
    run = functools.partial(subprocess.run, cwd=tmp_path, check=True, stdout=subprocess.PIPE)
    uv, home = find_uv_bin(), tmp_path / "venv"
    run([uv, "build", "-q", "--wheel", "--out-dir", tmp_path, ROOT])
    run([uv, "venv", "-q", "--python", sys.executable, home])
    run([uv, "pip", "install", "-q", "--python", home, "--no-deps", *tmp_path.glob("*.whl")])
    # The dependencies are borrowed, but not the editable install: nested .pth files are not read.
    (next(home.glob("lib/*/site-packages")) / "borrowed.pth").write_text(site.getsitepackages()[0])
    small_project(tmp_path / "demo", size=DRAWN_SIZE)
    demo = json.loads(run([home / "bin" / "workbench", "demo", "--rounds", "2", "--json"]).stdout)
    assert "drawn" in demo["about"]
    assert [one["model"]["spent"] for one in demo["curve"]] == [30, 60]
    run([home / "bin" / "python", "-c", INSTALLED], cwd=tmp_path / "demo")


def test_the_coffee_download_reads_its_authors_layout(tmp_path):
    (tmp_path / "site" / "leaf").mkdir(parents=True)
    (tmp_path / "site" / "dataset.csv").write_text(
        "id,predominant_stress,severity\n1,0,0\n90,2,4\n"
    )
    (tmp_path / "site" / "leaf" / "1.jpg").write_bytes(b"one")
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        source = f"http://127.0.0.1:{server.server_port}"
        with pytest.raises(WorkbenchError, match="could not be downloaded"):
            coffee.download(tmp_path / "coffee", source)
        (tmp_path / "site" / "leaf" / "90.jpg").write_bytes(b"ninety")
        photos, labels = coffee.download(tmp_path / "coffee", source)
        server.shutdown()
    assert (photos / "90.jpg").read_bytes() == b"ninety"
    assert [row["label"] for row in rows(labels)] == ["healthy", "very_high"]
