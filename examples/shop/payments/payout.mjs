import { send } from "./adapters/first.mjs";

export const payout = (dollars) => send("payout", dollars);
