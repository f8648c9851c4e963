import assert from "node:assert/strict";
import { test } from "node:test";
import { quietSdk } from "../../../startup.mjs";

test("only empty errors lose their trace, and none does with KEELSON_SDK_DEBUG", () => {
  const here = /\n {4}at .*startup.test.ts:\d+/;
  process.env.KEELSON_SDK_DEBUG = "1";
  quietSdk();
  assert.match(new Error().stack, here);

  process.env.KEELSON_SDK_DEBUG = "";
  quietSdk();
  assert.equal(new Error().stack, "Error");
  assert.match(new TypeError("a bug").stack, new RegExp(`^TypeError: a bug${here.source}`));
});
