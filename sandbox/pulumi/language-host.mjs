// Stands in for pulumi-language-nodejs, which no package registry offers. It only runs programs.
import { spawn } from "node:child_process";
import { createRequire } from "node:module";
import { createServer } from "node:net";
import { join } from "node:path";

const sdk = createRequire(createRequire(import.meta.url).resolve("@pulumi/pulumi"));
const grpc = sdk("@grpc/grpc-js");
const { LanguageRuntimeService } = sdk("./proto/language_grpc_pb.js");
const messages = sdk("./proto/language_pb.js");
const { PluginInfo } = sdk("./proto/plugin_pb.js");

/** The program's exit code when it has already reported its error to the engine. */
const ALREADY_REPORTED = 32;
const engine = process.argv.at(-1);

/** @param {import("@pulumi/pulumi/proto/language_pb.js").RunRequest} request */
function startProgram(request) {
  const info = request.getInfo();
  const directory = info?.getProgramDirectory() ?? request.getPwd();
  const flags = Object.entries({
    monitor: request.getMonitorAddress(),
    engine,
    organization: request.getOrganization(),
    project: request.getProject(),
    "root-directory": info?.getRootDirectory(),
    stack: request.getStack(),
    pwd: request.getPwd(),
    parallel: request.getParallel(),
  }).flatMap(([name, value]) => (value ? [`--${name}`, `${value}`] : []));
  if (request.getDryrun()) flags.push("--dry-run");
  const env = {
    ...process.env,
    PULUMI_CONFIG: JSON.stringify(Object.fromEntries(request.getConfigMap().toArray())),
    PULUMI_CONFIG_SECRET_KEYS: JSON.stringify(request.getConfigsecretkeysList()),
    ...(info?.getOptions()?.toJavaScript().typescript !== false && { PULUMI_NODEJS_TYPESCRIPT: "true" }),
  };
  // The program and its runner must share one copy of the SDK.
  const runner = createRequire(join(directory, "/")).resolve("@pulumi/pulumi/cmd/run");
  const args = [runner, ...flags, info?.getEntryPoint() || ".", ...request.getArgsList()];
  return spawn(process.execPath, args, { cwd: directory, env, stdio: ["ignore", "inherit", "inherit"] });
}

/** @typedef {(call: { request: any }, respond: (error: null, response: unknown) => void) => void} Handler */

/** @type {Record<string, Handler>} */
const handlers = {
  getPluginInfo: (_, respond) => respond(null, new PluginInfo()),
  getRequiredPlugins: (_, respond) => respond(null, new messages.GetRequiredPluginsResponse()),
  getRequiredPackages: (_, respond) => respond(null, new messages.GetRequiredPackagesResponse()),
  run({ request }, respond) {
    const response = new messages.RunResponse();
    try {
      const program = startProgram(request);
      process.on("exit", () => program.kill("SIGKILL"));
      program.on("exit", (code, signal) => {
        if (code === ALREADY_REPORTED) response.setBail(true);
        else if (code !== 0) response.setError(`Program exited with non-zero exit code: ${code ?? signal}`);
        respond(null, response);
      });
    } catch (error) {
      respond(null, response.setError(`Could not start the program: ${error}`));
    }
  },
};

const server = new grpc.Server({ "grpc.max_receive_message_length": -1 });
server.addService(LanguageRuntimeService, handlers);
const injector = server.createConnectionInjector(grpc.ServerCredentials.createInsecure());

/** @type {(hex: string) => Buffer} */
const frame = (hex) => Buffer.from(hex.replaceAll(" ", ""), "hex");
const SETTINGS = frame("000000 04 00 00000000");
const FIRST_HEADERS = frame("01 04 00000001");
const GO_AWAY = frame("000008 07 00 00000000 00000001 00000000");
const RESET = frame("000004 03 00 00000001 00000001");

/**
 * The engine first probes with a call that has no path. Node 24 drops the connection for that, and the engine then
 * retries for 10 s. So the probe gets the reset that it expects, and the engine is told to connect anew.
 * @param {import("node:net").Socket} socket
 */
function answerProbe(socket) {
  listener.on("connection", (next) => injector.injectConnection(next));
  socket.on("error", () => {}).write(SETTINGS);
  socket.on("data", (chunk) => chunk.includes(FIRST_HEADERS) && socket.end(Buffer.concat([GO_AWAY, RESET])));
}

const listener = createServer({ noDelay: true }).once("connection", answerProbe);
listener.listen(0, "127.0.0.1", () => {
  process.stdout.write(`${/** @type {import("node:net").AddressInfo} */ (listener.address()).port}\n`);
});

// Plugins have their own process group, so nothing else would end this one if the CLI were killed.
const cli = process.ppid;
setInterval(() => process.ppid !== cli && process.exit(1), 1000);
// A CLI that was killed before the line above ran shows only as a broken pipe when the port is written.
process.stdout.on("error", () => process.exit(1));
process.on("SIGINT", () => process.exit());
