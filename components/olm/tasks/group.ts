import { defineTask } from "../../wait/task.ts";
import { readScene } from "../kinds.ts";
import { type GroupGoal, judgeGroupRemoval, judgeNamespace } from "../rules/groups.ts";
import { toVerdict } from "./perform.ts";

export const OperatorGroup = defineTask<Omit<GroupGoal, "owner">>({
  judge: async (goal, read) => toVerdict(judgeNamespace(goal, await readScene(read, goal.namespace))),
  remove: async (goal, read) => toVerdict(judgeGroupRemoval(goal, await readScene(read, goal.namespace))),
  mustFinish: true,
});
