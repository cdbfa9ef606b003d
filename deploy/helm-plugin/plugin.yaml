# Helm 4 takes only a plugin as a post-renderer. This one runs the CLI, so that the flags are those of Helm 3.
apiVersion: v1
type: postrenderer/v1
name: rollkeeper
version: 1.0.0
runtime: subprocess
runtimeConfig:
  platformCommand:
    - command: rollkeeper
