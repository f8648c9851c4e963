import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import { gunzipSync } from "node:zlib";
import { KeelsonError, messageOf } from "../../base/errors.ts";
import { requestOptions } from "../../kube/credentials.ts";

export interface Answer {
  status: number;
  headers: http.IncomingHttpHeaders;
  text: string;
}

export interface Access {
  authorization?: string | undefined;
  caFile?: string | undefined;
}

const DEADLINE_MS = 60_000;
/** The largest public indexes have some 30 MB. */
const MOST_BYTES = 128 * 2 ** 20;
const MOST_REDIRECTS = 10;

async function getOnce(url: URL, { authorization, caFile }: Access, signal: AbortSignal): Promise<Answer> {
  // Proxies and authorities follow Go's rules, for Helm as for a cluster.
  const cluster = { server: url.origin, "certificate-authority": caFile };
  const options = await requestOptions({ context: url.host, cluster, user: {} });
  const headers = { "user-agent": "keelson", "accept-encoding": "gzip", ...(authorization && { authorization }) };
  const request = (url.protocol === "http:" ? http : https).get(url, { ...options, headers, signal });
  const [response] = (await once(request, "response")) as [http.IncomingMessage];
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of response) {
    size += chunk.length;
    if (size > MOST_BYTES) throw new Error(`it is larger than ${MOST_BYTES / 2 ** 20} MiB`);
    chunks.push(chunk);
  }
  const body = Buffer.concat(chunks);
  const plain =
    response.headers["content-encoding"] === "gzip" ? gunzipSync(body, { maxOutputLength: MOST_BYTES }) : body;
  return { status: response.statusCode ?? 0, headers: response.headers, text: new TextDecoder().decode(plain) };
}

/** Follows redirects. Only the first server gets the login. */
export async function get(first: URL, access: Access): Promise<Answer> {
  const signal = AbortSignal.timeout(DEADLINE_MS);
  try {
    for (let url = first, hops = 0; hops <= MOST_REDIRECTS; hops++) {
      const answer = await getOnce(url, url.origin === first.origin ? access : { caFile: access.caFile }, signal);
      if (Math.floor(answer.status / 100) !== 3 || !answer.headers.location) return answer;
      url = new URL(answer.headers.location, url);
    }
    throw new Error("it redirects without end");
  } catch (error) {
    const reason = signal.aborted ? `no answer in ${DEADLINE_MS / 1000} s` : messageOf(error) || "no connection";
    throw new KeelsonError(`${first.origin}${first.pathname} cannot be read: ${reason.trim()}`);
  }
}
