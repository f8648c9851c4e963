name: Set up Keelson
description: Installs Keelson and the Pulumi CLI, logs in to the clouds that are named, and points at one cluster.
inputs:
  kubeconfig:
    description: The content of the cluster's kubeconfig.
    required: true
  aws-role:
    description: The ARN of an AWS role to assume by OIDC.
  aws-region:
    description: Its region.
  gcp-provider:
    description: The full name of a Google Cloud workload identity provider.
  gcp-service-account:
    description: The service account to act as, if any.
  azure-client:
    description: The client ID of an Azure identity with a federated credential.
  azure-tenant:
    description: Its tenant ID.
  azure-subscription:
    description: Its subscription ID.
runs:
  using: composite
  steps:
    - uses: actions/setup-node@v6
      with:
        node-version: 24
    # With scripts, since Keelson from a git URL builds itself. In a clone of Keelson, npm link gives the command.
    - name: Install Keelson
      shell: bash
      run: |
        npm ci
        [ -e node_modules/.bin/keelson ] || npm link
        echo "$PWD/node_modules/.bin" >> "$GITHUB_PATH"
    - uses: pulumi/actions@v7
      with:
        pulumi-version: ^3.276.0
    - if: inputs.aws-role
      uses: aws-actions/configure-aws-credentials@v5
      with:
        role-to-assume: ${{ inputs.aws-role }}
        aws-region: ${{ inputs.aws-region }}
    - if: inputs.gcp-provider
      uses: google-github-actions/auth@v3
      with:
        workload_identity_provider: ${{ inputs.gcp-provider }}
        service_account: ${{ inputs.gcp-service-account }}
    - if: inputs.azure-client
      uses: azure/login@v2
      with:
        client-id: ${{ inputs.azure-client }}
        tenant-id: ${{ inputs.azure-tenant }}
        subscription-id: ${{ inputs.azure-subscription }}
    - name: Write the kubeconfig
      shell: bash
      env:
        CONTENT: ${{ inputs.kubeconfig }}
      run: |
        umask 077
        printf '%s\n' "${CONTENT:?This environment has no secret KUBECONFIG}" > "$RUNNER_TEMP/kubeconfig"
        echo "KUBECONFIG=$RUNNER_TEMP/kubeconfig" >> "$GITHUB_ENV"
