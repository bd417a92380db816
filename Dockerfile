# Any image with Go, a POSIX shell and /etc/ssl/certs/ca-certificates.crt will do.
ARG GO_IMAGE=docker.io/library/golang:1.26

FROM --platform=$BUILDPLATFORM $GO_IMAGE AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
RUN CGO_ENABLED=0 GOOS=linux GOARCH=$TARGETARCH \
    go build -trimpath -ldflags='-s -w' -o /image/usr/local/bin/keelson ./cmd/keelson
# Time zones are in the binary.
RUN cd /image \
    && mkdir -p etc/ssl/certs usr/share/doc/keelson \
    && mkdir -m 1777 tmp \
    && cp /etc/ssl/certs/ca-certificates.crt etc/ssl/certs/ \
    && cp /src/LICENSE usr/share/doc/keelson/ \
    && echo 'keelson:x:65532:65532::/home/keelson:/sbin/nologin' > etc/passwd \
    && echo 'keelson:x:65532:' > etc/group \
    && chmod -R a+rX . \
    && mkdir -p /homes/keelson \
    && cd /homes/keelson \
    && mkdir -p .cache .local/state \
    && mkdir -m 700 .ssh

FROM scratch
COPY --from=build /image/ /
COPY --from=build --chown=65532:65532 /homes/ /home/
# USER names a user ID that /etc/passwd lacks, as with `docker run --user`.
ENV HOME=/home/keelson USER=keelson PATH=/usr/local/bin
# A number, so that Kubernetes can check runAsNonRoot.
USER 65532:65532
WORKDIR /home/keelson
ENTRYPOINT ["/usr/local/bin/keelson"]
CMD ["--help"]
