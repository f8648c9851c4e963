// Where each distribution of OLM keeps its global catalog and its ready-made OperatorGroup.

export const LAYOUTS = {
  openshift: {
    catalog: "redhat-operators",
    catalogNamespace: "openshift-marketplace",
    operatorNamespace: "openshift-operators",
  },
  upstream: { catalog: "operatorhubio-catalog", catalogNamespace: "olm", operatorNamespace: "operators" },
};

export type LayoutName = keyof typeof LAYOUTS;
export type Layout = (typeof LAYOUTS)[LayoutName];

export function layoutNamed(name: string): Layout {
  if (Object.hasOwn(LAYOUTS, name)) return LAYOUTS[name as LayoutName];
  throw new Error(`There is no OLM layout "${name}". Use ${Object.keys(LAYOUTS).join(" or ")}.`);
}
