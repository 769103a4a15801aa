#!/usr/bin/env bash
# The first process of the namespaces that with-cluster.sh makes. When it ends, so does every other.
set -euo pipefail
[ $$ = 1 ] || { echo "Run with-cluster.sh instead." >&2; exit 2; }
settings=$(dirname "$0")
work=$CLUSTER_FOLDER
export PATH=$CLUSTER_TOOLS/conda/bin:$CLUSTER_TOOLS/debian/usr/bin:$PATH:/usr/sbin
export KUBECONFIG=$work/kubeconfig KUBECACHEDIR=$work/kubectl-cache
export CONTAINERD_ADDRESS=/run/test-cluster/containerd.sock CONTAINERD_NAMESPACE=k8s.io
unset {http,https,all}_proxy {HTTP,HTTPS,ALL}_PROXY

isolate() {
    ip link set lo up
    mount -t tmpfs tmpfs /run
    mkdir -p /run/test-cluster/cni "$work"/{logs,sysctl}
    for folder in /var/lib /var/log; do
        mkdir -p "$work$folder"
        mount --bind "$work$folder" $folder
    done
    # The kubelet sets these for the whole machine. It gets copies, and the rest become read-only.
    mount --bind -o ro /proc/sys /proc/sys
    for name in vm/overcommit_memory vm/panic_on_oom kernel/panic kernel/panic_on_oops kernel/keys/root_max{keys,bytes}; do
        cat /proc/sys/$name >"$work/sysctl/${name##*/}"
        mount --bind "$work/sysctl/${name##*/}" /proc/sys/$name
    done
}

# In a session of its own, so that Ctrl-C leaves it up for stop_containers.
start() {
    setsid "$@" >"$work/logs/$1.log" 2>&1 &
}

await() {
    for _ in $(seq 120); do
        "$@" >/dev/null 2>&1 && return
        sleep 1
    done
    tail -n 15 "$work"/logs/*.log >&2
    echo "The cluster did not start: '$*' still fails after two minutes." >&2
    exit 1
}

start_control_plane() {
    local token server=https://127.0.0.1:6443 key=$work/accounts.key authority=$work/pki/apiserver.crt
    token=$(openssl rand -hex 24)
    echo "$token,tester,tester,system:masters" >"$work/tokens"
    openssl genrsa -out "$key" 2048 2>/dev/null
    {
        kubectl config set-cluster test --server $server --certificate-authority "$authority"
        kubectl config set-credentials tester --token "$token"
        kubectl config set-context test --cluster test --user tester --namespace chromantis
        kubectl config use-context test
    } >/dev/null

    start etcd --data-dir "$work/etcd" --listen-peer-urls http://127.0.0.1:2380 \
        --{listen,advertise}-client-urls=http://127.0.0.1:2379
    start kube-apiserver --etcd-servers http://127.0.0.1:2379 --{bind,advertise}-address=127.0.0.1 \
        --endpoint-reconciler-type none --service-cluster-ip-range 10.96.0.0/24 --cert-dir "$work/pki" \
        --authorization-mode RBAC --token-auth-file "$work/tokens" \
        --service-account-issuer $server --service-account-{key,signing-key}-file="$key"
    await kubectl get --raw /readyz
    local alone=(--kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0)
    start kube-scheduler "${alone[@]}"
    start kube-controller-manager "${alone[@]}" --root-ca-file "$authority" \
        --service-account-private-key-file "$key" --flex-volume-plugin-dir /var/lib/volume-plugins
}

start_node() {
    echo '{"name": "none", "cniVersion": "0.4.0", "plugins": [{"type": "loopback"}]}' >/run/test-cluster/cni/none.conflist
    start containerd --config "$settings/containerd.toml"
    await ctr version
    start kubelet --config "$settings/kubelet.yaml" --kubeconfig "$KUBECONFIG" --hostname-override 127.0.0.1 \
        --containerd $CONTAINERD_ADDRESS
    kubelet=$!
    await kubectl wait --for condition=Ready node/127.0.0.1 --timeout 0
}

# A container's control groups outlive the namespaces unless the runtime removes them.
stop_containers() {
    trap '' INT TERM
    [ -n "${kubelet:-}" ] || return 0
    { kill -KILL "$kubelet" && wait "$kubelet"; } 2>/dev/null || true
    for _ in 1 2; do # the second pass takes those that were starting
        runc --root /run/containerd/runc/k8s.io list --quiet 2>/dev/null |
            xargs -r -n 1 runc --root /run/containerd/runc/k8s.io delete --force 2>/dev/null || true
        sleep 1
    done
}

trap stop_containers EXIT
trap 'exit 130' INT TERM
isolate
start_control_plane
start_node
echo "The cluster is ready after $SECONDS s."
"$@" &
wait $!
