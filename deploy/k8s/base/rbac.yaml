# For the code location and the pods that run steps. It has no rights, but Dagster does not start without a token.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: chromantis-worker
---
# For the daemon, the webserver and the pods that direct runs.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: chromantis
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: launch-jobs
rules:
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, list, delete]
  - apiGroups: [batch]
    resources: [jobs/status]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, delete]
  # These two serve to say why a run's pod failed.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: launch-jobs
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: launch-jobs }
subjects:
  - { kind: ServiceAccount, name: chromantis }
