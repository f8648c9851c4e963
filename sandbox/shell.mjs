import { accessSync, constants, statSync } from "node:fs";
import { delimiter, resolve } from "node:path";

/** One word of a POSIX shell, whatever `text` holds. @param {string} text */
export const quote = (text) => `'${text.replaceAll("'", "'\\''")}'`;

/** @param {string} file */
export function isExecutable(file) {
  try {
    accessSync(file, constants.X_OK);
    return statSync(file).isFile();
  } catch {
    return false;
  }
}

/** Every copy of a program on a search path, the one that a shell would run first. @param {string} program */
export const whichAll = (program, path = process.env.PATH ?? "") =>
  path
    .split(delimiter)
    .filter(Boolean)
    .map((dir) => resolve(dir, program))
    .filter(isExecutable);
