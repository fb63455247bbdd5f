# From the project's top folder: docker build -f deploy/Dockerfile -t morf-dist:0.1.0 .
FROM python:3.11-slim

# KubeRay's health checks use wget, and Ray's cluster launcher uses rsync and ssh.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends openssh-client procps rsync wget \
    && rm -rf /var/lib/apt/lists/*

COPY . /src
# The manifests name this version of Ray. The launcher needs boto3 on the head node.
ARG RAY_VERSION=2.61.0
RUN pip install --no-cache-dir /src "ray==$RAY_VERSION" boto3 && rm -rf /src

RUN useradd --create-home --uid 1000 morf
USER 1000
# Ray's launcher mounts the cluster's token under /root unless the image names another home.
ENV HOME=/home/morf
WORKDIR $HOME

# Without this file, Ray asks cloud metadata addresses where it is running.
RUN echo '{}' > ray_bootstrap_config.yaml
# If Docker had to make this folder for the token, it would belong to root.
RUN mkdir --mode=700 .ray
# Ray sends one report even when statistics are off, so that one goes nowhere.
ENV RAY_AUTH_MODE=token \
    RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9/

CMD ["morf", "--help"]
