FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags "-s -w -X forecache/internal/cli.release=$VERSION" -o /out/forecache .

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/forecache /usr/bin/forecache
# A forecache.yaml mounted here is read.
WORKDIR /etc/forecache
USER 65532:65532
ENV FORECACHE_LISTEN=:8080
EXPOSE 8080
ENTRYPOINT ["/usr/bin/forecache"]
CMD ["serve"]
