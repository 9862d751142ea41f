# docker build -t firstsight .                    with the default bundle
# docker build -t firstsight --target server .    without one: mount yours at /bundle

FROM python:3.11-slim-bookworm AS installed
WORKDIR /source
COPY . .
RUN python -m venv /opt/firstsight \
    && /opt/firstsight/bin/pip install --no-cache-dir -c requirements.lock .

FROM installed AS exported
# The cache keeps the download and its conversion between builds.
RUN --mount=type=cache,target=/root/.cache \
    /opt/firstsight/bin/pip install --no-cache-dir -c requirements.lock ".[export]" \
    && HF_HUB_DISABLE_TELEMETRY=1 /opt/firstsight/bin/firstsight export --out /bundle

FROM python:3.11-slim-bookworm AS server
RUN useradd --uid 10001 --user-group --no-create-home firstsight \
    && install -d -o firstsight -g firstsight /data
COPY --from=installed /opt/firstsight /opt/firstsight
ENV PATH=/opt/firstsight/bin:$PATH \
    FIRSTSIGHT_BUNDLE=/bundle \
    FIRSTSIGHT_DATABASE=/data/firstsight.db \
    FIRSTSIGHT_HOST=0.0.0.0 \
    FIRSTSIGHT_PORT=8000
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=10m \
    CMD ["python", "-c", "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['FIRSTSIGHT_PORT'])); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["firstsight"]
CMD ["serve"]

FROM server AS bundled
COPY --from=exported /bundle /bundle
