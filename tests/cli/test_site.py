import re
import shutil
import ssl
import stat
import subprocess
import sys

import httpx2 as httpx

from tests.served import Running, Served, eventually, login, write_site


def test_a_new_site_checks_and_takes_users_and_tokens(run, tmp_path):
    site = tmp_path / "北厂"
    assert run("init", site).status == run("check", site).status == 0
    assert stat.S_IMODE((site / "site.toml").stat().st_mode) == 0o600
    assert "is a site already" in run("init", site).err
    assert "`roundsman init` makes one" in run("serve", tmp_path).err

    adding = [sys.executable, "-m", "roundsman", "user", "add", site, "shift-a", "--role", "Operator"]
    subprocess.run(adding, input=b"correct horse\r\n", check=True)
    assert run("user", "list", site).out.split() == ["operator", "shift-a"]
    [token] = run("token", "create", site, "--role", "viewer").out.splitlines()
    with Running(site) as running:
        assert running.site.users.log_in("shift-a", "correct horse", "here")
        bearer = {"Authorization": f"Bearer {token}"}
        assert running.http.get("/site", headers=bearer).json()["name"] == "北厂"
        assert run("token", "revoke", site, 1).status == 0
        assert running.http.get("/site", headers=bearer).status_code == 401


def test_the_doctor_tries_the_cameras_and_says_what_is_missing(run, tmp_path, cameras, dial):
    sections = {n: login(cameras.add(n, dial.at(4), fault=fault)) for n, fault in (("a", None), ("b", "password"))}
    write_site(tmp_path, cameras=sections, points={n: {"camera": n, "model": dial.model} for n in "ab"})
    bare = {"ROUNDSMAN_BACKBONES": str(tmp_path), "HF_HOME": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    ran = run("doctor", tmp_path, env=bare)
    for line in ("ok +Libraries", "absent +Backbone mobilenet .*cannot be reached", "ok +Point a", "broken +Point b"):
        assert re.search(line, ran.out)
    assert (ran.status, sections["b"]["password"] in ran.out + ran.err) == (2, False)


def test_a_served_site_refuses_a_second_and_its_backup_restores(run, tmp_path, cameras, dial):
    pump = cameras.add("pump", dial.at(7))
    point = {"camera": "pump", "model": "models/dial.rmodel", "every": "50ms", "alarm": {"above": 6}}
    folder = write_site(tmp_path / "site", cameras={"pump": login(pump)}, points={"p": point})
    (folder / "models").mkdir()
    shutil.copy(dial.model, folder / "models")
    with Served(folder) as site:
        assert site.url.startswith("http://127.0.0.1:")
        [alarm] = eventually(site.alarms)
        site.post(f"/alarms/{alarm['id']}/confirm", note="real")
        path, present = f"/alarms/{alarm['id']}", {"message": None, "value": None}  # which follow the needle
        before = site.get(path) | present, site.http.get(f"{path}/evidence/drawn").content
        assert "already being served" in run("serve", folder, "--port", site.http.base_url.port).err
        assert "cannot listen" in run("serve", write_site(tmp_path / "other"), "--port", site.http.base_url.port).err
        assert run("backup", folder, tmp_path / "site.zip").status == 0
    assert site.process.returncode == 0
    assert pump.password not in site.log.read_text()
    assert stat.S_IMODE((tmp_path / "site.zip").stat().st_mode) == 0o600

    assert "already holds files" in run("restore", tmp_path / "site.zip", folder).err
    (tmp_path / "cut.zip").write_bytes((tmp_path / "site.zip").read_bytes()[:5000])
    assert "cut off" in run("restore", tmp_path / "cut.zip", tmp_path / "new").err
    shutil.rmtree(folder)
    assert run("restore", tmp_path / "site.zip", tmp_path / "new").status == 0
    with Running(tmp_path / "new") as restored:
        restored.results_later("p")
        assert (restored.get(path) | present, restored.http.get(f"{path}/evidence/drawn").content) == before
        assert restored.http.get("/points", headers={"Authorization": f"Bearer {site.token}"}).status_code == 200


def test_tls(run, tmp_path):
    certificate, key, folder = tmp_path / "cert.pem", tmp_path / "key.pem", write_site(tmp_path / "site")
    making = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=site -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*making.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True)
    assert "not a PEM certificate and its" in run("serve", folder, "--tls-cert", certificate).err
    with Served(folder, "--tls-cert", certificate, "--tls-key", key) as site:
        trusting = ssl.create_default_context(cafile=certificate)
        assert httpx.get(f"{site.url}/healthz", verify=trusting, trust_env=False).json()["status"] == "ok"
        assert site.url.startswith("https://")
