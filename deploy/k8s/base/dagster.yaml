telemetry: { enabled: false }
nux: { enabled: false }

storage:
  postgres:
    postgres_db:
      hostname: postgres
      username: dagster
      password: { env: DAGSTER_PG_PASSWORD }
      db_name: dagster

local_artifact_storage:
  module: dagster._core.storage.root
  class: LocalArtifactStorage
  config: { base_dir: /var/lib/chromantis/dagster }

# Progress goes to the run's event log. Raw output stays with the pod, for `kubectl logs`.
python_logs:
  managed_python_loggers: [chromantis_assets, chromantis_models]
  python_log_level: INFO
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager

run_coordinator:
  module: chromantis_assets.definitions.run_queue
  class: RunQueue
  config:
    max_concurrent_runs: { env: CHROMANTIS_MAX_RUNS }
    max_backfill_runs: { env: CHROMANTIS_MAX_BACKFILL_RUNS }
    fits_per_run: { env: CHROMANTIS_FITS_PER_RUN }

concurrency:
  pools: { granularity: op }

# For the pod that directs a run. The pods of its steps have their limits in settings.env.
run_monitoring:
  enabled: true
  poll_interval_seconds: 30
  start_timeout_seconds: 1800
  max_runtime_seconds: 172800
  max_resume_run_attempts: 3
  free_slots_after_run_end_seconds: 5

run_launcher:
  module: dagster_k8s
  class: K8sRunLauncher
  config:
    job_namespace: { env: POD_NAMESPACE }
    service_account_name: chromantis
    image_pull_policy: IfNotPresent
    dagster_home: /tmp
    instance_config_map: chromantis-dagster
    postgres_password_secret: chromantis-postgres
    env_config_maps: [chromantis-settings]
    # Every pod that Dagster launches. Training pods add the overlay's training-pod.yaml.
    run_k8s_config:
      job_spec_config:
        ttl_seconds_after_finished: 3600
      pod_spec_config:
        enable_service_links: false
        security_context:
          run_as_non_root: true
          run_as_user: 10001
          run_as_group: 10001
          fs_group: 10001
          fs_group_change_policy: OnRootMismatch
          seccomp_profile: { type: RuntimeDefault }
        volumes:
          - { name: home, persistent_volume_claim: { claim_name: chromantis-home } }
          - { name: tmp, empty_dir: {} }
      container_config:
        env:
          - name: POD_NAMESPACE
            value_from:
              field_ref: { field_path: metadata.namespace }
          # Otherwise torch and LightGBM start a thread for every core of the node.
          - name: OMP_NUM_THREADS
            value_from:
              resource_field_ref: { resource: requests.cpu }
        resources:
          requests: { cpu: 500m, memory: 1Gi }
          limits: { memory: 8Gi }
        security_context:
          allow_privilege_escalation: false
          read_only_root_filesystem: true
          capabilities: { drop: [ALL] }
        volume_mounts:
          - { name: home, mount_path: /var/lib/chromantis }
          - { name: tmp, mount_path: /tmp }
