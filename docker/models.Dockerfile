# The models on a GPU, with no ROS: for a Jetson Thor (JetPack 7) and for x86-64, both with CUDA 13.
FROM nvidia/cuda:13.0.0-base-ubuntu24.04

# Triton, which torch brings, compiles a C launcher the first time that it runs a kernel.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends gcc python3-dev python3-venv \
    && rm -rf /var/lib/apt/lists/* \
    && python3 -m venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH

# The builds for CUDA 12 have no kernels for Thor's sm_110.
RUN pip install --no-cache-dir torch==2.13.0 --index-url https://download.pytorch.org/whl/cu130
WORKDIR /opt/qsr
COPY pyproject.toml README.md LICENSE ./
COPY src/qsr src/qsr
# hadolint ignore=DL3013
RUN pip install --no-cache-dir '.[serve,scenelm]'

# The same id as in ros.Dockerfile, since the two share a volume.
ARG USER_ID=1000
RUN useradd --create-home --no-log-init --non-unique --uid "${USER_ID}" qsr \
    && install -d -o qsr -g qsr /home/qsr/.cache
USER ${USER_ID}
ENV HOME=/home/qsr
WORKDIR /home/qsr
CMD ["qsr", "models", "serve"]
