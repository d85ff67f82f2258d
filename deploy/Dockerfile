# From the repository's root: docker build --file deploy/Dockerfile --tag spotweb .

FROM python:3.14-slim-trixie AS build
# hadolint ignore=DL3008
RUN apt-get update && apt-get install --yes --no-install-recommends gcc libc6-dev libvirt-dev pkg-config \
    && rm -rf /var/lib/apt/lists/*
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY spotweb spotweb
COPY static static
COPY templates templates
RUN python -m venv /opt/spotweb && /opt/spotweb/bin/pip install --no-cache-dir --constraint constraints.txt '.[libvirt]'

FROM python:3.14-slim-trixie
# hadolint ignore=DL3008
RUN apt-get update && apt-get install --yes --no-install-recommends libvirt0 openssh-client \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home --home-dir /var/lib/spotweb spotweb
COPY --from=build /opt/spotweb /opt/spotweb
ENV PATH=/opt/spotweb/bin:$PATH SPOTWEB_DATA_DIR=/var/lib/spotweb SPOTWEB_LOG_FORMAT=json
USER 10001
VOLUME /var/lib/spotweb
EXPOSE 8000
ENTRYPOINT ["spotweb"]
CMD ["up", "--host", "0.0.0.0"]
