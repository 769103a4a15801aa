apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: chromantis

resources:
  - namespace.yaml
  - rbac.yaml
  - home.yaml
  - postgres.yaml
  - services.yaml

patches:
  - path: every-service.yaml
    target: { kind: Deployment }

configurations: [image-fields.yaml]

# dagster.yaml refers to these by name, and Kustomize cannot rewrite a name inside a file.
generatorOptions: { disableNameSuffixHash: true }
configMapGenerator:
  - name: chromantis-dagster
    files: [dagster.yaml, workspace.yaml]
  - name: chromantis-settings
    envs: [settings.env]
