name: keelson
description: Takes a bare Kubernetes or OpenShift cluster to a working platform.
runtime:
  name: nodejs
  options:
    # Node runs the TypeScript itself, so there is no build step.
    typescript: false
main: main.mjs
