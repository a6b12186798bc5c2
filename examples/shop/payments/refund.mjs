import { send } from "./adapters/first.mjs";

export const refund = (dollars) => send("refund", dollars);
