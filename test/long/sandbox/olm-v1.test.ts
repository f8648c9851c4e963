import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { replay, SCENARIOS, startRecordedSandbox } from "../../support/olm-v1-replay.ts";

let sandbox;
before(async () => {
  sandbox = await startRecordedSandbox();
});
after(() => sandbox?.stop());

test("all recordings are there", () => assert.equal(SCENARIOS.length, 53));

for (const scenario of SCENARIOS) test(`replays ${scenario.name}`, () => replay(sandbox, scenario));
