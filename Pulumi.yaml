name: keelson
description: Installs and verifies a cluster's pod network, OVN, OLM operators, Helm releases and manifests.
runtime:
  name: nodejs
  options:
    # Node runs the TypeScript itself, so there is no build step.
    typescript: false
main: main.mjs
