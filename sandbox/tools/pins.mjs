// Every tool that the sandbox and the tests need: its version, and each place to get it.

/**
 * @typedef {object} Download
 * @property {string} url A program, or a .tar.gz.
 * @property {string} checksums The publisher's SHA-256 of it.
 * @property {string} [within] Where the programs are in the archive.
 *
 * @typedef {object} GoBuild
 * @property {string} get The argument of `go get`.
 * @property {string} [main] The source of a main package, for a module whose own cannot be built.
 * @property {string[]} [without] Imports to leave out of the main package, which is at the module's root.
 * @property {string[]} [also] The packages of the tool's other programs.
 * @property {string[]} [files] Files of the module to keep beside the programs.
 * @property {string} [sharing] Build with this package's versions of common dependencies, which Go then compiles once.
 * @property {string} [stamp] The variable that takes the version.
 * @property {number} minutes On two cores with empty caches.
 *
 * @typedef {object} Tool
 * @property {string} name
 * @property {string} version
 * @property {string[]} programs
 * @property {string[]} [versionArgs] Without them, the version is read from the program's Go build information.
 * @property {[string, string?]} [accepts] A copy on PATH will do from the first version up to, not including, the second.
 * @property {Download[]} [release]
 * @property {string} [conda]
 * @property {GoBuild} [go]
 * @property {string[]} [debian] Packages to unpack, with all that they depend on, into the tool's `root` directory.
 */

const NODE = "24.16.0";
const KUBERNETES = "1.34.3";
const ETCD = "3.4.16";
const HELM = "4.2.0";
const KWOK = "0.8.0";
const PULUMI = "3.276.0";
const PROVIDER = "4.25.0";
const GO = "1.26.8";
const FLANNEL = "0.28.10";
const COREDNS = "1.8.4";
const CRICTL = "1.34.0";

const goPlatform = `linux-${process.arch === "x64" ? "amd64" : process.arch}`;
const nodePlatform = `linux-${process.arch}`;

/** @type {(repo: string, version: string, file: string) => string} */
const github = (repo, version, file) => `https://github.com/${repo}/releases/download/v${version}/${file}`;
/** @type {(url: string, suffix: string, within?: string) => Download} */
const withSidecar = (url, suffix, within) => ({ url, checksums: url + suffix, within });
/** @param {string} program */
const kubernetesRelease = (program) =>
  withSidecar(`https://dl.k8s.io/release/v${KUBERNETES}/bin/${goPlatform.replace("-", "/")}/${program}`, ".sha256");

const CONTROL_PLANE = ["kube-apiserver", "kube-controller-manager", "kube-scheduler"];
const NODE_PROGRAMS = ["kubelet", "kube-proxy"];

const KWOK_PACKAGE = `sigs.k8s.io/kwok/cmd/kwok@v${KWOK}`;
const FLANNEL_MODULE = "github.com/flannel-io/flannel";

const PROVIDER_MAIN = `package main

import (
	"github.com/pulumi/pulumi-kubernetes/provider/v4/pkg/provider"
	"github.com/pulumi/pulumi-kubernetes/provider/v4/pkg/version"
)

// The schemas are generated files that the Go module leaves out.
func main() {
	provider.Serve("kubernetes", version.Version, []byte("{}"), []byte("{}"))
}
`;

/** @type {Tool[]} */
export const TOOLS = [
  {
    name: "node",
    version: NODE,
    programs: ["node"],
    versionArgs: ["--version"],
    accepts: ["22.18"],
    release: [
      {
        url: `https://nodejs.org/dist/v${NODE}/node-v${NODE}-${nodePlatform}.tar.gz`,
        checksums: `https://nodejs.org/dist/v${NODE}/SHASUMS256.txt`,
        within: `node-v${NODE}-${nodePlatform}/bin`,
      },
    ],
    conda: `nodejs=${NODE}`,
  },
  {
    name: "etcd",
    version: ETCD,
    programs: ["etcd"],
    versionArgs: ["--version"],
    accepts: [ETCD, "3.7"],
    release: [
      {
        url: github("etcd-io/etcd", ETCD, `etcd-v${ETCD}-${goPlatform}.tar.gz`),
        checksums: github("etcd-io/etcd", ETCD, "SHA256SUMS"),
        within: `etcd-v${ETCD}-${goPlatform}`,
      },
    ],
    conda: `etcd=${ETCD}`,
  },
  {
    name: "kubernetes",
    version: KUBERNETES,
    programs: CONTROL_PLANE,
    versionArgs: ["--version"],
    accepts: ["1.34", "1.35"],
    release: CONTROL_PLANE.map(kubernetesRelease),
    conda: `kubernetes-server=${KUBERNETES}`,
  },
  {
    name: "kubectl",
    version: KUBERNETES,
    programs: ["kubectl"],
    versionArgs: ["version", "--client"],
    accepts: ["1.33", "1.36"],
    release: [kubernetesRelease("kubectl")],
    conda: `kubernetes-client=${KUBERNETES}`,
  },
  {
    name: "helm",
    version: HELM,
    programs: ["helm"],
    versionArgs: ["version", "--short"],
    accepts: ["4", "5"],
    release: [withSidecar(`https://get.helm.sh/helm-v${HELM}-${goPlatform}.tar.gz`, ".sha256sum", goPlatform)],
    conda: `kubernetes-helm=${HELM}`,
  },
  {
    name: "kwok",
    version: KWOK,
    programs: ["kwok"],
    versionArgs: ["--version"],
    accepts: ["0.8", "0.9"],
    release: [
      {
        url: github("kubernetes-sigs/kwok", KWOK, `kwok-${goPlatform}`),
        checksums: `https://api.github.com/repos/kubernetes-sigs/kwok/releases/tags/v${KWOK}`,
      },
    ],
    go: { get: KWOK_PACKAGE, minutes: 3 },
  },
  {
    name: "pulumi",
    version: PULUMI,
    programs: ["pulumi"],
    versionArgs: ["version"],
    accepts: [PULUMI, "4"],
    release: [
      {
        url: github("pulumi/pulumi", PULUMI, `pulumi-v${PULUMI}-${nodePlatform}.tar.gz`),
        checksums: github("pulumi/pulumi", PULUMI, `pulumi-${PULUMI}-checksums.txt`),
        within: "pulumi",
      },
    ],
    go: {
      get: `github.com/pulumi/pulumi/pkg/v3/cmd/pulumi@v${PULUMI}`,
      stamp: "github.com/pulumi/pulumi/sdk/v3/go/common/version.Version",
      minutes: 7,
    },
  },
  {
    name: "pulumi-kubernetes",
    version: PROVIDER,
    programs: ["pulumi-resource-kubernetes"],
    accepts: [PROVIDER, "4.26"],
    release: [
      {
        url: github(
          "pulumi/pulumi-kubernetes",
          PROVIDER,
          `pulumi-resource-kubernetes-v${PROVIDER}-${goPlatform}.tar.gz`,
        ),
        checksums: github("pulumi/pulumi-kubernetes", PROVIDER, `pulumi-kubernetes_${PROVIDER}_checksums.txt`),
        within: ".",
      },
    ],
    go: {
      // The commit of that release: the module has no tags of its own.
      get: "github.com/pulumi/pulumi-kubernetes/provider/v4@v4.0.0-20260115033456-f47bc2d6f199",
      main: PROVIDER_MAIN,
      stamp: "github.com/pulumi/pulumi-kubernetes/provider/v4/pkg/version.Version",
      minutes: 10,
    },
  },
  {
    name: "go",
    version: "1.26",
    programs: ["go"],
    versionArgs: ["version"],
    accepts: ["1.26.6"],
    release: [withSidecar(`https://dl.google.com/go/go${GO}.${goPlatform}.tar.gz`, ".sha256", "go/bin")],
    // An older patch release fetches the toolchain that a module asks for.
    conda: "go-nocgo=1.26",
  },
  {
    name: "postgresql",
    version: "17",
    programs: ["postgres", "initdb", "pg_ctl", "psql"],
    versionArgs: ["--version"],
    accepts: ["14"],
    conda: "postgresql=17",
  },
  {
    name: "actionlint",
    version: "1.7",
    programs: ["actionlint"],
    versionArgs: ["--version"],
    accepts: ["1.7"],
    conda: "actionlint=1.7",
  },
  {
    name: "sops",
    version: "3.13",
    programs: ["sops"],
    versionArgs: ["--version", "--disable-version-check"],
    accepts: ["3.10"],
    conda: "go-sops=3.13",
  },
  {
    name: "helmfile",
    version: "1.5",
    programs: ["helmfile"],
    versionArgs: ["--version"],
    accepts: ["1.5"],
    conda: "helmfile=1.5",
  },
  // Real nodes cannot see the machine's files, so these are never taken from PATH.
  {
    name: "kubelet",
    version: KUBERNETES,
    programs: NODE_PROGRAMS,
    release: NODE_PROGRAMS.map(kubernetesRelease),
    conda: `kubernetes-node=${KUBERNETES}`,
  },
  { name: "coredns", version: COREDNS, programs: ["coredns"], conda: `coredns=${COREDNS}` },
  {
    name: "node-os",
    version: "1",
    programs: [],
    // Debian drops a build when it has a fix for it, so there is no exact version to ask for.
    debian: [
      "containerd (>= 1.6)",
      "runc (>= 1.1)",
      "containernetworking-plugins (>= 1.1)",
      "busybox-static (>= 1:1.35)",
      "nftables (>= 1.0.1)",
      "iptables (>= 1.8)",
      "iproute2",
      "mount",
      "socat",
    ],
  },
  {
    name: "flannel",
    version: FLANNEL,
    programs: ["flanneld", "install-conf"],
    go: {
      get: `${FLANNEL_MODULE}@v${FLANNEL}`,
      // These need cgo, a cloud's SDK or kernel modules. host-gw and vxlan remain.
      without: ["udp", "tencentvpc", "ipsec", "ipip", "wireguard"].map(
        (name) => `${FLANNEL_MODULE}/pkg/backend/${name}`,
      ),
      also: [`${FLANNEL_MODULE}/cmd/install_conf`],
      files: ["chart/kube-flannel", "Documentation/kube-flannel.yml"],
      sharing: KWOK_PACKAGE,
      stamp: `${FLANNEL_MODULE}/pkg/version.Version`,
      minutes: 3,
    },
  },
  {
    name: "crictl",
    version: CRICTL,
    programs: ["crictl"],
    go: { get: `sigs.k8s.io/cri-tools/cmd/crictl@v${CRICTL}`, minutes: 3 },
  },
];

export const CLUSTER_TOOLS = ["node", "etcd", "kubernetes", "kubectl", "helm", "kwok"];
export const ALL_TOOLS = [...CLUSTER_TOOLS, "pulumi", "pulumi-kubernetes"];
export const REAL_NODE_TOOLS = ["kubelet", "coredns", "node-os", "flannel"];
