# The server; see docs/serving.md. Untested: no Docker engine has built this file yet.
FROM debian:12-slim AS build
RUN apt-get update && apt-get install -y --no-install-recommends libcurl4-openssl-dev
COPY . /src
WORKDIR /src
RUN tools/dev demo && cmake --build --preset release --target deepwood_serve deepwood_http

FROM debian:12-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates libcurl4 libfmt9 liburing2 \
    && rm -rf /var/lib/apt/lists/* \
    && mkdir -p /opt/ml/model
COPY --from=build /src/build/release/bin/deepwood /usr/local/bin/
COPY --from=build /src/build/release/lib/libdeepwood_*.so /usr/local/lib/
# SageMaker expects root: build with --build-arg RUN_AS=root.
ARG RUN_AS=65534
USER $RUN_AS
EXPOSE 8080
# SageMaker adds the argument `serve`. Any others are more models and options.
ENTRYPOINT ["sh", "-c", "[ \"$1\" != serve ] || shift; exec deepwood serve --host 0.0.0.0 /opt/ml/model \"$@\"", "sh"]
