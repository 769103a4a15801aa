import shutil

import dagster as dg
import pytest
import yaml
from dagster._config import process_config
from dagster._core.instance.config import dagster_instance_config
from dagster_k8s import K8sRunLauncher, construct_dagster_k8s_job
from dagster_k8s.container_context import K8sContainerContext
from dagster_k8s.job import DagsterK8sJobConfig, UserDefinedDagsterK8sConfig

from chromantis_assets.definitions import defs, executors, placement
from chromantis_assets.definitions.pods import PodSettings
from chromantis_assets.definitions.run_queue import RunQueue
from tests.manifests import OVERLAYS, ROOT, Manifests, own_overlay

pytestmark = pytest.mark.skipif(
    not shutil.which("kustomize"), reason="Kustomize is not installed: micromamba install -c conda-forge kustomize"
)


@pytest.fixture(scope="module", params=["cpu", "gpu"])
def overlay(request):
    return request.param


@pytest.fixture(scope="module")
def manifests(overlay):
    return Manifests.render(OVERLAYS / overlay)


@pytest.fixture
def instance_config(manifests, monkeypatch, tmp_path):
    """dagster.yaml as Dagster reads it in a pod."""
    for name, value in (manifests.settings | {"POD_NAMESPACE": "chromantis", "DAGSTER_PG_PASSWORD": "any"}).items():
        monkeypatch.setenv(name, value)
    (tmp_path / "dagster.yaml").write_text(manifests.dagster_files["dagster.yaml"])
    return dagster_instance_config(str(tmp_path))[0]


def resolved(schema, config):
    result = process_config(schema, config)
    assert result.success, result.errors
    return result.value


@pytest.fixture
def step_pods(instance_config):
    """The pod spec that each asset's step would get."""
    launcher = resolved(K8sRunLauncher.config_type(), instance_config["run_launcher"]["config"])
    settings = PodSettings(**resolved(executors.executor().config_schema.config_type, {}))
    every_pod = K8sContainerContext(run_k8s_config=UserDefinedDagsterK8sConfig.from_dict(launcher["run_k8s_config"]))

    def pod(op):
        config = every_pod.merge(settings.for_step(op.pool)).run_k8s_config
        return construct_dagster_k8s_job(DagsterK8sJobConfig("image"), [], "name", config).spec.template.spec

    return {asset.op.name: pod(asset.op) for asset in defs.assets if isinstance(asset, dg.AssetsDefinition)}


def test_only_training_pods_ask_for_a_gpu_and_those_refuse_the_cpu(overlay, manifests, step_pods):
    containers = {name: pod.containers[0] for name, pod in step_pods.items()}
    asking = {name for name, container in containers.items() if "nvidia.com/gpu" in container.resources.limits}
    guarded = {name for name, c in containers.items() if any(v.name == placement.REQUIRE_GPU for v in c.env)}
    training = {node.assets_def.op.name for node in defs.resolve_asset_graph().asset_nodes if node.pools}
    assert "forecasters" in training
    assert asking == guarded == (training if overlay == "gpu" else set())
    assert "nvidia" not in str(manifests.pods)


def test_every_step_has_the_home_a_time_limit_and_no_rights(manifests, step_pods):
    accounts = {account["metadata"]["name"] for account in manifests.of_kind("ServiceAccount")}
    with_rights = {subject["name"] for binding in manifests.of_kind("RoleBinding") for subject in binding["subjects"]}
    for pod in step_pods.values():
        assert manifests.settings["CHROMANTIS_HOME"] in [mount.mount_path for mount in pod.containers[0].volume_mounts]
        assert pod.active_deadline_seconds == int(manifests.settings["CHROMANTIS_POD_RUN_SECONDS"])
        assert pod.service_account_name in accounts - with_rights
        assert pod.security_context.run_as_non_root


def test_backfills_leave_room_for_other_runs(instance_config):
    queue = resolved(RunQueue.config_type(), instance_config["run_coordinator"]["config"])
    assert queue["max_backfill_runs"] < queue["max_concurrent_runs"]


