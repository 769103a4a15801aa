# Makes `images:` in any overlay also set the image of the pods that Dagster launches.
images:
  - kind: ConfigMap
    path: data/DAGSTER_CURRENT_IMAGE
