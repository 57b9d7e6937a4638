# From the repository's root: docker build -f docker/Dockerfile -t swot .
# The base needs glibc and a `python3` of 3.11 or later with venv.
ARG BASE=docker.io/library/python:3.12-slim

FROM ${BASE} AS build
RUN python3 -m venv /opt/swot
COPY . /source
RUN /opt/swot/bin/pip install --no-cache-dir --constraint /source/constraints.txt /source \
    && /opt/swot/bin/pip uninstall --yes pip \
    && cd /opt/swot/lib/python3*/site-packages \
    && find numpy scipy pandas matplotlib -type d -name tests -prune -exec rm -r {} +

FROM ${BASE}
COPY --from=build /opt/swot /opt/swot
RUN install -d -o 10001 -g 10001 -m 700 /data
ENV PATH=/opt/swot/bin:/usr/local/bin:/usr/bin:/bin \
    HOME=/tmp \
    SWOT_DATABASE_URL=sqlite:////data/jobs.sqlite
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
    CMD ["python3", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/healthz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["swot"]
# This address is refused unless SWOT_API_KEYS is set.
CMD ["serve", "--host", "0.0.0.0", "--port", "8000"]
