FROM rust:1.95-slim-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --path . --root /installed

FROM debian:bookworm-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /installed/bin/beacon-relay /usr/local/bin/
RUN install --directory --owner=7420 --group=7420 --mode=700 /data
USER 7420:7420
ENV BEACON_RELAY_DATA_DIR=/data BEACON_RELAY_LISTEN=0.0.0.0:7420
VOLUME /data
EXPOSE 7420
HEALTHCHECK CMD ["beacon-relay", "status"]
ENTRYPOINT ["beacon-relay"]
CMD ["serve"]
