FROM rust:1.95 AS build
WORKDIR /src
COPY Cargo.toml Cargo.lock ./
COPY benches benches
COPY data data
COPY src src
RUN cargo rustc --locked --profile release-lto --bin berth -- -C target-feature=+crt-static

FROM scratch
COPY --from=build /src/target/release-lto/berth /berth
USER 65532:65532
ENTRYPOINT ["/berth"]
CMD ["serve"]
