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

  temporal:
    image: temporalio/auto-setup:1.29.7
    environment:
      DB: postgres12
      DB_PORT: '5432'
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: temporal
      POSTGRES_PWD: ${POSTGRES_PASSWORD:-temporal}
    depends_on:
      postgres: { condition: service_healthy }
    healthcheck:
      test: [CMD, temporal, operator, namespace, describe, --namespace, default, --address, 'temporal:7233']
      interval: 3s
      retries: 60
    ports: ['127.0.0.1:7233:7233']
    restart: unless-stopped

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
      temporal: { condition: service_healthy }
    ports: ['127.0.0.1:8080:8080', '127.0.0.1:8081:8081']
    restart: unless-stopped

volumes:
  postgres:
