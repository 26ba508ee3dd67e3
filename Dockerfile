# docker build -t rejoin:0.1.0 --build-arg VERSION=0.1.0 .
# With --build-arg TAGS=slim the embedded Temporal server is left out.

FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH TAGS VERSION=devel
RUN --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -tags="$TAGS" -o /rejoin \
    -ldflags="-s -w -X github.com/rejoin/rejoin/internal/version.release=$VERSION" ./cmd/rejoin
RUN mkdir -p /empty/tmp /empty/var/lib/rejoin

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build --chown=65532:65532 /empty/ /
COPY --from=build /rejoin /usr/local/bin/rejoin
ENV PATH=/usr/local/bin XDG_STATE_HOME=/var/lib
USER 65532:65532
ENTRYPOINT ["rejoin"]
CMD ["worker"]
