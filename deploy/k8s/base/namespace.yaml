apiVersion: v1
kind: Namespace
metadata:
  name: chromantis
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
---
# Neither the web UI nor the code location has a login. `kubectl port-forward` is not subject to this.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: only-from-this-namespace
spec:
  podSelector: {}
  policyTypes: [Ingress]
  ingress:
    - from: [{ podSelector: {} }]
