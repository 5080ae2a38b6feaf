# One image for CPU and NVIDIA GPU: torch's wheels bring CUDA, and `--gpus all` brings the driver.
FROM python:3.14-slim

ENV PIP_NO_CACHE_DIR=1 \
    PYTHONUNBUFFERED=1 \
    MORPHLAB_HOME=/data

WORKDIR /src
COPY requirements.txt ./
RUN pip install --requirement requirements.txt

COPY pyproject.toml README.md scripts/healthcheck.py ./
COPY assets assets
COPY morphlab morphlab
# pyproject.toml pins the version in the insightface group.
# hadolint ignore=DL3013
RUN pip install ".[cuda,insightface]" \
    && pip install --no-deps --group insightface \
    && useradd --create-home --uid 1000 morphlab \
    && install --directory --owner morphlab /data

USER 1000
WORKDIR /home/morphlab
VOLUME /data
EXPOSE 7860
HEALTHCHECK --start-period=120s --timeout=10s CMD ["python", "/src/healthcheck.py"]
ENTRYPOINT ["morphlab"]
CMD ["serve", "--host", "0.0.0.0", "--no-browser"]
