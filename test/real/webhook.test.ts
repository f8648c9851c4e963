// A chart whose admission webhook really runs, installed in one run with the network and with an object that it admits.
import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { flannel, startRealSandbox } from "../support/real.ts";
import { createStack, fails, isEmpty, succeeds } from "../support/stack.ts";

/** Answers one AdmissionReview, over the TLS connection that socat gives it. */
const REVIEW = `#!/bin/sh
while read -r name value && [ -n "$value" ]; do
  [ "$name" = Content-Length: ] && length=$(echo "$value" | tr -dc 0-9)
done
review=$(dd bs=1 count="$length" 2>/dev/null)
uid=$(echo "$review" | grep -o '"uid":"[^"]*"' | head -n 1)
case $review in *'"colour":"red"'*) allowed=false ;; *) allowed=true ;; esac
answer='{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":{'$uid',"allowed":'$allowed',"status":{"message":"red is taken"}}}'
printf 'HTTP/1.1 200 OK\\r\\nContent-Type: application/json\\r\\nContent-Length: %s\\r\\nConnection: close\\r\\n\\r\\n%s' "\${#answer}" "$answer"
`;

// The server needs a while to listen, as real ones do. Until then the API server rejects what the webhook guards.
const TEMPLATE = `
{{- $host := printf "gate.%s.svc" .Release.Namespace }}
{{- $tls := genSelfSignedCert $host nil (list $host) 1 }}
apiVersion: v1
kind: Secret
metadata: { name: gate }
data: { tls.pem: {{ print $tls.Cert $tls.Key | b64enc }} }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: gate }
spec:
  selector: { matchLabels: { app: gate } }
  template:
    metadata: { labels: { app: gate } }
    spec:
      terminationGracePeriodSeconds: 1
      volumes: [{ name: tls, secret: { secretName: gate } }]
      containers:
        - name: gate
          image: registry.example.com/gate:1
          command: [sh, -c, "sleep 5; exec socat OPENSSL-LISTEN:8443,fork,reuseaddr,verify=0,cert=/tls/tls.pem EXEC:/review"]
          volumeMounts: [{ name: tls, mountPath: /tls }]
          readinessProbe: { tcpSocket: { port: 8443 }, periodSeconds: 1 }
---
apiVersion: v1
kind: Service
metadata: { name: gate }
spec: { selector: { app: gate }, ports: [{ port: 443, targetPort: 8443 }] }
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: { name: gate }
webhooks:
  - name: gate.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 30
    objectSelector: { matchLabels: { guarded: "true" } }
    rules: [{ apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps] }]
    clientConfig:
      caBundle: {{ b64enc $tls.Cert }}
      service: { name: gate, namespace: {{ .Release.Namespace }} }
`;

const config = (colour) => ({
  ...flannel(),
  "keelson:releases": { gate: { namespace: "gate", chart: { path: "gate" } } },
  "keelson:manifests": {
    paint: {
      dependsOn: ["gate"],
      objects: [
        {
          apiVersion: "v1",
          kind: "ConfigMap",
          metadata: { name: "paint", namespace: "default", labels: { guarded: "true" } },
          data: { colour },
        },
      ],
    },
  },
});

let sandbox;
let stack;
before(async () => {
  sandbox = await startRealSandbox();
  sandbox.addImage("gate", { debian: ["usr/bin/socat"], scripts: { review: REVIEW } });
  const files = {
    "gate/Chart.yaml": { apiVersion: "v2", name: "gate", version: "1.0.0" },
    "gate/templates/gate.yaml": TEMPLATE,
  };
  stack = await createStack(sandbox, config("blue"), { files });
});
after(() => sandbox.stop());

const colour = async () => (await sandbox.get("configmap", "paint", "default")).data.colour;

test("what depends on the chart is applied once its webhook answers", async () => {
  succeeds(await stack.up());
  assert.equal(await colour(), "blue");
  isEmpty(await stack.preview());
});

test("what the webhook denies is refused in its words before anything changes", async () => {
  stack.configure(config("red"));
  fails(await stack.preview(), /gate\.example\.com.*red is taken/);
  fails(await stack.up(), /red is taken/, /changed nothing/);
  assert.equal(await colour(), "blue");
});
