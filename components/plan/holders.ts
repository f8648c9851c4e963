import { type ObjectRef, type Ref, refText } from "../kube/types.ts";

interface Common {
  addon: string;
  keep: boolean;
  deletesData: boolean;
  /** State format 1 does not tell whether it is retained, so its uninstall cannot be refused ahead. */
  mayKeep?: boolean;
  /** The config says to keep it, and the state to delete it. */
  keptLate?: boolean;
}

export interface ReleaseRecord extends Common {
  type: "release";
  release: { namespace: string; name: string };
  /** Helm failed before the release's UninstallGuard was made. */
  unguarded?: boolean;
}

export interface ObjectsRecord extends Common {
  type: "objects";
  objects: ObjectRef[];
}

export interface OperatorRecord extends Common {
  type: "operator";
  namespace: string;
  package: string;
  allow: string[];
}

/** All that it takes to judge a holder's removal without its config. DestroyGuard stores these in the state. */
export type HolderRecord = ReleaseRecord | ObjectsRecord | OperatorRecord;

export const releaseId = (release: Ref): string => `Helm release ${refText(release)}`;

export function holderId(record: HolderRecord): string {
  if (record.type === "release") return releaseId(record.release);
  return record.type === "operator" ? `operator ${record.namespace}/${record.package}` : record.addon;
}
