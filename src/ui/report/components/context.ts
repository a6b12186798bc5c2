import { type ComponentChildren, createContext } from "preact";
import type { ItemRow } from "../../view-model/item-rows.ts";
import type { Details } from "../../view-model/report.ts";
import type { PendingApproval, PendingQuestion } from "../../view-model/summary.ts";

/** What differs between the HTML file, which contains every detail, and the live page, which fetches them. */
export interface PageServices {
  /** Shown instead of a detail that is not loaded. */
  placeholder: string;
  /** A hook that returns a detail. It is loaded again when `version` changes. */
  useDetail<Kind extends keyof Details>(kind: Kind, key: string, version: string): Details[Kind] | undefined;
  /** Present on the live page only. */
  controls?: Controls;
}

export interface Controls {
  toolbar: ComponentChildren;
  guidanceForm: ComponentChildren;
  renderReplyForm(question: PendingQuestion): ComponentChildren;
  renderApprovalForm(approval: PendingApproval): ComponentChildren;
  renderRejectForm(row: ItemRow): ComponentChildren;
}

export const PageContext = createContext<PageServices>({ placeholder: "", useDetail: () => undefined });
