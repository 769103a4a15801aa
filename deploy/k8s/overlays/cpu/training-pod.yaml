# What a training pod has beyond the others, as dagster-k8s configuration.
container_config:
  resources:
    requests: { cpu: "2", memory: 4Gi }
    limits: { memory: 8Gi }
