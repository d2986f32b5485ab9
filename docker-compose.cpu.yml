# Without a GPU: docker compose -f docker-compose.yml -f docker-compose.cpu.yml up
services:
  engine:
    build: {target: app}
    deploy: !reset null
