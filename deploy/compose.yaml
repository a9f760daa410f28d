# The server and the gateway on PostgreSQL, on one machine. See docs/deploy.md for the secrets that it needs.
name: toolyard

x-toolyard: &toolyard
  build: {context: .., dockerfile: deploy/Dockerfile}
  restart: unless-stopped
  stop_grace_period: 30s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    postgres: {condition: service_healthy}

x-store: &store postgres://toolyard:${POSTGRES_PASSWORD:?choose one, of letters and digits}@postgres/toolyard?sslmode=disable

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: toolyard
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose one, of letters and digits}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, toolyard]
      interval: 2s

  server:
    <<: *toolyard
    command:
      - toolyard
      - serve
      - --listen=:50051
      - --http-listen=:8051
      - --tokens-file=/run/secrets/tokens
      - --delegates=gateway
      - --owners=${TOOLYARD_OWNERS:-me}
      - --secret-key-file=/run/secrets/keys
    environment:
      TOOLYARD_STORE: *store
    secrets: [tokens, keys]
    volumes: ["workspace:/workspace", "data:/data"]
    ports: ["127.0.0.1:50051:50051", "127.0.0.1:8051:8051"]

  gateway:
    <<: *toolyard
    command:
      - toolyard-gateway
      - serve
      - --listen=:50052
      - --http-listen=:8052
      - --tokens-file=/run/secrets/tokens
      - --tools=server:50051
      - --tools-token-file=/run/secrets/gateway-token
    environment:
      TOOLYARD_STORE: *store
      # These are taken from your own environment, where they are set.
      TOOLYARD_PROVIDER:
      TOOLYARD_MODEL:
      TOOLYARD_BASE_URL:
      TOOLYARD_CONTEXT_WINDOW:
      ANTHROPIC_API_KEY:
      OPENAI_API_KEY:
    secrets: [tokens, gateway-token]
    ports: ["127.0.0.1:50052:50052", "127.0.0.1:8052:8052"]

secrets:
  tokens: {file: ./secrets/tokens}
  gateway-token: {file: ./secrets/gateway-token}
  keys: {file: ./secrets/keys}

volumes:
  postgres:
  workspace:
  data:
