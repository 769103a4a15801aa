# What the three Deployments in services.yaml have in common.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    spec:
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: dagster
          image: chromantis
          envFrom:
            - configMapRef: { name: chromantis-settings }
          env:
            - { name: DAGSTER_HOME, value: /etc/dagster }
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef: { fieldPath: metadata.namespace }
            - name: DAGSTER_PG_PASSWORD
              valueFrom:
                secretKeyRef: { name: chromantis-postgres, key: postgresql-password }
          resources:
            requests: { cpu: 250m, memory: 512Mi }
            limits: { memory: 4Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: dagster, mountPath: /etc/dagster }
            - { name: home, mountPath: /var/lib/chromantis }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: dagster, configMap: { name: chromantis-dagster } }
        - { name: home, persistentVolumeClaim: { claimName: chromantis-home } }
        - { name: tmp, emptyDir: {} }
