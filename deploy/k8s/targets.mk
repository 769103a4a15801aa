CLUSTER_TOOLS ?= $(VENV)/cluster-tools

.PHONY: test-k8s

$(CLUSTER_TOOLS)/.installed: deploy/k8s/local/install.sh
	$< $(CLUSTER_TOOLS)
	touch $@

# Needs root on Debian, and micromamba. See docs/reference/kubernetes.md.
test-k8s: install $(CLUSTER_TOOLS)/.installed
	deploy/k8s/local/with-cluster.sh $(CLUSTER_TOOLS) $(BIN)/pytest deploy/k8s/tests --verbose -raP $(PYTEST_ARGS)
