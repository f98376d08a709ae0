# From the repository's root:  docker build --file packaging/Dockerfile --tag decant:0.1.0 .

# Alpine's Rust links statically. So the binary also runs when it is copied into Pinot's image, whose glibc may be old.
FROM rust:1.94-alpine AS build
RUN apk add --no-cache build-base linux-headers && rustup target add wasm32-unknown-unknown
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/source/target \
    cargo build --locked --release --package decant && cp target/release/decant /decant

# It has the public authorities' certificates, and the cp with which an init container hands the binary on.
FROM alpine:3.22
RUN addgroup -g 10001 decant && adduser -D -u 10001 -G decant -h /var/lib/decant decant
COPY --from=build /decant /usr/local/bin/decant
COPY LICENSE /usr/share/licenses/decant/LICENSE
# A number, since Kubernetes cannot tell that a name is not root's.
USER 10001:10001
WORKDIR /var/lib/decant
VOLUME /var/lib/decant
# Variables, not flags, so that `decant data` finds the directory under docker exec too.
ENV DECANT_LISTEN=0.0.0.0:7878 DECANT_DATA=/var/lib/decant/data
EXPOSE 7878
ENTRYPOINT ["decant"]
CMD ["serve"]
