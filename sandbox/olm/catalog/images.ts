// What each catalog image holds: the catalog directories for the default one, and layers that tests publish.
import type { KubeObject } from "../../api.ts";
import { DEFAULT_IMAGE } from "../knobs.ts";
import { type Package, type Packages, toPackages } from "./model.ts";
import { parseBlobs, readBlobs } from "./parse.ts";

export interface Content {
  packages: Packages;
  /** What the package server believes. */
  advertised: Packages;
  /** How long its registry pod takes to start. */
  readyAfter?: string;
}

/** A package in a later directory takes the place of one in an earlier. */
export function loadDirs(dirs: string[]): Packages {
  const load = (dir: string) => {
    try {
      return [...toPackages(readBlobs(dir))];
    } catch (error) {
      throw new Error(`The catalog in ${dir} cannot be used: ${(error as Error).message}`);
    }
  };
  return new Map(dirs.flatMap(load));
}

export class Images {
  #base: Packages;
  readonly #layers = new Map<string, Content & { image: string }>();
  readonly #merged = new Map<string, Content | undefined>();

  constructor(base: Packages) {
    this.#base = base;
  }

  setBase(base: Packages): void {
    this.#base = base;
    this.#merged.clear();
  }

  /** Takes the `data` of a layer's ConfigMap, or nothing once that is gone. */
  setLayer(name: string, data?: KubeObject): void {
    if (data) {
      const packages = toPackages(parseBlobs(data.catalog ?? ""));
      const advertised = data.advertised === undefined ? packages : toPackages(parseBlobs(data.advertised));
      this.#layers.set(name, { image: data.image ?? DEFAULT_IMAGE, packages, advertised, readyAfter: data.readyAfter });
    } else this.#layers.delete(name);
    this.#merged.clear();
  }

  /** Undefined for an image that nobody published. */
  get(image: string): Content | undefined {
    if (!this.#merged.has(image)) this.#merged.set(image, this.#merge(image));
    return this.#merged.get(image);
  }

  #merge(image: string): Content | undefined {
    const layers: Content[] = [...this.#layers.values()].filter((layer) => layer.image === image);
    if (image === DEFAULT_IMAGE) layers.unshift({ packages: this.#base, advertised: this.#base });
    if (layers.length === 0) return undefined;
    const packages = new Map(layers.flatMap((layer) => [...layer.packages]));
    const advertised = new Map<string, Package>();
    for (const layer of layers) {
      for (const name of layer.packages.keys()) advertised.delete(name);
      for (const [name, known] of layer.advertised) advertised.set(name, known);
    }
    return { packages, advertised, readyAfter: layers.findLast((layer) => layer.readyAfter)?.readyAfter };
  }
}
