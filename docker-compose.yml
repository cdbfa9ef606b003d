# Temporal on PostgreSQL, its UI and the worker, against the cluster of your kubeconfig.
name: rollkeeper

x-rollkeeper: &rollkeeper
  build: { context: ., dockerfile: deploy/Dockerfile }
  # A kubeconfig is readable by its owner alone.
  user: ${ROLLKEEPER_USER:-1000:1000}
  read_only: true
  cap_drop: [ALL]
  security_opt: ['no-new-privileges:true']
  environment:
    KUBECONFIG: /kubeconfig
    TEMPORAL_ADDRESS: temporal:7233
  volumes:
    - type: bind
      source: ${KUBECONFIG:-~/.kube/config}
      target: /kubeconfig
      read_only: true

services:
  postgres:
    image: postgres:16
    environment:
      POSTGRES_USER: temporal
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-temporal}
    volumes: ['postgres:/var/lib/postgresql/data']
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, temporal]
      interval: 2s
      retries: 30
    restart: unless-stopped

  # Creates Temporal's two databases, or brings them up to this version. Each step is safe to repeat.
  schema:
    image: temporalio/admin-tools:1.30.1
    environment:
      SQL_PLUGIN: postgres12
      SQL_HOST: postgres
      SQL_PORT: '5432'
      SQL_USER: temporal
      SQL_PASSWORD: ${POSTGRES_PASSWORD:-temporal}
    entrypoint: [sh, -euc]
    command:
      - |
        migrate() {
          temporal-sql-tool --database "$$1" create-database
          temporal-sql-tool --database "$$1" setup-schema --version 0.0
          temporal-sql-tool --database "$$1" update-schema --schema-dir "/etc/temporal/schema/postgresql/v12/$$2/versioned"
        }
        migrate temporal temporal
        migrate temporal_visibility visibility
    depends_on:
      postgres: { condition: service_healthy }

  temporal:
    image: temporalio/server:1.30.1
    environment:
      DB: postgres12
      DB_PORT: '5432'
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: temporal
      POSTGRES_PWD: ${POSTGRES_PASSWORD:-temporal}
      DYNAMIC_CONFIG_FILE_PATH: /etc/temporal/dynamic.yaml
    configs:
      - { source: temporal, target: /etc/temporal/dynamic.yaml }
    depends_on:
      schema: { condition: service_completed_successfully }
    healthcheck:
      # The image has no CLI.
      test: [CMD, nc, -z, temporal, '7233']
      interval: 3s
      retries: 60
    ports: ['127.0.0.1:7233:7233']
    restart: unless-stopped

  namespace:
    image: temporalio/admin-tools:1.30.1
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    entrypoint: [sh, -euc]
    command:
      # The port opens a while before the server takes requests.
      - |
        for attempt in $$(seq 60); do
          temporal operator namespace describe --namespace default && exit
          temporal operator namespace create --namespace default --retention ${TEMPORAL_RETENTION:-30d} && exit
          sleep 2
        done
        exit 1
    depends_on:
      temporal: { condition: service_healthy }

  ui:
    image: temporalio/ui:2.34.0
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    depends_on:
      temporal: { condition: service_healthy }
    ports: ['127.0.0.1:8233:8080']
    restart: unless-stopped

  setup:
    <<: *rollkeeper
    command: [setup]

  worker:
    <<: *rollkeeper
    depends_on:
      setup: { condition: service_completed_successfully }
      namespace: { condition: service_completed_successfully }
    ports: ['127.0.0.1:8080:8080', '127.0.0.1:8081:8081']
    restart: unless-stopped

configs:
  # The server does not start without this file. With no setting in it, no timer would be shorter than a second.
  temporal:
    content: |
      history.timerProcessorMaxTimeShift:
        - value: 10ms

volumes:
  postgres:
