# The server's image, for --platform linux/riscv64 or linux/amd64. Every step runs on the builder's
# own processor: riscv64 is cross-compiled, and its libraries are only unpacked. Both platforms use
# Clang 22, because Debian 13 packages it and does not package GCC 16.
FROM --platform=$BUILDPLATFORM docker.io/library/debian:trixie AS build
ARG TARGETARCH
ENV CXX=clang++-22 PATH=/src/build/tools/bin:$PATH
WORKDIR /src

COPY toolchains toolchains
RUN case "$TARGETARCH/$(dpkg --print-architecture)" in \
      riscv64/*) toolchains/setup cross runtime ;; \
      amd64/amd64) toolchains/setup native clang runtime ;; \
      *) echo "the platform must be linux/riscv64, or linux/amd64 on an amd64 builder" >&2; exit 1 ;; \
    esac \
 && toolchains/extract-runtime "$TARGETARCH" /image

COPY . .
RUN preset=$([ "$TARGETARCH" = riscv64 ] && echo riscv64 || echo native) \
 && cmake --preset "$preset" -DSPARSEWIRE_TESTS=OFF -DCMAKE_EXE_LINKER_FLAGS=-s \
 && cmake --build --preset "$preset" --target sparsewire-server \
 && install -D "build/$preset/bin/sparsewire-server" /image/usr/bin/sparsewire-server \
 && install -D -m 644 LICENSE /image/usr/share/doc/sparsewire/copyright \
 && mkdir -p /image/var/lib /state/sparsewire

# Fails if the server links a library that toolchains/packages/runtime.txt does not provide.
RUN cd /image/usr/lib/*-linux-gnu \
 && objdump -p /image/usr/bin/sparsewire-server | sed -n 's/^ *NEEDED *//p' | xargs stat -L >/dev/null

FROM scratch
COPY --from=build /image /
# A new volume takes its owner from this directory.
COPY --from=build --chown=65532:65532 /state/ /var/lib/
LABEL org.opencontainers.image.title="sparsewire-server" \
      org.opencontainers.image.description="Sparse matrix products over gRPC" \
      org.opencontainers.image.licenses="Apache-2.0"
USER 65532:65532
# The server rejects this address unless it has a token, a client CA or --insecure.
ENV SPARSEWIRE_LISTEN=0.0.0.0:50051
ENV SPARSEWIRE_STATE_DIR=/var/lib/sparsewire
VOLUME /var/lib/sparsewire
EXPOSE 50051 9464
# The start period allows for tuning at the first start.
HEALTHCHECK --interval=30s --timeout=10s --start-period=5m \
  CMD ["/usr/bin/sparsewire-server", "--check-health"]
ENTRYPOINT ["/usr/bin/sparsewire-server"]
