import { send } from "./adapters/first.mjs";

export const deposit = (dollars) => send("deposit", dollars);
