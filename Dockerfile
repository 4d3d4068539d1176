ARG PYTHON_IMAGE=python:3.11-slim

FROM ${PYTHON_IMAGE} AS build
WORKDIR /src
COPY pyproject.toml README.md LICENSE ./
COPY hubsync hubsync
COPY migrations migrations
COPY sql sql
RUN python -m venv --without-pip /opt/hubsync
# pip compiles the bytecode, which a read-only root file system could not keep later.
RUN python -m pip --python /opt/hubsync/bin/python install --no-cache-dir --only-binary :all: .

FROM ${PYTHON_IMAGE}
COPY --from=build /opt/hubsync /opt/hubsync
ENV PATH=/opt/hubsync/bin:$PATH HOME=/nonexistent PYTHONUNBUFFERED=1
# A number, so that the kubelet can check runAsNonRoot. Any other works too, as OpenShift needs.
USER 65532:65532
EXPOSE 8384
ENTRYPOINT ["hubsync"]
CMD ["--help"]
