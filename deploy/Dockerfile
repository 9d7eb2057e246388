# From the repository's root:
#
#     docker build -f deploy/Dockerfile -t trainyard .
ARG GO_IMAGE=golang:1.26
# The server needs only certificates. Bash and Python are for jobs on the pool "local".
ARG BASE_IMAGE=python:3.13-slim

FROM ${GO_IMAGE} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION
# Further architectures that pools' nodes have, such as "arm64 ppc64le".
ARG RUNNER_ARCHS
ENV CGO_ENABLED=0
RUN build() { go build -trimpath -ldflags "-s -w -X main.release=$VERSION" -o "/out/$1" ./cmd/trainyard; } && \
    build trainyard && \
    for arch in $RUNNER_ARCHS; do (export GOARCH="$arch" && build "trainyard-linux-$arch") || exit; done

FROM ${BASE_IMAGE}
RUN echo 'trainyard:x:65532:65532::/nonexistent:/bin/false' >>/etc/passwd && \
    echo 'trainyard:x:65532:' >>/etc/group && \
    mkdir -p /var/lib/trainyard && chown 65532:65532 /var/lib/trainyard && chmod 700 /var/lib/trainyard
COPY --from=build /out/ /usr/local/bin/
USER 65532:65532
ENV TRAINYARD_DATA_DIR=/var/lib/trainyard TRAINYARD_LISTEN=:8080
VOLUME /var/lib/trainyard
EXPOSE 8080
ENTRYPOINT ["/usr/local/bin/trainyard"]
CMD ["serve"]
