# Fails when a cluster no longer matches the default branch. Keelson's docs/fleets.md has the setup.
name: Drift

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read
  id-token: write

jobs:
  drift:
    strategy:
      fail-fast: false
      matrix:
        stack: ${{ fromJSON(vars.KEELSON_STACKS) }}
    # The preview account again, but limited to the branch main in place of reviewers: nobody approves at night.
    environment: ${{ matrix.stack }}-drift
    runs-on: ubuntu-latest
    timeout-minutes: 20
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
      - name: Report
        env:
          PULUMI_ACCESS_TOKEN: ${{ secrets.PULUMI_ACCESS_TOKEN }}
          PULUMI_BACKEND_URL: ${{ secrets.PULUMI_BACKEND_URL }}
          PULUMI_CONFIG_PASSPHRASE: ${{ secrets.PULUMI_CONFIG_PASSPHRASE }}
          SOPS_AGE_KEY: ${{ secrets.SOPS_AGE_KEY }}
        run: keelson report --stack "$STACK" --refresh --expect-no-changes >> "$GITHUB_STEP_SUMMARY"
