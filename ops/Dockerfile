FROM python:3.11-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/sendlater \
    && /opt/sendlater/bin/pip install --no-cache-dir --constraint constraints.txt '.[apprise,web]'

FROM python:3.11-slim
# A new volume takes its owner from the folder that it covers; the demo's sandbox writes to this one.
RUN useradd --uid 10001 --create-home sendlater && install -d -o sendlater -m 700 /bundles
COPY --from=build /opt/sendlater /opt/sendlater
ENV PATH=/opt/sendlater/bin:$PATH PYTHONUNBUFFERED=1
USER 10001
WORKDIR /home/sendlater
EXPOSE 8480 9464
CMD ["sendlater", "worker"]
