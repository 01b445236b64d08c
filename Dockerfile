# The server's image, for deploy/helm and deploy/kubernetes. It installs the project's own Debian package.
#
#   docker build --tag REGISTRY/bursar:0.1.0 .

FROM debian:12 AS build
WORKDIR /source
COPY scripts scripts
RUN scripts/setup build package
COPY . .
RUN scripts/build && cpack --config build/CPackConfig.cmake

FROM debian:12-slim
RUN --mount=type=bind,from=build,source=/source/build,target=/built \
    apt-get update && \
    apt-get install --yes --no-install-recommends ca-certificates /built/bursar_*.deb && \
    rm -r /var/lib/apt/lists && \
    useradd --uid 10001 --home-dir /var/lib/bursar --shell /usr/sbin/nologin bursar && \
    install --directory --owner bursar --group bursar /var/lib/bursar
USER 10001:10001
EXPOSE 8470 8471
ENTRYPOINT ["bursar"]
CMD ["serve", "--engine=kubernetes", "--state=/var/lib/bursar/state"]
