import type { GivenSecrets } from "./secret-marks.ts";
import type { Values } from "./values.ts";

/** An add-on found running on a cluster. `keelson status` and `keelson import cluster` are made of these. */
export interface Surveyed {
  section: "cni" | "ovn" | "operators" | "catalogs" | "releases";
  name: string;
  /** The stack file's entry with which taking it over changes nothing. */
  config: Values;
  health: { ready: boolean; message: string };
  version?: string | undefined;
  waitingUpgrade?: string | undefined;
  /** The Helm release behind it, so that no release is listed twice. */
  release?: { namespace: string; name: string } | undefined;
  /** What `config` holds in clear, although Keelson was given it as a secret. */
  secrets?: GivenSecrets | undefined;
  /** What the cluster does not tell, and the user has to fill in or know. */
  notes?: string[] | undefined;
}
