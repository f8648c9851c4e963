# One comment for each stack on every pull request. Keelson's docs/fleets.md has the setup.
name: Preview

# Never pull_request_target: it would hand the credentials to a fork's code.
on: pull_request

permissions: {}

jobs:
  preview:
    if: github.event.pull_request.head.repo.full_name == github.repository
    strategy:
      fail-fast: false
      matrix:
        stack: ${{ fromJSON(vars.KEELSON_STACKS) }}
    # A preview runs the pull request's code with the cluster's credentials, so give this environment required reviewers.
    environment: ${{ matrix.stack }}-preview
    concurrency:
      group: preview-${{ matrix.stack }}-${{ github.event.pull_request.number }}
      cancel-in-progress: true
    permissions:
      contents: read
      id-token: write
      pull-requests: write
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
        run: keelson report --stack "$STACK" --refresh > "$RUNNER_TEMP/report.md"
      # Also after a failure, or the last good report would stay.
      - name: Comment
        if: ${{ !cancelled() }}
        uses: actions/github-script@v8
        with:
          script: |
            const fs = require("node:fs");
            const file = `${process.env.RUNNER_TEMP}/report.md`;
            const report = fs.existsSync(file) ? fs.readFileSync(file, "utf8") : "";
            const marker = `<!-- keelson report: ${process.env.STACK} -->\n`;
            const body = marker + (report || `### \`${process.env.STACK}\`: no preview ran. See the job's log.`);
            const issue = { ...context.repo, issue_number: context.issue.number };
            const comments = await github.paginate(github.rest.issues.listComments, issue);
            const own = comments.find((each) => each.user.login === "github-actions[bot]" && each.body.startsWith(marker));
            if (own) await github.rest.issues.updateComment({ ...context.repo, comment_id: own.id, body });
            else await github.rest.issues.createComment({ ...issue, body });
