# From the root of a clone: docker build -f deploy/Dockerfile -t suggestry .
FROM python:3.11-slim AS build
RUN pip install --no-cache-dir uv
WORKDIR /src
COPY . .
RUN UV_PROJECT_ENVIRONMENT=/opt/suggestry uv sync --locked --no-dev --no-editable --no-managed-python --extra postgres

FROM python:3.11-slim
COPY --from=build /opt/suggestry /opt/suggestry
RUN useradd --uid 10001 --create-home --home-dir /var/lib/suggestry suggestry
USER 10001
ENV PATH=/opt/suggestry/bin:$PATH SUGGESTRY_HOME=/var/lib/suggestry/home
VOLUME /var/lib/suggestry
EXPOSE 8000
ENTRYPOINT ["suggestry"]
CMD ["up", "--host", "0.0.0.0"]
