# Images from one wheel: `engine` for a GPU, `ray` for a cluster of those, `app` for all else.

FROM node:22.20.0-bookworm-slim AS node
FROM python:3.11.13-slim-bookworm AS python
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PYTHONUNBUFFERED=1


FROM python AS compiler
RUN apt-get update && apt-get install --yes --no-install-recommends g++ make


FROM compiler AS wheel
COPY --from=node /usr/local/bin/node /usr/local/bin/
COPY --from=node /usr/local/lib/node_modules /usr/local/lib/node_modules
RUN ln -s ../lib/node_modules/npm/bin/npm-cli.js /usr/local/bin/npm
COPY . /source
RUN pip wheel --no-deps --wheel-dir /dist /source


# Gigabytes, so they have a layer that a change to the source leaves alone. On Arm, pycld2
# is built from source.
FROM compiler AS dependencies
ARG PIP_EXTRA_INDEX_URL
COPY pyproject.toml constraints.txt ./
RUN python -c "import tomllib; \
print(*tomllib.load(open('pyproject.toml', 'rb'))['project']['dependencies'], sep='\n')" \
        > requirements.txt \
    && python -m venv /opt/hearth \
    && /opt/hearth/bin/pip install --constraint constraints.txt --requirement requirements.txt


FROM python AS app
# curl is for the health checks, libseccomp2 for the Python tool's sandbox, and media-types for the
# files that tools make: Python alone knows neither .webp nor .xlsx.
# A new volume takes its owner from the folder that it covers, so nothing has to start as root.
RUN apt-get update && apt-get install --yes --no-install-recommends curl libseccomp2 media-types \
    && rm -r /var/lib/apt/lists/* \
    && useradd --uid 1000 --create-home hearth \
    && install -d -o hearth -g hearth -m 700 /hearth/data \
    && install -d -o hearth -g hearth /hearth/cache /hearth/models /hearth/secrets /hearth/tls
COPY --from=dependencies /opt/hearth /opt/hearth
ENV PATH=/opt/hearth/bin:$PATH
RUN --mount=from=wheel,source=/dist,target=/dist pip install --no-deps /dist/*.whl
USER 1000:1000
WORKDIR /home/hearth
CMD ["hearth", "--help"]


FROM app AS engine
USER root
# Triton compiles its launchers at run time. Python's headers come with the base image.
RUN apt-get update && apt-get install --yes --no-install-recommends gcc libc6-dev \
    && rm -r /var/lib/apt/lists/*
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 1000:1000


FROM engine AS ray
USER root
RUN --mount=source=constraints.txt,target=/constraints.txt \
    pip install --constraint /constraints.txt 'ray[serve]'
USER 1000:1000
# With its usage statistics off, Ray still reports that they are, unless it has nowhere to. And
# without this file it asks three clouds' metadata services where it is.
ENV RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=nowhere
RUN echo '{}' > ray_bootstrap_config.yaml
