"""The Kubernetes manifests, as Kustomize renders them."""

import subprocess
from pathlib import Path

import yaml

ROOT = Path(__file__).resolve().parents[1]
OVERLAYS = ROOT / "deploy" / "k8s" / "overlays"


class Manifests(list):
    @classmethod
    def render(cls, folder):
        done = subprocess.run(["kustomize", "build", folder], capture_output=True, text=True, timeout=60)
        assert (done.returncode, done.stderr) == (0, "")
        return cls(yaml.safe_load_all(done.stdout))

    def of_kind(self, *kinds):
        return [item for item in self if item["kind"] in kinds]

    def named(self, kind, name):
        (found,) = (item for item in self.of_kind(kind) if item["metadata"]["name"] == name)
        return found

    @property
    def pods(self):
        """The pod spec of each long-lived service."""
        workloads = self.of_kind("Deployment", "StatefulSet")
        return {item["metadata"]["name"]: item["spec"]["template"]["spec"] for item in workloads}

    @property
    def settings(self):
        return self.named("ConfigMap", "chromantis-settings")["data"]

    @property
    def dagster_files(self):
        return self.named("ConfigMap", "chromantis-dagster")["data"]


def own_overlay(folder, overlay, **fields):
    """An overlay on top of a shipped one, as a user would write it."""
    folder.mkdir(parents=True, exist_ok=True)
    base = Path(*[".."] * len(folder.resolve().parents)) / (OVERLAYS / overlay).relative_to("/")
    (folder / "kustomization.yaml").write_text(yaml.safe_dump({"resources": [str(base)], **fields}))
    return folder
