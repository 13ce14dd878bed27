# A whole site in one container: docker compose -f deploy/compose.yaml up -d
name: suggestry
services:
  suggestry:
    build: {context: .., dockerfile: deploy/Dockerfile}
    # A proxy on the host reaches the container from Docker's own network.
    command: [up, --host, 0.0.0.0, --ui-host, 0.0.0.0, --proxy, 172.16.0.0/12]
    ports:
      - 127.0.0.1:8000:8000
      - 127.0.0.1:3000:3000  # The Dagster UI has no login, so keep this on loopback.
    volumes: [site:/var/lib/suggestry]
    read_only: true
    tmpfs: [/tmp]
    init: true
    restart: unless-stopped
    stop_grace_period: 70s
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/health')"]
      start_period: 2m
volumes:
  site:
