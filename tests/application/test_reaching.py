"""Reaching Label Studio: from another computer, under a prefix, and past a proxy."""

import http.client
import json
import os
import shlex
import shutil
import signal
import subprocess
import threading
from contextlib import ExitStack, closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import workbench
from tests.helpers import COMMAND, Rater, grade_by_hotkey, log_in, needs
from workbench.label_studio.server import PRIVATE, install
from workbench.store import access
from workbench.store.answers import Labels
from workbench.support.processes import child, free_port, service

LAPTOP, TABLET = "192.168.77.1", "192.168.77.2"


@pytest.fixture
def network():
    """Two network namespaces, joined by a cable and to nothing else. Gives the way into each."""
    for program in ("unshare", "nsenter", "ip"):
        needs(shutil.which(program), program)
    if subprocess.run(["unshare", "-rn", "true"]).returncode:
        pytest.skip("this system allows no network namespaces")
    with ExitStack() as stack:

        def namespace(*unshare):
            command = [*unshare, "sh", "-c", "echo; exec sleep 900"]
            holder = stack.enter_context(child(command, stdout=subprocess.PIPE))
            assert holder.stdout.readline()
            return holder.pid, [
                "nsenter",
                f"--target={holder.pid}",
                "-U",
                "-n",
                "--preserve-credentials",
            ]

        _, laptop = namespace("unshare", "-rn")
        other, tablet = namespace(*laptop, "unshare", "-n")
        cable = f"ip link add name wire type veth peer name wire netns {other}"
        subprocess.run([*laptop, *cable.split()], check=True)
        for inside, address in ((laptop, LAPTOP), (tablet, TABLET)):
            for step in (f"addr add {address}/24 dev wire", "link set wire up", "link set lo up"):
                subprocess.run([*inside, "ip", *step.split()], check=True)
        yield laptop, tablet


def test_a_restored_backup_is_shared_with_another_computer_until_ctrl_c(
    project, server, browser, network, tmp_path
):
    workbench.pick(project, 2, "random")
    rater = Rater(server, workbench.sync(project, server.url, server.token).page)
    email = f"{project.recall('name')}@example.org"
    workbench.raters(project, [email])
    rater.answer(rater.tasks()[0], "severe")
    # The project takes the running server's folder and login as its own.
    shutil.copytree(server.project.folder / "label-studio", project.folder / "label-studio")
    shutil.copy(server.project.folder / "secrets.json", project.folder)
    access.use(project, access.stored(project, "managed"))
    backup = workbench.backup(project, tmp_path / "b.zip")
    restored = workbench.restore(backup, tmp_path / "restored")
    assert not Labels(restored).of
    (forgetful,) = workbench.raters(restored, [email], new_password=True)

    laptop, tablet = network
    chromium = tmp_path / "chromium"
    program = shutil.which("chromium") or shutil.which("google-chrome")
    chromium.write_text(f'#!/bin/sh\nexec {shlex.join([*tablet, program])} "$@"\n')
    chromium.chmod(0o755)
    options = ["--share", "--no-schedule", "--no-dashboard", "--json"]
    command = [*laptop, *COMMAND, "-C", restored.folder, "up", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, process_group=0) as up:
        try:
            link = json.loads(up.stdout.readline())["raters"][email]
            assert link.startswith(f"http://{LAPTOP}:")
            flags = ["--disable-gpu", "--no-proxy-server"]
            with closing(browser.browser_type.launch(executable_path=chromium, args=flags)) as far:
                page = far.new_page()
                page.set_default_timeout(60_000)
                log_in(page, link.partition("/projects")[0], email, forgetful.password)
                grade_by_hotkey(page, link, lambda _: "2")
        finally:
            os.killpg(up.pid, signal.SIGINT)  # As a terminal does it.
    assert up.returncode == 0
    given = [(answer.rater, answer.label) for answer in Labels(restored).log]
    assert given == [(server.username, "severe"), (email, "mild")]


@contextmanager
def serving(relay):
    handlers = dict.fromkeys(["do_GET", "do_POST", "do_PATCH", "do_DELETE"], relay)
    handler = type("Handler", (BaseHTTPRequestHandler,), handlers | {"log_message": print})
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{proxy.server_port}"
        proxy.shutdown()


@pytest.fixture
def prefixed(server, tmp_path):
    """The same data from a second server, behind a proxy that serves only /studio/."""
    port = free_port(None, 0)

    def relay(request):
        if not request.path.startswith("/studio/"):
            return request.send_error(404)
        body = request.rfile.read(int(request.headers.get("Content-Length", 0)))
        with closing(http.client.HTTPConnection("127.0.0.1", port)) as behind:
            path = request.path.removeprefix("/studio")
            behind.request(request.command, path, body, dict(request.headers))
            reply = behind.getresponse()
            request.send_response_only(reply.status)
            for name, value in reply.getheaders():
                request.send_header(name, value)
            request.end_headers()
            request.wfile.write(reply.read())

    with serving(relay) as front:
        data = str(server.project.folder / "label-studio")
        settings = PRIVATE | {"HOST": f"{front}/studio", "BASE_DATA_DIR": data}
        variables = {f"LABEL_STUDIO_{name}": value for name, value in settings.items()}
        variables |= dict.fromkeys(["HTTPS_PROXY", "https_proxy"], front)
        command = [install(), "start", "-b", "--internal-host", "127.0.0.1", "--port", str(port)]
        health = f"{front}/studio/health/"
        with service("Label Studio", command, variables, health, tmp_path / "log"):
            yield f"{front}/studio"


def test_photos_load_from_a_server_under_a_prefix(project, server, prefixed, page):
    workbench.pick(project, 1, "random")
    workbench.sync(project, server.url, server.token)  # Its task lacks the prefix, as in 0.2.0.
    assert "outside" in workbench.doctor(project, prefixed, server.token)[-1].finding
    address = workbench.sync(project, prefixed, server.token).page
    assert "a photo loads" in workbench.doctor(project)[-1].finding
    (rater,) = workbench.raters(project, [f"{project.recall('name')}@example.org"])
    log_in(page, prefixed, rater.email, rater.password)
    pressed = grade_by_hotkey(page, address, lambda _: "3")
    workbench.sync(project)
    assert Labels(project).of == {pressed: 2}
    with pytest.raises(workbench.WorkbenchError, match="label-studio reset_password"):
        workbench.raters(project, [rater.email], new_password=True)


def test_no_token_goes_to_a_proxy(project, server, monkeypatch):
    heard = []
    with serving(lambda request: heard.append(request.path)) as proxy:
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        for name in ("http_proxy", "HTTP_PROXY", "all_proxy"):
            monkeypatch.setenv(name, proxy)
        workbench.sync(project, server.url, server.token)
        assert workbench.raters(project, [f"{project.recall('name')}@example.org"])[0].password
    assert not heard


def test_the_managed_server_stays_so_whatever_token_is_given(project):
    managed = access.Access("http://127.0.0.1:8080", "old", "lead@example.org", "password")
    access.use(project, managed)
    assert access.resolve(project, token="new").managed
    with project.lock(access.SERVER_LOCK):
        for url in (managed.url, "http://localhost:8080/"):
            found = access.resolve(project, url, "new")
            assert (found.managed, found.token) == (True, "new")
    # It is not running, so this is a server of the user's own on the same port.
    assert not access.resolve(project, managed.url, "theirs").managed
