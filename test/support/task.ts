/** The inputs that every task is given, for calling a provider without Pulumi. */
export function taskInputs(sandbox, overrides = {}) {
  return {
    connection: { kubeconfig: sandbox.kubeconfig, context: sandbox.context },
    label: "test",
    owner: "keelson/test",
    timeoutMs: 120_000,
    wait: true,
    allow: [],
    ...overrides,
  };
}
