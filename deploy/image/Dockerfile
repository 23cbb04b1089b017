# From the top of the checkout:
#
#   docker build -f deploy/image/Dockerfile -t REGISTRY/whosit:0.1.0 .
#
# build.py, beside this file, makes the same image with no Docker engine.
FROM rust:1-slim-bookworm AS build
# The slim image drops documentation, but keeps the licences that rootfs.sh copies.
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates libgssapi-krb5-2 python3
WORKDIR /src
COPY . .
RUN cargo build --release --locked
RUN deploy/packages/notices.py >/notices
RUN deploy/image/rootfs.sh target/release/whosit /rootfs /notices && chown 65532:65532 /rootfs/var/lib/whosit

FROM scratch
COPY --from=build /rootfs /
ENV PATH=/usr/local/bin
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/whosit"]
CMD ["serve"]
