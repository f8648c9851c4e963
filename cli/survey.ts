import { surveyCni } from "../components/cni/survey.ts";
import type { Surveyed } from "../components/common/survey.ts";
import { surveyReleases } from "../components/helm/survey.ts";
import type { Reader } from "../components/kube/types.ts";
import { surveyOlm } from "../components/olm/survey.ts";
import { surveyOvn } from "../components/ovn/survey.ts";

/** All that runs on a cluster and could be an add-on. */
export async function survey(read: Reader): Promise<Surveyed[]> {
  const surveys = [surveyCni, surveyOvn, surveyOlm, surveyReleases];
  return (await Promise.all(surveys.map((each) => each(read)))).flat();
}
