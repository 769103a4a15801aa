# Pods on every node share the home. Its file system must rename atomically, as NFS and CephFS do.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: chromantis-home
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: { storage: 100Gi }
