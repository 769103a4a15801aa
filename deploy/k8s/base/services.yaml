# every-service.yaml completes each Deployment.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: code
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: code }
  template:
    metadata:
      labels: { app.kubernetes.io/name: code }
    spec:
      serviceAccountName: chromantis-worker
      containers:
        - name: dagster
          args: [dagster, api, grpc, --host, 0.0.0.0, --port, "4000", --module-name, chromantis_assets.definitions]
          ports: [{ name: grpc, containerPort: 4000 }]
          readinessProbe:
            grpc: { port: 4000, service: DagsterApi }
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            grpc: { port: 4000, service: DagsterApi }
            periodSeconds: 30
            timeoutSeconds: 10
            failureThreshold: 6
---
apiVersion: v1
kind: Service
metadata:
  name: code
spec:
  selector: { app.kubernetes.io/name: code }
  ports: [{ name: grpc, port: 4000 }]
---
# It has no login, and so no Service. Reach it with `kubectl port-forward`.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: webserver
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: webserver }
  template:
    metadata:
      labels: { app.kubernetes.io/name: webserver }
    spec:
      serviceAccountName: chromantis
      containers:
        - name: dagster
          args: [dagster-webserver, --host, 0.0.0.0, --port, "3000", --workspace, /etc/dagster/workspace.yaml]
          ports: [{ name: http, containerPort: 3000 }]
          readinessProbe:
            httpGet: { port: http, path: /server_info }
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { port: http, path: /server_info }
            periodSeconds: 30
            timeoutSeconds: 10
            failureThreshold: 6
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: daemon
spec:
  strategy: { type: Recreate } # two daemons would launch each run twice
  selector:
    matchLabels: { app.kubernetes.io/name: daemon }
  template:
    metadata:
      labels: { app.kubernetes.io/name: daemon }
    spec:
      serviceAccountName: chromantis
      containers:
        - name: dagster
          args:
            - sh
            - -ec
            # dagster.yaml cannot take a pool's limit from the environment.
            - |
              dagster instance concurrency set training "$CHROMANTIS_MAX_TRAINING_PODS"
              exec dagster-daemon run --workspace /etc/dagster/workspace.yaml
          livenessProbe:
            exec:
              command: [dagster-daemon, liveness-check]
            initialDelaySeconds: 300
            periodSeconds: 120
            timeoutSeconds: 60
