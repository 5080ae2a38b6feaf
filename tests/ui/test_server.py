import os
import shutil
import signal
import socket
import ssl
import subprocess
import sys

import httpx
import pytest
from playwright.sync_api import expect

from morphlab import InputError

from helpers import PHOTO_A, find_free_port, start_server, wait_until
from page_actions import (
    BLEND,
    click_button,
    expand_accordion,
    get_image,
    get_region,
    open_tab,
    run_server,
    upload_photo,
    wait_until_idle,
)

pytestmark = pytest.mark.slow
# Runs in the server's process: records its id, and reports and refuses every connection except to itself.
SITE_CUSTOMIZE = """
import os, pathlib, sys

pathlib.Path("pid").write_text(str(os.getpid()))

def refuse_connection(event, arguments):
    if event == "socket.connect" or event == "socket.getaddrinfo" and arguments[0] != "127.0.0.1":
        print("Traceback:", event, arguments, flush=True)
        raise OSError("offline")

sys.addaudithook(refuse_connection)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGHUP")
def test_server_works_offline_behind_proxy_and_deletes_uploads_on_hangup(open_page, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(SITE_CUSTOMIZE)
    unwritable_path = str(tmp_path / "sitecustomize.py" / "home")
    proxy = f"127.0.0.1:{find_free_port()}"
    env = {"PYTHONPATH": str(tmp_path), "HOME": unwritable_path, "MORPHLAB_HOME": unwritable_path}
    env |= {"HTTP_PROXY": f"http://{proxy}", "ALL_PROXY": f"socks5://{proxy}", "NO_PROXY": "", "no_proxy": ""}
    env |= {"HF_HUB_DISABLE_TELEMETRY": "0"}  # Telemetry must be off without the variable that conftest.py sets.
    with start_server(directory=tmp_path, env=env) as url:
        page = open_page(
            {"morph.settings": "average", "demorph.method": "gallery", "detect.live": "none", "study.view": "report"},
            f"{url}/",
        )
        for title, label in (
            ("De-morph", "True A: Woman 1"),
            ("Detect", "Input: morph of Woman 1 and Woman 6"),
            ("Study", "Scores, by dlib"),
        ):
            open_tab(page, title)
            expect(get_image(page, label)).to_be_visible()
        expand_accordion(page, "Models and data")
        click_button(page, "Get london")
        expect(get_region(page, "artifact.london").get_by_role("alert")).to_contain_text("Not a directory")
        upload_photo(page, "photo-a", PHOTO_A)
        assert list(tmp_path.rglob(PHOTO_A.name))
        os.kill(process_id := int((tmp_path / "pid").read_text()), signal.SIGHUP)
        wait_until(lambda: os.waitid(os.P_PID, process_id, os.WEXITED | os.WNOHANG | os.WNOWAIT), timeout=120)
        assert not list(tmp_path.glob("morphlab-*"))


@pytest.mark.skipif(not shutil.which("openssl"), reason="creates a certificate with openssl")
def test_password_and_tls_guard_page_and_images_across_restart(open_page, lab, tmp_path):
    tls = tmp_path / "cert.pem", tmp_path / "key.pem"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*command.split(), "-out", tls[0], "-keyout", tls[1]], check=True, capture_output=True)
    config = {"port": find_free_port(), "password": "sésame", "tls": tls}

    def log_in(password):
        page.get_by_label("password").fill(password)
        page.get_by_role("button", name="Login").click()

    with run_server(lab, **config) as controller:
        url = controller.services.config.url
        page = open_page({"morph.blend": 0.3}, url, wait=False, ignore_https_errors=True)
        log_in("wrong")
        expect(page.get_by_text("Incorrect")).to_be_visible()
        log_in("sésame")
        wait_until_idle(page)
        with httpx.Client(verify=ssl.create_default_context(cafile=tls[0]), timeout=60) as client:
            assert client.get(get_image(page, "Morph").evaluate("image => image.src")).status_code == 401
            assert client.post(f"{url}page/sync", json={}).status_code == 401
    with run_server(lab, **config):
        page.get_by_role("slider", name=f"range slider for {BLEND}").fill("0.2")
        log_in("sésame")
        expect(page.get_by_text("the server was restarted")).to_be_visible()
        expect(page.get_by_label(f"number input for {BLEND}")).to_have_value("0.3")


def test_server_listens_on_ipv6_loopback(lab):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("IPv6 is unavailable")
    with run_server(lab, host="::1") as controller:
        url = controller.services.config.url
        assert url.startswith("http://[::1]:")
        assert httpx.get(f"{url}config", trust_env=False, timeout=60).json()["title"] == "morphlab"


def test_port_in_use_is_reported(lab):
    with socket.create_server(("127.0.0.1", 0)) as listener, pytest.raises(InputError, match="Cannot listen on"):
        run_server(lab, port=listener.getsockname()[1]).__enter__()
