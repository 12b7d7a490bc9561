"""compose.yaml's services as plain processes, with only the addresses changed. No container is built or run."""

import re
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import requests
import yaml

from ciboard.runtime.environment import VARIABLES
from tests.support.github import TOKEN
from tests.support.services import free_port, wait_for
from tests.support.syncing import NAME, add_runs, ago
from tests.system.parts import Api, installation, new_token

pytestmark = pytest.mark.system

SERVICES = yaml.safe_load((Path(__file__).parents[2] / "compose.yaml").read_text())["services"]
PASSWORD = "p@ss/w:rd#with-marks"


def environment(service, env_file):
    """As Compose fills it in: a name with no value is passed on if it is set."""

    def filled(found):
        name, how, text = found.groups()
        return env_file[name] if how == "?" else text * (name in env_file)

    return {
        name: env_file[name] if value is None else re.sub(r"\$\{(\w+):([?+])(.*?)}", filled, value)
        for name, value in SERVICES[service]["environment"].items()
        if value is not None or name in env_file
    }


def set_up_as_the_image_does(postgres, env):
    postgres.query(f"CREATE DATABASE {env['POSTGRES_DB']}")
    postgres.query(f"ALTER USER {env['POSTGRES_USER']} PASSWORD '{env['POSTGRES_PASSWORD']}'")
    rules = Path(postgres.query("SHOW hba_file")[0][0])
    rules.write_text(f"host {env['POSTGRES_DB']} all 127.0.0.1/32 md5\n{rules.read_text()}")
    postgres.query("SELECT pg_reload_conf()")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with installation(tmp_path_factory.mktemp("compose")) as site:
        product, port = site.product, free_port()
        env_file = {
            "POSTGRES_PASSWORD": PASSWORD,
            "CIBOARD_SECRET_KEY": product.env["CIBOARD_SECRET_KEY"],
            "GITHUB_API_URL": site.github.url,
            "GITHUB_TOKEN": TOKEN,
        }
        addresses = {
            "postgres:5432": f"127.0.0.1:{urlsplit(site.postgres.url).port}",
            "redis:6379": urlsplit(site.redis.url).netloc,
            "0.0.0.0": "127.0.0.1",
            "8000": str(port),
        }

        def local(text):
            return re.sub("|".join(addresses), lambda found: addresses[found[0]], text).replace("$$", "$")

        def env(service):
            given = environment(service, env_file)
            return given | {name: local(given[name]) for name in ("DATABASE_URL", "REDIS_URL")}

        def is_healthy(service):
            kind, *words = map(local, SERVICES[service]["healthcheck"]["test"])
            command = ["sh", "-c", *words] if kind == "CMD-SHELL" else [sys.executable, *words[1:]]
            return subprocess.run(command, env=product.env, capture_output=True).returncode == 0

        set_up_as_the_image_does(site.postgres, environment("postgres", env_file))
        from_the_image = {name: product.env[name] for name in ("PATH", "HOME", "CIBOARD_HOME", "PYTHONUNBUFFERED")}
        product.env = from_the_image
        product.home.mkdir()
        product.run(*SERVICES["migrate"]["command"], **env("migrate"))
        lasting = ["web", "worker", "beat"]
        assert not any(map(is_healthy, lasting))
        site.processes = [product.start(*map(local, SERVICES[name]["command"]), **env(name)) for name in lasting]
        for name, process in zip(lasting, site.processes, strict=True):
            process.wait_until(lambda name=name: is_healthy(name))
        product.env = from_the_image | env("web")  # as under `docker compose exec web`
        site.url = f"http://127.0.0.1:{port}"
        yield site


def test_every_setting_is_passed_on_and_no_secret_has_a_default():
    not_for_containers = {"CIBOARD_HOME", "CIBOARD_RULES", "CIBOARD_TOKEN"}
    assert VARIABLES.keys() - SERVICES["web"]["environment"].keys() == not_for_containers
    for service in SERVICES.values():
        for name, value in service.get("environment", {}).items():
            if re.search("PASSWORD|SECRET|TOKEN|KEY", name):
                assert value is None or re.fullmatch(r"\$\{\w+:\?.*}", value), name


@pytest.mark.parametrize("service", ["web", "worker", "beat"])
def test_a_proxy_is_passed_on_and_a_bundle_is_mounted(service):
    needed = {"POSTGRES_PASSWORD": "a", "CIBOARD_SECRET_KEY": "b"}
    proxy = {"HTTPS_PROXY": "http://proxy.example.com:3128", "NO_PROXY": "chat.example.com"}
    given = environment(service, needed | proxy | {"REQUESTS_CA_BUNDLE": "./company.pem"})
    _, mount = SERVICES[service]["volumes"]
    assert proxy.items() <= given.items()
    assert (mount["source"], mount["target"]) == ("${REQUESTS_CA_BUNDLE:-/dev/null}", given["REQUESTS_CA_BUNDLE"])
    assert environment(service, needed)["REQUESTS_CA_BUNDLE"] == ""


def test_only_the_web_is_published_and_on_loopback():
    ports = {name: service["ports"] for name, service in SERVICES.items() if "ports" in service}
    assert ports == {"web": ["${PUBLISH_ON:-127.0.0.1:8000}:8000"]}


@pytest.mark.slow
def test_beat_keeps_a_repository_current_with_no_sync_command(site):
    add_runs(hosted := site.github.repository(NAME), [ago(days=2), ago(days=1)])
    token = new_token(site.product, "--write")
    added = requests.post(
        f"{site.url}/api/v1/repos", json={"repository": NAME}, headers={"Authorization": f"Bearer {token}"}, timeout=60
    )
    assert added.ok, added.text

    def shows(executions):
        summary = Api(site.url, token).get(NAME, "summary")
        return summary["executions"] == executions and summary["coverage"]["complete"]

    wait_for(lambda: shows(2), explain=site.product.output)
    add_runs(hosted, [ago(minutes=20)])
    # As if the minute between polls had passed.
    site.product.python(
        "from ingest.models import SyncState as S; S.objects.update(polled_at=S.objects.get().polled_at - 60)"
    )
    wait_for(lambda: shows(3), explain=site.product.output)
    assert len(site.github.asked("/jobs\\?")) == 3

    report = site.product.run("doctor").stdout
    assert all(
        f"ok       {part}:" in report for part in ("Database", "Broker", "Worker", "Beat", "Checks", "Logs", "Sync")
    )
    assert site.product.run("login-link").stdout.startswith(site.url)
    assert [process.stop() for process in site.processes] == [0, 0, 0]
    assert "Traceback" not in site.product.output()
