FROM python:3.11-slim

RUN apt-get update \
    && apt-get install --yes --no-install-recommends chromium fonts-liberation \
    && rm -rf /var/lib/apt/lists/*

WORKDIR /src
COPY pyproject.toml constraints.txt README.md LICENSE dagster.yaml ./
COPY pipeline_defs pipeline_defs
RUN pip install --no-cache-dir --constraint constraints.txt '.[celery]'

RUN useradd --create-home --uid 1000 pricetrail \
    && install --directory --owner pricetrail /data \
    && install --directory --owner pricetrail --mode 700 /backups
USER pricetrail
WORKDIR /data
ENV PRICETRAIL_HOME=/data

CMD ["pricetrail", "--help"]
