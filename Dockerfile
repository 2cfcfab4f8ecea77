FROM python:3.13-slim AS build
RUN python -m venv /opt/firelane
ENV PATH=/opt/firelane/bin:$PATH PIP_NO_CACHE_DIR=1
WORKDIR /source
COPY requirements/image.txt requirements/
RUN pip install --no-deps --require-hashes --requirement requirements/image.txt
COPY . .
RUN pip install --no-deps .

FROM python:3.13-slim
# For the pdf step: text layout, and fonts for Latin, Greek, Cyrillic, Arabic and CJK.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends \
        libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0 fonts-dejavu-core fonts-wqy-microhei \
    && rm -rf /var/lib/apt/lists/*
# A new volume takes the owner of the folder that it is mounted on.
RUN useradd --uid 10001 --home-dir /var/lib/firelane --shell /usr/sbin/nologin firelane \
    && install --directory --owner firelane --group firelane --mode 700 /var/lib/firelane /var/lib/firelane/blobs
COPY --from=build /opt/firelane /opt/firelane
ENV PATH=/opt/firelane/bin:$PATH
USER 10001
WORKDIR /var/lib/firelane
EXPOSE 8700 2525
ENTRYPOINT ["firelane"]
CMD ["up", "--host", "0.0.0.0", "--data", "/var/lib/firelane"]
