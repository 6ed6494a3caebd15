# From the repository's root: docker build -f infra/Dockerfile .
FROM python:3.14 AS gensim
COPY infra/gensim /gensim
RUN pip wheel --no-deps --wheel-dir /wheels /gensim

FROM python:3.14-slim
RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 && rm -rf /var/lib/apt/lists/*
COPY --from=gensim /wheels /source/wheels
COPY pyproject.toml constraints.txt README.md LICENSE /source/
COPY attrwalk_stream /source/attrwalk_stream
RUN pip install --no-cache-dir --constraint /source/constraints.txt /source/wheels/*.whl /source && rm -rf /source
RUN useradd --create-home attrwalk && install -d -o attrwalk /data
USER attrwalk
WORKDIR /data
ENV NUMBA_CACHE_DIR=/data/kernels
EXPOSE 8000
ENTRYPOINT ["attrwalk"]
