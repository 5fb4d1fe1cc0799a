# Three images: `--target training` runs latent-chat on the CPU, `--target training-gpu` adds the CUDA libraries, and
# `--target serving` serves exports. None of them has been built or run yet. See docs/serving.md.

FROM python:3.14-slim-trixie AS training
WORKDIR /opt/latent-chat
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY latent_chat latent_chat
RUN pip install --no-cache-dir --constraint constraints.txt . \
    && install --directory --owner 10001 --group 10001 /data
# HOME must be writable by any user, for `docker run --user`.
ENV HOME=/tmp
USER 10001:10001
WORKDIR /data
ENTRYPOINT ["latent-chat"]
CMD ["--help"]

# CUDA and cuDNN come as wheels. The host provides the driver: `docker run --gpus all`.
FROM training AS training-gpu
USER 0:0
RUN pip install --no-cache-dir --constraint /opt/latent-chat/constraints.txt "/opt/latent-chat[gpu]"
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 10001:10001

# The base image's entry point serves /models/model, with gRPC on port 8500 and REST on 8501, and accepts more flags.
FROM tensorflow/serving:2.21.0@sha256:b09456481317351201fbe0b3c5954273e1b697b4a4a7834dc56f01731137a529 AS serving
COPY --chmod=644 serving/batching.config /etc/batching.config
USER 10001:10001
CMD ["--enable_batching", "--batching_parameters_file=/etc/batching.config"]
