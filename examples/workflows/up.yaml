# Applies every merge to every stack. Keelson's docs/fleets.md has the setup.
name: Up

on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read
  id-token: write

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
    env:
      STACK: ${{ matrix.stack }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup-keelson
        with:
          kubeconfig: ${{ secrets.KUBECONFIG }}
          aws-role: ${{ vars.AWS_ROLE_ARN }}
          aws-region: ${{ vars.AWS_REGION }}
          gcp-provider: ${{ vars.GCP_WORKLOAD_IDENTITY_PROVIDER }}
          gcp-service-account: ${{ vars.GCP_SERVICE_ACCOUNT }}
          azure-client: ${{ vars.AZURE_CLIENT_ID }}
          azure-tenant: ${{ vars.AZURE_TENANT_ID }}
          azure-subscription: ${{ vars.AZURE_SUBSCRIPTION_ID }}
      - name: Check
        env:
          SOPS_AGE_KEY: ${{ secrets.SOPS_AGE_KEY }}
        run: keelson check "$STACK"
      # exec, so that a cancelled job's signal reaches Pulumi.
      - name: Up
        env:
          PULUMI_ACCESS_TOKEN: ${{ secrets.PULUMI_ACCESS_TOKEN }}
          PULUMI_BACKEND_URL: ${{ secrets.PULUMI_BACKEND_URL }}
          PULUMI_CONFIG_PASSPHRASE: ${{ secrets.PULUMI_CONFIG_PASSPHRASE }}
          SOPS_AGE_KEY: ${{ secrets.SOPS_AGE_KEY }}
        run: exec keelson up "$STACK" --refresh --yes
