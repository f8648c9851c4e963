#!/usr/bin/env node
import { enableCompileCache } from "node:module";

// Loading code is most of what a short command costs, so the cache is on before any is loaded.
enableCompileCache();

// A reader such as `head` may leave early.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") throw error;
});

const { dispatch } = await import("./dispatch.ts");
process.exitCode = await dispatch(process.argv.slice(2));
