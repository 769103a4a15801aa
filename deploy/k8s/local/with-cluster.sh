#!/usr/bin/env bash
# Runs COMMAND beside a one-node Kubernetes, in private namespaces whose only network is loopback, then removes it all.
# TOOLS is the folder that install.sh filled.
set -euo pipefail
[ $# -ge 2 ] || { echo "usage: with-cluster.sh TOOLS COMMAND..." >&2; exit 2; }
[ "$(id -u)" = 0 ] || { echo "The test cluster needs root, to make namespaces and run containers." >&2; exit 1; }
here=$(dirname "$(realpath "$0")")

# What a kubelet or a container runtime would leave behind if it were not contained.
machine_state() {
    grep -H . /proc/sys/vm/{overcommit_memory,panic_on_oom} /proc/sys/kernel/{panic,panic_on_oops,keys/root_max*}
    find /sys/fs/cgroup -type d -regextype posix-extended -regex '.*/(kube[^/]*|k8s\.io|[0-9a-f]{64})' | sort
    ls -d /var/lib/{kubelet,containerd,cni} /var/log/{pods,containers} /run/containerd /etc/cni 2>/dev/null || true
}

CLUSTER_TOOLS=$(realpath "$1")
CLUSTER_FOLDER=$(mktemp -d -t chromantis-cluster.XXXXXX)
export CLUSTER_TOOLS CLUSTER_FOLDER
shift
trap 'rm -rf --one-file-system "$CLUSTER_FOLDER"' EXIT
trap : INT TERM # The node gets the signal too. Wait for it to stop its containers.

before=$(machine_state)
status=0
unshare --net --mount --pid --uts --ipc --fork --kill-child --mount-proc "$here/node.sh" "$@" || status=$?
diff <(echo "$before") <(machine_state) || { echo "The cluster changed the machine, as shown above." >&2; exit 1; }
exit $status
