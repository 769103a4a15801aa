"""What the one-node cluster has in place of a registry, a pod network, DNS and a storage class."""

import hashlib
import io
import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import yaml

from tests.manifests import ROOT

HOME = Path("/var/lib/chromantis")  # /var/lib is private to the cluster, so the tests see the home where pods do
DATABASE = Path("/var/lib/database")
USERS = b"chromantis:x:10001:10001::/tmp:/bin/sh\npostgres:x:999:999::/tmp:/bin/sh\n"
POSTGRES_ENTRYPOINT = b"""#!/bin/sh -e
echo "$POSTGRES_PASSWORD" >/tmp/password
initdb --no-sync --username "$POSTGRES_USER" --pwfile /tmp/password --auth scram-sha-256 --encoding UTF8
echo "create database $POSTGRES_DB" | postgres --single postgres
exec "$@"
"""


def tools():
    return Path(os.environ["CLUSTER_TOOLS"])


def mounted_folders():
    """The images hold no programs: pods run this machine's, and this checkout's code, read-only."""
    return list(dict.fromkeys(map(str, ["/usr", sys.base_prefix, sys.prefix, ROOT, tools()])))


def import_images(manifests):
    images = {name: pod["containers"][0]["image"] for name, pod in manifests.pods.items()}
    pause = (tools() / "debian/usr/bin/catatonit").read_bytes()
    _import("localhost/sandbox:test", {"pause": pause}, Entrypoint=["/pause", "-P"])
    python = [f"PATH={sys.prefix}/bin:/usr/bin", f"PYTHONPATH={ROOT}", "PYTHONUNBUFFERED=1"]
    _import(images["code"], {}, Env=python, WorkingDir="/tmp")
    postgres = [f"PATH={tools()}/conda/bin:/usr/bin"]
    _import(images["postgres"], {"start": POSTGRES_ENTRYPOINT}, Env=postgres, Entrypoint=["/start"])


def _import(name, files, **config):
    layer = _tar(files | {"etc/passwd": USERS}, links={name: f"usr/{name}" for name in ("bin", "lib", "lib64")})
    image = {
        "os": "linux",
        "architecture": subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip(),
        "config": config,
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    index = [{"Config": "image.json", "RepoTags": [name], "Layers": ["layer.tar"]}]
    documents = {"image.json": json.dumps(image).encode(), "manifest.json": json.dumps(index).encode()}
    archive = _tar(documents | {"layer.tar": layer}, links={})
    subprocess.run(["ctr", "images", "import", "-"], input=archive, check=True, capture_output=True, timeout=60)


def _tar(files, links):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(content), 0o755
            archive.addfile(member, io.BytesIO(content))
        for name, target in links.items():
            member = tarfile.TarInfo(name)
            member.type, member.linkname = tarfile.SYMTYPE, target
            archive.addfile(member)
    return buffer.getvalue()


def volumes():
    claims = {"chromantis-home": (HOME, "ReadWriteMany", 10001), "data-postgres-0": (DATABASE, "ReadWriteOnce", 999)}
    for claim, (path, mode, owner) in claims.items():
        path.mkdir(exist_ok=True)
        subprocess.run(["chown", "-R", f"{owner}:{owner}", path], check=True)
        spec = {
            "hostPath": {"path": str(path)},
            "capacity": {"storage": "1Ti"},
            "accessModes": [mode],
            "claimRef": {"namespace": "chromantis", "name": claim},
        }
        yield {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": claim}, "spec": spec}


def for_one_node(manifests):
    """Changes the manifests in place. Commands, probes, users, RBAC and Dagster's storage stay as shipped."""
    manifests.named("Namespace", "chromantis")["metadata"]["labels"] = {}  # host mounts are not "restricted"
    for pod in manifests.pods.values():
        _adapt(pod, pod["containers"][0], "volumeMounts")

    instance = yaml.safe_load(manifests.dagster_files["dagster.yaml"])
    launched = instance["run_launcher"]["config"]["run_k8s_config"]
    _adapt(launched["pod_spec_config"], launched["container_config"], "volume_mounts")
    instance["run_launcher"]["config"]["image_pull_policy"] = "Never"
    instance["run_monitoring"]["poll_interval_seconds"] = 5
    manifests.dagster_files["dagster.yaml"] = yaml.safe_dump(instance)

    training = yaml.safe_load(manifests.settings["CHROMANTIS_TRAINING_POD"])
    training["container_config"]["resources"]["requests"] = {"cpu": "10m", "memory": "64Mi"}
    manifests.settings.update(
        CHROMANTIS_TRAINING_POD=yaml.safe_dump(training),
        CHROMANTIS_MAX_TRAINING_PODS="2",
        CHROMANTIS_FITS_PER_RUN="4",
    )
    return manifests


def _adapt(pod, container, mounts):
    pod["hostNetwork"] = True  # the cluster's private loopback
    pod["hostAliases"] = [{"ip": "127.0.0.1", "hostnames": ["postgres", "code"]}]
    container["imagePullPolicy"] = "Never"
    container["resources"]["requests"] = {"cpu": "10m", "memory": "64Mi"}
    container["env"] += [
        {"name": "KUBERNETES_SERVICE_HOST", "value": "127.0.0.1"},
        {"name": "KUBERNETES_SERVICE_PORT", "value": "6443"},
    ]
    for number, path in enumerate(mounted_folders()):
        pod["volumes"].append({"name": f"host-{number}", "hostPath": {"path": path}})
        container[mounts].append({"name": f"host-{number}", "mountPath": path, "readOnly": True})


def as_shipped(spec):
    """A running pod's spec without what `_adapt` added that a security policy would refuse."""
    (container,) = spec["containers"]
    mounts = [mount for mount in container["volumeMounts"] if not mount["name"].startswith("host-")]
    return spec | {
        "hostNetwork": False,
        "volumes": [volume for volume in spec["volumes"] if "hostPath" not in volume],
        "containers": [container | {"volumeMounts": mounts}],
    }
