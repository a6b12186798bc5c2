import { send } from "./adapters/first.mjs";

export const charge = (dollars) => send("charge", dollars);
