name: Set up Keelson
description: Installs Node, the dependencies and the Pulumi CLI, and points them at one cluster.
inputs:
  kubeconfig:
    description: The content of the cluster's kubeconfig.
    required: true
runs:
  using: composite
  steps:
    - uses: actions/setup-node@v6
      with:
        node-version: 22
    - run: npm ci --ignore-scripts --omit=dev
      shell: bash
    - uses: pulumi/actions@v7
      with:
        pulumi-version: ^3.276.0
    - name: Write the kubeconfig
      shell: bash
      env:
        CONTENT: ${{ inputs.kubeconfig }}
      run: |
        umask 077
        printf '%s\n' "${CONTENT:?This environment has no secret KUBECONFIG}" > "$RUNNER_TEMP/kubeconfig"
        echo "KUBECONFIG=$RUNNER_TEMP/kubeconfig" >> "$GITHUB_ENV"
