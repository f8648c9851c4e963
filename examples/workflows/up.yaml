# Applies every merge to every stack. See docs/fleets.md.
name: Up

on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  up:
    strategy:
      # Cancelling the other stacks in mid-run would leave their locks behind.
      fail-fast: false
      matrix:
        stack: ${{ fromJSON(vars.KEELSON_STACKS) }}
    # It holds the cluster-admin credentials, so limit it to the branch main.
    environment: ${{ matrix.stack }}
    concurrency:
      group: up-${{ matrix.stack }}
      cancel-in-progress: false
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup-keelson
        with:
          kubeconfig: ${{ secrets.KUBECONFIG }}
      - uses: pulumi/actions@v7
        with:
          command: up
          stack-name: ${{ matrix.stack }}
          cloud-url: ${{ secrets.PULUMI_BACKEND_URL }}
          pulumi-version: ^3.276.0
          refresh: true
        env:
          PULUMI_CONFIG_PASSPHRASE: ${{ secrets.PULUMI_CONFIG_PASSPHRASE }}
