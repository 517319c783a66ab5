ARG BASE=docker.io/library/python:3.11-slim

FROM ${BASE} AS build
COPY . /src
RUN /src/.ci/install-wheel /opt/pin

FROM ${BASE}
LABEL org.opencontainers.image.title="PIN Identity" org.opencontainers.image.version="1.0.0"
RUN useradd --system --uid 10001 --no-create-home pin && install -d -o pin -m 700 /var/lib/pin-identity
COPY --from=build /opt/pin/venv /opt/pin/venv
ENV PATH=/opt/pin/venv/bin:$PATH PYTHONUNBUFFERED=1 PIN_STATE_DIR=/var/lib/pin-identity
USER 10001
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=5s --start-period=20s \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz', timeout=4)"]
ENTRYPOINT ["pin-identity"]
CMD ["serve", "--bind", "0.0.0.0:8000"]
