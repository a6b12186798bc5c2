import { send } from "./adapters/first.mjs";

export const tip = (dollars) => send("tip", dollars);
