# From the repository's root:
#   docker build -f deploy/k8s/Dockerfile -t chromantis:cpu .
#   docker build -f deploy/k8s/Dockerfile -t chromantis:cuda --build-arg DEVICE=cuda .
# The second starts on NVIDIA drivers from 525. For Blackwell GPUs, add --build-arg CUDA=cu130 (driver 580).
ARG DEVICE=cpu

FROM python:3.11-slim-bookworm AS python

FROM python AS device-cpu
ENV TORCH_INDEX=https://download.pytorch.org/whl/cpu

# Torch brings the CUDA libraries with it, and the node supplies only the driver. PyPI's build needs driver 580.
FROM python AS device-cuda
ARG CUDA=cu126
ENV TORCH_INDEX=https://download.pytorch.org/whl/${CUDA}
# A compiled training step builds its kernels' launchers when it first runs.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends g++ libc6-dev \
    && rm -rf /var/lib/apt/lists/*

FROM device-${DEVICE} AS build
RUN python -m venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH PIP_NO_CACHE_DIR=1
WORKDIR /source
COPY requirements.lock ./
RUN pip install --no-deps --index-url "$TORCH_INDEX" --constraint requirements.lock torch
COPY pyproject.toml README.md LICENSE ./
COPY sql sql
COPY chromantis_models chromantis_models
COPY chromantis_assets chromantis_assets
RUN pip install --constraint requirements.lock ".[k8s]"

FROM device-${DEVICE}
# git reads the hubs, and LightGBM needs OpenMP.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends git libgomp1 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --home-dir /tmp --no-create-home chromantis
COPY --from=build /opt/venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH PYTHONUNBUFFERED=1 DAGSTER_DISABLE_TELEMETRY=1 NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 10001:10001
WORKDIR /tmp
CMD ["chromantis", "--help"]
