FROM python:3.15-slim AS build
COPY . /source
RUN python -m venv /opt/rubricator \
    && /opt/rubricator/bin/pip install --no-cache-dir --only-binary :all: --constraint /source/constraints.txt /source

FROM python:3.15-slim
RUN useradd --uid 10001 --create-home rubricator \
    && install --directory --owner rubricator --group rubricator --mode 700 /data /data/huggingface
COPY --from=build /opt/rubricator /opt/rubricator
# The program's own files are read-only to it, so compiled loops and downloaded models are kept with the data.
ENV PATH=/opt/rubricator/bin:$PATH \
    RUBRICATOR_DATA=/data \
    HF_HOME=/data/huggingface \
    NUMBA_CACHE_DIR=/data/compiled
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
# An upgrade backs up and migrates before the site answers.
HEALTHCHECK --interval=30s --timeout=15s --start-period=5m \
    CMD ["python", "-c", "from http.client import HTTPConnection as C; c = C('127.0.0.1', 8000); c.request('GET', '/health/'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["rubricator"]
CMD ["serve", "--host", "0.0.0.0"]
