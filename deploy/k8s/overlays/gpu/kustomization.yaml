apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: chromantis
resources: [../../base]

images:
  - { name: chromantis, newTag: cuda }

configMapGenerator:
  - name: chromantis-settings
    behavior: merge
    files: [CHROMANTIS_TRAINING_POD=training-pod.yaml]
    literals:
      - CHROMANTIS_MAX_TRAINING_PODS=2 # one GPU each
      - CHROMANTIS_FITS_PER_RUN=100
