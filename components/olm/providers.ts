export { CatalogWait } from "./tasks/catalog.ts";
export { OperatorGroup } from "./tasks/group.ts";
export { CsvWait, InstallPlan } from "./tasks/install.ts";
export { Owner } from "./tasks/owner.ts";