def test_nothing_is_reachable_from_outside_the_namespace(manifests):
    assert not manifests.of_kind("Ingress", "HTTPRoute")
    for service in manifests.of_kind("Service"):
        assert service["spec"].keys() == {"selector", "ports"}  # so a ClusterIP, with no external address
        assert service["spec"]["selector"] != {"app.kubernetes.io/name": "webserver"}
    assert "host" not in {key[:4] for pod in manifests.pods.values() for key in [*pod, *pod["containers"][0]]}
    (policy,) = manifests.of_kind("NetworkPolicy")
    assert (policy["spec"]["podSelector"], policy["spec"]["ingress"]) == ({}, [{"from": [{"podSelector": {}}]}])


def test_rights_end_at_the_namespaces_jobs_and_pods(manifests):
    assert not manifests.of_kind("ClusterRole", "ClusterRoleBinding")
    rules = [rule for role in manifests.of_kind("Role") for rule in role["rules"]]
    rights = {(verb, resource) for rule in rules for verb in rule["verbs"] for resource in rule["resources"]}
    assert {resource for _, resource in rights} <= {"jobs", "jobs/status", "pods", "pods/log", "events"}
    changes = {right for right in rights if right[0] not in ("get", "list")}
    assert changes == {("create", "jobs"), ("delete", "jobs"), ("delete", "pods")}


def test_every_service_is_unprivileged_probed_and_bounded(manifests):
    assert manifests.pods.keys() == {"code", "daemon", "postgres", "webserver"}
    for pod in manifests.pods.values():
        (container,) = pod["containers"]
        assert pod["securityContext"]["runAsNonRoot"]
        assert container["securityContext"]["readOnlyRootFilesystem"]
        assert "livenessProbe" in container
        assert ("readinessProbe" in container) == ("ports" in container)
        assert "memory" in container["resources"]["limits"]


def test_the_password_appears_only_by_reference(manifests, instance_config):
    assert not manifests.of_kind("Secret")
    variables = [variable for pod in manifests.pods.values() for variable in pod["containers"][0]["env"]]
    passwords = [variable["valueFrom"]["secretKeyRef"] for variable in variables if "PASSWORD" in variable["name"]]
    secret = instance_config["run_launcher"]["config"]["postgres_password_secret"]
    assert passwords == [{"name": secret, "key": "postgresql-password"}] * 4
    assert instance_config["storage"]["postgres"]["postgres_db"]["password"] == {"env": "DAGSTER_PG_PASSWORD"}
    assert instance_config["telemetry"] == {"enabled": False}


def test_every_host_that_dagster_calls_is_a_service_of_a_pod_that_listens_there(manifests, instance_config):
    (location,) = yaml.safe_load(manifests.dagster_files["workspace.yaml"])["load_from"]
    database = instance_config["storage"]["postgres"]["postgres_db"]["hostname"]
    for host, port in [(location["grpc_server"]["host"], location["grpc_server"]["port"]), (database, 5432)]:
        service = manifests.named("Service", host)["spec"]
        (container,) = manifests.pods[service["selector"]["app.kubernetes.io/name"]]["containers"]
        assert service["ports"][0]["port"] == container["ports"][0]["containerPort"] == port


def test_a_users_image_and_settings_reach_the_pods_that_dagster_launches(overlay, tmp_path):
    own = own_overlay(
        tmp_path,
        overlay,
        images=[{"name": "chromantis", "newName": "registry.example/ours", "newTag": "7"}],
        configMapGenerator=[
            {"name": "chromantis-settings", "behavior": "merge", "literals": ["CHROMANTIS_MAX_TRAINING_PODS=6"]}
        ],
    )
    manifests = Manifests.render(own)
    images = {pod["containers"][0]["image"] for name, pod in manifests.pods.items() if name != "postgres"}
    assert images == {manifests.settings["DAGSTER_CURRENT_IMAGE"]} == {"registry.example/ours:7"}
    assert manifests.settings["CHROMANTIS_MAX_TRAINING_PODS"] == "6"


def test_the_image_gets_the_files_that_it_copies_and_runs_as_the_pods_user(manifests):
    lines = [line.split() for line in (ROOT / "deploy/k8s/Dockerfile").read_text().splitlines() if line]
    copied = {name for line in lines if line[0] == "COPY" and "--from" not in line[1] for name in line[1:-1]}
    assert copied == {line[1:] for line in (ROOT / ".dockerignore").read_text().splitlines() if line.startswith("!")}
    assert all((ROOT / name).exists() for name in copied)
    user = manifests.pods["code"]["securityContext"]
    assert ["USER", f"{user['runAsUser']}:{user['runAsGroup']}"] in lines
