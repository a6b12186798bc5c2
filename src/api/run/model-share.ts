import type { Model } from "../../core/model.ts";

const MIN_SHARE = 4096;

/** How many items can work at once on this server, and the model as each of them may use it. */
export function shareModel(model: Model, requestedCount: number): { model: Model; parallel: number } {
  const { slots, window } = model.info;
  const shares = slots?.shared ? Math.max(1, Math.floor(window / MIN_SHARE)) : Infinity;
  const parallel = Math.min(requestedCount, slots?.count ?? Infinity, shares);
  if (!slots?.shared || parallel === 1) return { model, parallel };
  const share: Model = {
    get info() {
      return { ...model.info, window: Math.floor(model.info.window / parallel) };
    },
    complete: (...args) => model.complete(...args),
    countTokens: (request) => model.countTokens(request),
  };
  return { model: share, parallel };
}
