import { Client } from "../../components/kube/client.ts";
import { CONFIG_MAP } from "../../components/kube/kinds.ts";
import { waitFor } from "../../components/wait/loop.ts";
import { ready, waiting } from "../../components/wait/verdict.ts";
import { startProxy } from "./fault-proxy.ts";
import { eventually } from "./sandbox.ts";

export const any = () => true;
export const watches = (seen) => seen.watches;
export const reads = (seen) => seen.method === "GET" && !seen.watches;
export const writes = (seen) => seen.writes;
let cases = 0;

/** A namespace and a proxy of the test's own, and a ConfigMap whose `state` a wait is to see become "ready". */
export async function scene(sandbox, t, proxyOptions?) {
  const namespace = `case-${process.pid}-${++cases}`;
  const ref = { namespace, name: "flag" };
  const set = (state, name = "flag") =>
    sandbox.api.patch(
      `/api/v1/namespaces/${namespace}/configmaps/${name}`,
      { apiVersion: "v1", kind: "ConfigMap", metadata: { name }, data: { state } },
      "apply",
    );
  await sandbox.api.patch(
    `/api/v1/namespaces/${namespace}`,
    { apiVersion: "v1", kind: "Namespace", metadata: { name: namespace } },
    "apply",
  );
  await set("starting");
  const proxy = await startProxy(sandbox, proxyOptions);
  t.after(() => proxy.stop());
  const client = new Client({ kubeconfig: proxy.kubeconfig });
  const lines = [];
  const stateOf = async (read) => (await read.get(CONFIG_MAP, ref))?.data.state ?? "absent";
  const seen = [];
  async function judge(read) {
    seen.push(await stateOf(read));
    return seen.at(-1) === "ready" ? ready("done") : waiting(`it is ${seen.at(-1)}`);
  }
  const wait = (options = {}) =>
    waitFor({ client, label: "flag", timeoutMs: 120_000, judge, report: (line) => lines.push(line), ...options });
  const watching = () => eventually(() => proxy.seen.some(watches));
  return { namespace, ref, set, proxy, client, lines, seen, stateOf, wait, watching };
}
