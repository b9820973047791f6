# One image for the web process, the workers and the bot. See docs/deployment.md.
ARG PYTHON_VERSION=3.11

FROM python:${PYTHON_VERSION}-slim-bookworm AS base
ENV PYTHONUNBUFFERED=1
RUN apt-get update \
    && apt-get install --yes --no-install-recommends bubblewrap curl git git-lfs openssh-client tini \
    && rm -rf /var/lib/apt/lists/*

FROM base AS wheel
WORKDIR /source
COPY constraints.txt .
RUN pip install --no-cache-dir --constraint constraints.txt hatchling
COPY . .
RUN hatchling build --target wheel \
    && python -c 'import tomllib; project = tomllib.load(open("pyproject.toml", "rb"))["project"]; \
print(*project["dependencies"], sep="\n")' > dist/requirements.txt

FROM base
# Dependencies come before the source, so that most upgrades reuse them. Their environment is not
# on PATH, so agents get a plain Python.
COPY --from=wheel /source/dist/requirements.txt /source/constraints.txt /opt/
RUN python -m venv /opt/daedalus \
    && /opt/daedalus/bin/pip install --no-cache-dir --requirement /opt/requirements.txt \
        --constraint /opt/constraints.txt

# Debian's packages for agents: they can run what is installed here, and nothing else.
ARG TOOLCHAINS="build-essential nodejs npm"
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ${TOOLCHAINS} \
    && rm -rf /var/lib/apt/lists/*

# A new volume takes its owner from the folder that it covers.
ARG DAEDALUS_UID=1000
RUN useradd --uid "${DAEDALUS_UID}" --user-group daedalus \
    && install --directory --owner daedalus --group daedalus --mode 700 \
        /home/daedalus /data /workspaces

COPY --from=wheel /source/dist/*.whl /opt/
RUN /opt/daedalus/bin/pip install --no-cache-dir --no-deps /opt/*.whl \
    && ln --symbolic /opt/daedalus/bin/daedalus /usr/local/bin/

USER daedalus
ENV DAEDALUS_HOME=/data DAEDALUS_WORKSPACE_DIR=/workspaces SANDBOX=bubblewrap
WORKDIR /data
VOLUME ["/data", "/workspaces"]
EXPOSE 8420
HEALTHCHECK --interval=10s --start-period=2m \
    CMD curl --fail --silent --noproxy '*' "http://127.0.0.1:${WEB_PORT:-8420}/healthz"
ENTRYPOINT ["tini", "--"]
CMD ["daedalus", "up", "--host", "0.0.0.0"]
