#!/usr/bin/env bash
# Unpacks the programs of the test cluster into FOLDER. Installs no package or service on the machine.
set -euo pipefail
folder=$(realpath -m "${1:?usage: install.sh FOLDER}")

for program in micromamba apt-get dpkg-deb; do
    command -v $program >/dev/null || { echo "The test cluster is installed with $program. Install it first." >&2; exit 1; }
done

mkdir -p "$folder"/apt/{lists/partial,cache}
micromamba create --quiet --yes --prefix "$folder/conda" --root-prefix "$folder/mamba" \
    --override-channels --channel conda-forge \
    kubernetes-server=1.34 kubernetes-node=1.34 kubernetes-client=1.34 kustomize=5 etcd runc postgresql=17

cd "$folder/apt"
private=(-qq -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD/cache" -o APT::Sandbox::User=root)
apt-get "${private[@]}" update
apt-get "${private[@]}" download containerd catatonit
for package in *.deb; do dpkg-deb --extract "$package" "$folder/debian"; done
rm -rf "$folder/apt" "$folder/mamba"
