# From the root of the repository: docker build -f deploy/Dockerfile -t rollkeeper:0.3.0 .
# Temporal's core needs glibc, so Alpine will not do.
FROM node:26-slim AS build
WORKDIR /app
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts && rm -r dist/deploy
# The core comes built for five platforms, with its Rust sources.
RUN cd node_modules/@temporalio/core-bridge && rm -rf sdk-core src \
  && find releases -mindepth 1 -maxdepth 1 ! -name "$(uname -m)-unknown-linux-gnu" -exec rm -r {} +

FROM node:26-slim
# Temporal's core trusts the system's certificates, of which the slim image has none.
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists/*
WORKDIR /app
COPY --from=build /app/package.json ./
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
COPY --from=build /app/deploy/chart/crds deploy/chart/crds
RUN ln -s /app/dist/main.js /usr/local/bin/rollkeeper
ENV NODE_ENV=production
# Node has no other way to find a home for a user id that /etc/passwd lacks.
ENV HOME=/home/node
USER 1000:1000
EXPOSE 8080 8081 9443
ENTRYPOINT ["rollkeeper"]
CMD ["worker"]
