import { send } from "./adapters/first.mjs";

export const renew = (dollars) => send("renew", dollars);
