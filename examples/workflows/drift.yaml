# Fails when a cluster no longer matches the default branch. See docs/fleets.md.
name: Drift

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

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
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup-keelson
        with:
          kubeconfig: ${{ secrets.KUBECONFIG }}
      - name: Report
        env:
          STACK: ${{ matrix.stack }}
          PULUMI_BACKEND_URL: ${{ secrets.PULUMI_BACKEND_URL }}
          PULUMI_CONFIG_PASSPHRASE: ${{ secrets.PULUMI_CONFIG_PASSPHRASE }}
        run: node cli/main.ts report --stack "$STACK" --refresh --expect-no-changes >> "$GITHUB_STEP_SUMMARY"
