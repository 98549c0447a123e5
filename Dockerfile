FROM python:3.15-slim AS build
RUN pip install --no-cache-dir uv
WORKDIR /source
COPY . .
RUN UV_PROJECT_ENVIRONMENT=/opt/facespace \
    uv sync --locked --no-dev --no-editable --extra postgresql --compile-bytecode
RUN /opt/facespace/bin/facespace networks pull --networks /opt/facespace/networks \
    && chmod -R a+rX /opt/facespace/networks

FROM python:3.15-slim
COPY --from=build /opt/facespace /opt/facespace
RUN useradd --create-home --uid 10001 facespace && install -d -m 700 -o facespace /data
USER 10001
ENV PATH=/opt/facespace/bin:$PATH \
    FACESPACE_DATA=/data \
    FACESPACE_NETWORKS=/opt/facespace/networks \
    FACESPACE_HOST=0.0.0.0
VOLUME /data
EXPOSE 50051 8000
HEALTHCHECK --start-period=2m CMD ["facespace", "health"]
# Refuses to start until it is given a certificate, or told that it is behind a proxy.
CMD ["facespace", "serve"]
