apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: chromantis
resources: [../../base]

images:
  - { name: chromantis, newTag: cpu }

configMapGenerator:
  - name: chromantis-settings
    behavior: merge
    files: [CHROMANTIS_TRAINING_POD=training-pod.yaml]
