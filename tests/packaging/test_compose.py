"""What the compose files and the Dockerfile say. test_stack.py runs it."""

import re

import pytest

from bootstrap import ROOT
from chatapp.base import config
from tests.support.compose import configure

DOCKERFILE = (ROOT / "Dockerfile").read_text()
ONCE = {"setup", "migrate"}


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    return configure(tmp_path_factory.mktemp("compose"))


def test_with_no_settings_one_port_is_published_and_it_is_the_origin(services):
    published = [(n, p["published"]) for n, each in services.items() for p in each.get("ports", [])]
    assert published == [("nginx", "443")]
    origin = services["web"]["environment"]["HEARTH_ORIGIN"]
    assert config.load({"HEARTH_ORIGIN": origin}).origin == "https://localhost"


def test_every_service_is_unprivileged_and_those_that_stay_are_checked_and_restarted(services):
    for name, service in services.items():
        assert service["user"].partition(":")[0] not in ("0", "root"), name
        assert service["cap_drop"] == ["ALL"], name
        assert service["restart"] == ("no" if name in ONCE else "unless-stopped"), name
        assert ("healthcheck" in service) == (name not in ONCE), name
        assert config.misspellings(service.get("environment", {})) == []


def test_images_are_pinned_to_a_release(services):
    images = [service["image"] for service in services.values() if "image" in service]
    images += re.findall(r"^FROM (\S+:\S+)", DOCKERFILE, re.MULTILINE)
    assert len(images) == 6
    assert [image for image in images if not re.search(r":v?\d+\.\d+", image)] == []


def test_the_image_has_each_stage_and_owns_each_volume_that_our_services_ask_for(services):
    owned = " ".join(re.findall(r"install -d -o hearth .*", DOCKERFILE)).split()
    for service in (each for each in services.values() if "build" in each):
        assert f" AS {service['build']['target']}\n" in DOCKERFILE
        assert {v["target"] for v in service["volumes"] if v["type"] == "volume"} <= set(owned)


def test_the_override_takes_away_the_gpu_and_nothing_else(services, tmp_path):
    with_gpu = services["engine"]
    (device,) = with_gpu["deploy"]["resources"]["reservations"]["devices"]
    assert (device["driver"], device["capabilities"]) == ("nvidia", ["gpu"])
    without = configure(tmp_path, "docker-compose.cpu.yml")["engine"]
    assert without["build"]["target"] == "app"
    assert "deploy" not in without
    assert {key for key in with_gpu if with_gpu[key] != without.get(key)} == {"build", "deploy"}
