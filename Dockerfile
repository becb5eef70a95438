# A Prefect worker with recuse. The workspace is mounted, and is never part of the image.
#   docker build --tag recuse .
# The devel image has nvcc, with which DeepSpeed compiles its kernels at first use.
FROM nvidia/cuda:13.0.2-devel-ubuntu24.04

RUN apt-get update \
 && apt-get install --yes --no-install-recommends git openssh-client pdsh python3-dev python3-venv \
 && rm -rf /var/lib/apt/lists/* \
 && git config --system safe.directory /workspace \
 && python3 -m venv /opt/recuse
ENV PATH=/opt/recuse/bin:$PATH PIP_NO_CACHE_DIR=1

# torch goes first, so that no other package chooses its build, and a change to recuse does not download it again.
COPY constraints-cuda.txt /tmp/recuse/
RUN pip install --constraint /tmp/recuse/constraints-cuda.txt torch
COPY . /tmp/recuse
RUN pip install --constraint /tmp/recuse/constraints-cuda.txt '/tmp/recuse[deepspeed,vllm,team]'

ENV RECUSE_WORKSPACE=/workspace HF_HOME=/models DO_NOT_TRACK=1
RUN install --directory --owner ubuntu /models
USER ubuntu
WORKDIR /workspace
CMD ["prefect", "worker", "start", "--pool", "recuse-gpu", "--type", "process", "--limit", "1"]
