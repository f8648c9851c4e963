import { buildPlatform } from "./components/stack/platform.ts";

/** The stack's outputs. */
export default await buildPlatform();
