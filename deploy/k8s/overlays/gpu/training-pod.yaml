# What a training pod has beyond the others, as dagster-k8s configuration.
container_config:
  resources:
    requests: { cpu: "2", memory: 8Gi }
    limits: { memory: 16Gi, nvidia.com/gpu: "1" }
pod_spec_config:
  tolerations:
    - { key: nvidia.com/gpu, operator: Exists, effect: NoSchedule }
