# One image for the server and the agent. NVIDIA's container runtime gives the agent its NVML.
FROM docker.io/library/debian:12 AS build
COPY . /source
RUN /source/dev package

FROM docker.io/library/debian:12-slim
COPY --from=build /source/build/packages/*.deb /tmp/
RUN apt-get update && \
    apt-get install -y --no-install-recommends /tmp/*.deb ca-certificates && \
    rm -rf /tmp/*.deb /var/lib/apt/lists && \
    install -d -o 65532 -g 65532 /var/lib/gputally
ENV GPUTALLY_STORE=/var/lib/gputally
USER 65532:65532
EXPOSE 9477
ENTRYPOINT ["gputally"]
CMD ["--help"]
