# Postgres and the hub service on one machine, and with "--profile leaf" a leaf. docs/install.md has the steps.
name: hubsync

x-hubsync: &hubsync
  # The migrate service builds it.
  image: hubsync:local
  pull_policy: never
  # The owner of the kubeconfig files, which no one else may read.
  user: "${HUBSYNC_UID:-1000}"
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-service: &service
  <<: *hubsync
  restart: unless-stopped
  depends_on:
    migrate: {condition: service_completed_successfully}
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:8384/readyz', timeout=5)"]
    interval: 10s

x-file: &file
  type: bind
  target: /etc/hubsync/kubeconfig
  read_only: true
  bind: {create_host_path: false}

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: hubsync
      POSTGRES_DB: hubsync
      POSTGRES_PASSWORD: &owner-password "${POSTGRES_PASSWORD:?choose a password for the owner of the database}"
      HUB_PASSWORD: &hub-password "${HUB_PASSWORD:?choose a password for the hub service}"
    ports: ["127.0.0.1:${POSTGRES_PORT:-5432}:5432"]
    volumes:
      - postgres:/var/lib/postgresql/data
      - ./deploy/hub-role.sql:/docker-entrypoint-initdb.d/hub-role.sql:ro
    healthcheck:
      # Over TCP, because the server that runs the first-start scripts listens only on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=hubsync]
      interval: 2s
      retries: 30

  # Also the CLI, as the owner: docker compose run --rm -T migrate leaf list
  migrate:
    <<: *hubsync
    build: .
    command: [db, migrate]
    environment:
      # No TLS on this private network. The password is apart, so that it needs no escaping.
      DATABASE_URL: postgres://hubsync@postgres:5432/hubsync?sslmode=disable
      PGPASSWORD: *owner-password
    depends_on:
      postgres: {condition: service_healthy}

  hub:
    <<: *service
    command: [run, hub, "--metrics-address=:8384"]
    environment:
      DATABASE_URL: postgres://hubsync_service@postgres:5432/hubsync?sslmode=disable
      PGPASSWORD: *hub-password
      KUBECONFIG: /etc/hubsync/kubeconfig
      HUBSYNC_CONFIG: /etc/hubsync/config.yaml
      WATCH_NAMESPACE: "${WATCH_NAMESPACE:-}"
    ports: ["127.0.0.1:8384:8384"]
    volumes:
      - {<<: *file, source: "${HUB_KUBECONFIG:?name the kubeconfig of the top hub}"}
      - {<<: *file, source: "${HUBSYNC_CONFIG:-./deploy/config.yaml}", target: /etc/hubsync/config.yaml}

  leaf:
    <<: *service
    profiles: [leaf]
    command: [run, leaf, "--metrics-address=:8384"]
    environment:
      # Neither of the leaf's variables can be required, as Compose would ask for them with the profile off too.
      DATABASE_URL: "${LEAF_DATABASE_URL:-}"
      KUBECONFIG: /etc/hubsync/kubeconfig
    ports: ["127.0.0.1:8385:8384"]
    volumes:
      - {<<: *file, source: "${LEAF_KUBECONFIG:-./leaf.kubeconfig}"}

volumes:
  postgres:
