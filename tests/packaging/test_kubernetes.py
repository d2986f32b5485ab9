"""The manifests against Kubernetes' and Ray's schemas, each other, and our own commands.

No package holds the schema of KubeRay's RayService. Its pods and its Serve config are checked.
"""

import copy
import re
from importlib.metadata import version

import kubernetes_validate
import pytest
import yaml
from kubernetes_validate.utils import ValidationError

from bootstrap import ROOT
from chatapp.base import config
from chatapp.ops.containers import command

FOLDER = ROOT / "deploy/kubernetes"
DOCKERFILE = (ROOT / "Dockerfile").read_text()
KUSTOMIZATION = yaml.safe_load((FOLDER / "kustomization.yaml").read_text())
OBJECTS = {
    (each["kind"], each["metadata"]["name"]): each
    for name in KUSTOMIZATION["resources"]
    for each in yaml.safe_load_all((FOLDER / name).read_text())
}
SETTINGS = OBJECTS["ConfigMap", "hearth"]["data"]
RAY_SERVICE = OBJECTS["RayService", "engine"]["spec"]
RAY = RAY_SERVICE["rayClusterConfig"]
SERVE = yaml.safe_load(RAY_SERVICE["serveConfigV2"])
(RAY_WORKERS,) = RAY["workerGroupSpecs"]
APP_PODS = {n: o["spec"]["template"] for (kind, n), o in OBJECTS.items() if kind == "Deployment"}
PODS = APP_PODS | {"head": RAY["headGroupSpec"]["template"], "gpu": RAY_WORKERS["template"]}


def containers(pod):
    return [*pod["spec"].get("initContainers", []), *pod["spec"]["containers"]]


@pytest.mark.parametrize("release", ["1.30", "1.37"])
def test_every_object_and_rays_pods_fit_the_strict_schemas(release):
    objects = [each for each in OBJECTS.values() if each["kind"] != "RayService"]
    objects += [{"apiVersion": "v1", "kind": "Pod", **PODS[name]} for name in ("head", "gpu")]
    for each in objects:
        assert kubernetes_validate.validate(each, release, strict=True) == release
    misspelt = copy.deepcopy(objects[-1])
    misspelt["spec"]["containers"][0]["livenessProbe"]["timeout"] = 5
    with pytest.raises(ValidationError, match="timeout"):
        kubernetes_validate.validate(misspelt, release, strict=True)


def test_every_file_and_image_is_listed_and_every_reference_leads_somewhere():
    files = {file.name for file in FOLDER.iterdir()}
    assert files == {"kustomization.yaml", *KUSTOMIZATION["resources"]}
    images = {container["image"] for pod in PODS.values() for container in containers(pod)}
    assert images == {image["name"] for image in KUSTOMIZATION["images"]}
    assert all(f" AS {image.removeprefix('hearth-')}\n" in DOCKERFILE for image in images)
    for pod in PODS.values():
        volumes = {each["name"]: each for each in pod["spec"].get("volumes", [])}
        for mount in (m for each in containers(pod) for m in each.get("volumeMounts", [])):
            claim = volumes[mount["name"]]["persistentVolumeClaim"]["claimName"]
            assert ("PersistentVolumeClaim", claim) in OBJECTS
    for name, pod in APP_PODS.items():
        assert OBJECTS["Deployment", name]["spec"]["selector"]["matchLabels"] == {"app": name}
        assert pod["metadata"]["labels"] == {"app": name}
    (rule,) = OBJECTS["Ingress", "web"]["spec"]["rules"]
    assert config.load(SETTINGS).origin == f"https://{rule['host']}"
    assert config.misspellings(SETTINGS) == []


def test_every_pod_is_unprivileged_and_probed():
    for name, pod in PODS.items():
        assert pod["spec"]["securityContext"]["runAsNonRoot"], name
        for container in containers(pod):
            assert container["securityContext"]["capabilities"] == {"drop": ["ALL"]}, name
        (main,) = pod["spec"]["containers"]
        assert {"startupProbe", "readinessProbe", "livenessProbe"} <= main.keys(), name


@pytest.mark.parametrize("name", ["web", "worker"])
def test_it_scales_and_an_update_takes_no_pod_away_before_its_successor_is_ready(name):
    deployment = OBJECTS["Deployment", name]["spec"]
    assert deployment["strategy"]["rollingUpdate"]["maxUnavailable"] == 0
    assert "replicas" not in deployment  # or each `kubectl apply` would undo the autoscaler's work
    assert OBJECTS["HorizontalPodAutoscaler", name]["spec"]["scaleTargetRef"]["name"] == name
    assert "cpu" in APP_PODS[name]["spec"]["containers"][0]["resources"]["requests"]


@pytest.mark.parametrize("name", APP_PODS)
def test_each_pod_migrates_and_then_runs_its_part(name, monkeypatch):
    ran = []
    for part in ("migrate", name):

        def record(part=part, **_):
            ran.append(part)

        record.__name__ = part
        monkeypatch.setattr(command, part, record)
    for container in containers(APP_PODS[name]):
        assert container["command"][:2] == ["hearth", "service"]
        command.main(container["command"][2:])
    assert ran == ["migrate", name]


@pytest.mark.filterwarnings("ignore::DeprecationWarning:ray")
def test_ray_takes_the_serve_config_and_it_builds_replicas_that_fit_the_pods(monkeypatch):
    from ray._common.utils import import_attr
    from ray.scripts.scripts import start
    from ray.serve.schema import ServeDeploySchema

    assert SERVE.keys() <= ServeDeploySchema.model_fields.keys()
    schema = ServeDeploySchema.model_validate(SERVE)
    (application,) = schema.applications
    build = import_attr(application.import_path)
    with pytest.raises(SystemExit):
        build(application.args)  # with no key
    monkeypatch.setenv("HEARTH_ENGINE_KEY", "secret")
    engine = build(application.args)._bound_deployment.init_args[0]._bound_deployment

    (pod,) = RAY_WORKERS["template"]["spec"]["containers"]
    assert engine.ray_actor_options == {
        "num_cpus": int(RAY_WORKERS["rayStartParams"]["num-cpus"]),
        "num_gpus": pod["resources"]["limits"]["nvidia.com/gpu"],
    }
    scaling = engine._deployment_config.autoscaling_config
    assert scaling.min_replicas == RAY_WORKERS["minReplicas"]
    assert scaling.max_replicas == RAY_WORKERS["maxReplicas"]
    assert pod["ports"] == [{"name": "serve", "containerPort": schema.http_options.port}]
    assert SETTINGS["HEARTH_ENGINE_URL"] == f"http://engine-serve-svc:{schema.http_options.port}"
    known = {flag for option in start.params for flag in option.opts}
    for group in (RAY["headGroupSpec"], RAY_WORKERS):
        assert {f"--{name}" for name in group["rayStartParams"]} <= known
    assert RAY["rayVersion"] == version("ray")


def test_ray_wants_a_token_and_the_app_reaches_only_the_engines_port():
    assert RAY["authOptions"] == {"mode": "token"}
    assert RAY["headGroupSpec"]["serviceType"] == "ClusterIP"
    policy = OBJECTS["NetworkPolicy", "engine"]["spec"]
    for name in ("head", "gpu"):
        assert PODS[name]["metadata"]["labels"] == policy["podSelector"]["matchLabels"]
    own, app, operator = policy["ingress"]
    assert own["from"] == [{"podSelector": policy["podSelector"]}]
    assert app["ports"] == [{"port": SERVE["http_options"]["port"]}]
    assert operator["from"][0]["namespaceSelector"]["matchLabels"]


def test_the_images_file_keeps_ray_from_asking_the_clouds(tmp_path, monkeypatch):
    from ray._common.usage import usage_lib

    asked = []
    monkeypatch.setattr(usage_lib, "get_cloud_from_metadata_requests", lambda: asked.append(1))
    content, name = re.search(r"RUN echo '(.*)' > (ray_\S+)", DOCKERFILE).groups()
    usage_lib.get_cluster_config_to_report(str(tmp_path / name))
    assert asked == [1]
    (tmp_path / name).write_text(content)
    usage_lib.get_cluster_config_to_report(str(tmp_path / name))
    assert asked == [1]
